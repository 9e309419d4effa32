"""FrankenMask's training: reconstruction of masks, on the shared loop."""

import dataclasses
import functools
from pathlib import Path

import jax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core import precision
from face_core.files import PathLike
from face_core.parts import Classes
from face_core.training import gradients, loop
from face_core.training.config import TrainingData, accumulation_steps, check_start, find_workdir, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from fm_jax import augment, losses, monitoring
from fm_jax.compact import anatomy
from fm_jax.compact import network as compact_network
from fm_jax.compact import task as compact
from fm_jax.model import KIND, Architecture

FIELDS = ("mask",)


def make_task(config: ConfigDict, classes: Classes, steps: int) -> Task:
    arch = Architecture(classes=len(classes), **config.model)
    network = arch.build(precision.compute_dtype(config.dtype))
    optimizer = gradients.adam(config.optimizer, steps)
    # Classes without names may hold lefts and rights that a flip would confuse.
    mirrored = classes.mirrored() if config.augment.flip and not classes.is_numbered else None
    vary = functools.partial(augment.augment, side=arch.resolution, mirrored=mirrored, strength=config.augment.jitter)

    def init(key: PRNGKeyArray) -> TrainState:
        return TrainState.create({KIND: arch.first_weights(key)}, {KIND: optimizer})

    def loss(params: Tree, examples: tuple[Array, PRNGKeyArray]) -> tuple[Array, Metrics]:
        masks, keys = examples
        labels = jax.vmap(vary)(masks, keys[:, 0])
        logits = network.using(params)(labels, keys[:, 1])
        value = losses.cross_entropy(logits, labels)
        if config.dice_weight:
            value += config.dice_weight * losses.dice(logits, labels)
        return value, {"loss": value}

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        examples = batch["mask"], jax.random.split(key, (len(batch["mask"]), 2))
        gradient, metrics = gradients.mean_gradient(loss, state.params[KIND], examples, accumulation_steps(config))
        state, norm = state.descend(KIND, optimizer, gradient)
        return state, metrics | {"gradient_norm": norm}

    description = {"kind": KIND, "model": dataclasses.asdict(arch)}
    return Task(description, FIELDS, init, train_step, *monitoring.monitors(network, classes))


def run(config: ConfigDict, workdir: Path) -> tuple[TrainState, TrainingData]:
    check_start(config, KIND)
    if config.model.get("network") == compact_network.NAME:
        data = load_data(config, compact.FIELDS, anatomy.SIDE, paper_split="frankenmask")
        steps = data.steps(config)
        return loop.train(compact.make_task(config, data.dataset, steps), data, config, workdir, steps), data
    arch = Architecture(**config.model)
    data = load_data(config, FIELDS, arch.resolution, paper_split="frankenmask")
    steps = 0 if arch.network == "hard_swap" else data.steps(config)
    return loop.train(make_task(config, data.dataset.classes, steps), data, config, workdir, steps), data


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains FrankenMask, or resumes the run in `workdir`. `FrankenMask.load(workdir)` opens the result."""
    return run(config, find_workdir(config, workdir))[0]
