"""FrankenMask's training: reconstruction of masks, on the shared loop."""

import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core import sharding
from face_core.files import PathLike
from face_core.metrics import segmentation
from face_core.parts import Classes
from face_core.training import gradients, loop
from face_core.training.config import TrainingData, accumulation_steps, check_start, default_workdir, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from fm_jax import augment, editing, losses
from fm_jax.model import KIND, Architecture, to_labels

FIELDS = ("mask",)
_PREVIEWED_FACE_PARTS = ("hair", "nose", "mouth", "eyes")


def previewed_parts(classes: Classes) -> tuple[str, ...]:
    return _PREVIEWED_FACE_PARTS if classes.is_face else classes.names[1:5]


def make_task(config: ConfigDict, classes: Classes, steps: int) -> Task:
    arch = Architecture(classes=len(classes), **config.model)
    network = arch.build(sharding.compute_dtype(config.dtype))
    optimizer = gradients.adam(config.optimizer, steps)
    # Classes without names may hold lefts and rights that a flip would confuse.
    mirrored = classes.mirrored() if config.augment.flip and not classes.is_numbered else None
    vary = functools.partial(augment.augment, side=arch.resolution, mirrored=mirrored, strength=config.augment.jitter)

    def init(key: PRNGKeyArray) -> TrainState:
        return TrainState.create({KIND: arch.init(key)}, {KIND: optimizer})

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

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        labels = augment.resize(batch["mask"], arch.resolution)
        predicted = to_labels(network.using(state.weights(KIND))(labels))
        return {"confusion": segmentation.confusion(labels, predicted, len(classes))}

    def summarize(totals: dict[str, np.ndarray]) -> dict[str, float]:
        scores = segmentation.scores(totals["confusion"], classes.names)
        return {name: scores[name] for name in ("pixel_accuracy", "miou", "l1")}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        trained = network.using(state.weights(KIND))
        labels = augment.resize(batch["mask"], arch.resolution)
        codes = trained.encode(labels)
        weights = [editing.part_weights(classes, [part]) for part in previewed_parts(classes)]
        edits = jnp.concatenate([codes, *(editing.mix(codes, jnp.roll(codes, 1, 0), share) for share in weights)])
        drawn = jnp.split(to_labels(trained.decode(edits)), 1 + len(weights))
        return [
            jnp.asarray(classes.palette())[masks] for masks in (labels, drawn[0], jnp.roll(labels, 1, 0), *drawn[1:])
        ]

    titles = ("target", "reconstruction", "donor", *(f"donor's {part}" for part in previewed_parts(classes)))
    description = {"kind": KIND, "model": dataclasses.asdict(arch)}
    return Task(description, FIELDS, init, train_step, measure, summarize, preview, titles)


def run(config: ConfigDict, workdir: Path) -> tuple[TrainState, TrainingData]:
    check_start(config, KIND)
    arch = Architecture(**config.model)
    data = load_data(config, FIELDS, arch.resolution, paper_split="frankenmask")
    steps = 0 if arch.network == "hard_swap" else data.steps(config)
    return loop.train(make_task(config, data.dataset.classes, steps), data, config, workdir, steps), data


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains FrankenMask, or resumes the run in `workdir`. `FrankenMask.load(workdir)` opens the result."""
    return run(config, Path(workdir or default_workdir(config)))[0]
