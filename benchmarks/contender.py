"""Runs one implementation in a process of its own, so that its memory and threads are its own."""

import dataclasses
import importlib
import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from face_core import allocator


@dataclasses.dataclass
class Workload:
    """Each job takes a stack of inputs, does its work once for each, and returns when the device has finished.

    `outputs` gives the codes, logits and labels of some masks, for the parity check.
    """

    jobs: Mapping[str, Callable[[np.ndarray], object]]
    device_peak: Callable[[], int | None]
    outputs: Callable[[np.ndarray], tuple[np.ndarray, ...]] | None = None


_workload: Workload


def _start(module: str, builder: str, *arguments: Any) -> None:
    global _workload
    allocator.keep_freed_memory()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The GPU is shared with the other contenders.
    _workload = getattr(importlib.import_module(module), builder)(*arguments)


def _time(job: str, inputs: np.ndarray) -> float:
    start = time.perf_counter()
    _workload.jobs[job](inputs)
    return (time.perf_counter() - start) / len(inputs)


def _peak_bytes() -> int:
    return _workload.device_peak() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _outputs(masks: np.ndarray) -> tuple[np.ndarray, ...] | None:
    return _workload.outputs(masks) if _workload.outputs else None


class Contender:
    def __init__(self, name: str, module: str, builder: str, *arguments: Any) -> None:
        self.name = name
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process.submit(_start, module, builder, *arguments).result()

    def time(self, job: str, inputs: np.ndarray) -> float:
        """Seconds for each input."""
        return self._process.submit(_time, job, inputs).result()

    def peak_bytes(self) -> int:
        return self._process.submit(_peak_bytes).result()

    def outputs(self, masks: np.ndarray) -> tuple[np.ndarray, ...] | None:
        return self._process.submit(_outputs, masks).result()

    def close(self) -> None:
        self._process.shutdown()
