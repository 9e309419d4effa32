"""Timings beside their floors, printed as they come."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple


class Row(NamedTuple):
    """Times are in seconds. `first` includes compiling, and `peak` is the bytes of a process."""

    first: float | None
    warm: float
    floor: float
    peak: int | None = None
    note: str = ""


def duration(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _gather(module: str, *arguments: Any) -> dict[str, dict[str, Any]]:
    rows = {}
    for title, row in importlib.import_module(module).run(*arguments):
        times = "".join(f"{duration(seconds):>11}" for seconds in row[:3])
        gap, peak = f"{row.warm / row.floor:.1f}x" if row.floor else "", f"{row.peak / 1e9:.2f} GB" if row.peak else ""
        print(f"{title:<52}{times}{gap:>9}{peak:>10}  {row.note}".rstrip(), flush=True)
        rows[title] = row._asdict()
    return rows


def heading(title: str) -> None:
    print(f"\n{title:<52}{'first':>11}{'warm':>11}{'floor':>11}{'gap':>9}{'peak':>10}", flush=True)


def apart(function: Any, *arguments: Any) -> Any:
    """Calls it in a process of its own, so that it has the device and its memory to itself."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # It may start commands that use the GPU too.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def gather(module: str, *arguments: Any) -> dict[str, dict[str, Any]]:
    """The rows that a module's `run` yields."""
    return apart(_gather, module, *arguments)
