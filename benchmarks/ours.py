"""frankenface's side of the benchmark: the loop's own step, and the public editing calls."""

import dataclasses
import warnings

import jax
import numpy as np

import fm_jax
from benchmarks.contender import Workload
from configs import fm
from face_core import InputNotice, allocator, bundle, sharding
from face_core.parts import FACE
from face_core.training.steps import Steps
from fm_jax import from_torch, task
from fm_jax.model import KIND
from tests import parity


def _device_peak() -> int | None:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")


def training(platform: str) -> Workload:
    allocator.reuse_jax_buffers()
    config = fm.get_config("paper")
    config.model.positions = "learned"  # As in the baseline.
    mesh = sharding.make_mesh(platform)
    steps = Steps(task.make_task(config, FACE, steps=1), mesh, config.seed)
    with jax.set_mesh(mesh):
        state = steps.init()

    def train(batches: np.ndarray) -> float:
        nonlocal state
        with jax.set_mesh(mesh):
            for batch in batches:
                state, metrics = steps.train(state, {"mask": batch})
        jax.block_until_ready(state)
        return float(metrics["loss"])

    return Workload({"train": train}, _device_peak)


def editing(platform: str, seen: np.ndarray) -> Workload:
    allocator.reuse_jax_buffers()
    sharding.make_mesh(platform)
    warnings.simplefilter("ignore", InputNotice)
    arch, params = from_torch.convert(parity.state_dict("fm_paper"))
    description = {"kind": KIND, "model": dataclasses.asdict(arch), "classes": FACE.names}
    model = fm_jax.FrankenMask(bundle.Bundle(description, {KIND: params}))

    def outputs(masks: np.ndarray) -> tuple[np.ndarray, ...]:
        codes = model.encode(masks)
        return codes, model.logits(codes), model.decode(codes)

    jobs = {
        "reconstruct": lambda masks: [model.reconstruct(mask) for mask in masks],
        "swap": lambda masks: [model.swap(seen[0], hair=seen[1]) for _ in masks],
    }
    return Workload(jobs, _device_peak, outputs)
