"""The parser's training: cross-entropy and Dice on moved and recoloured photos, on the shared loop."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8
from ml_collections import ConfigDict

from face_core import pictures, precision
from face_core.errors import InputError
from face_core.features import resnet
from face_core.files import PathLike
from face_core.metrics import segmentation
from face_core.parts import Classes
from face_core.training import gradients, loop
from face_core.training.config import accumulation_steps, check_start, find_workdir, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from fm_jax.parser.augment import augment
from fm_jax.parser.model import KIND, SIDE_STEP, STAGES, Network, labels_at

FIELDS = "image", "mask"


def losses(
    logits: Float[Array, "batch side side classes"],
    labels: UInt8[Array, "batch side side"],
    counted: Bool[Array, "batch side side"],
) -> Metrics:
    """Dice is a mean over the parts that each face has, which gives an earring as much say as the hair."""
    counted = counted.reshape(len(labels), 1, -1)
    log_odds = jax.nn.log_softmax(logits.reshape(len(labels), -1, logits.shape[-1]).mT, 1)
    true = jax.nn.one_hot(labels.reshape(len(labels), -1), logits.shape[-1], axis=1) * counted
    predicted, areas = jnp.exp(log_odds) * counted, true.sum(-1)
    overlap = (2 * (predicted * true).sum(-1) + 1) / (predicted.sum(-1) + areas + 1)
    cross_entropy = -(log_odds * true).sum((1, 2)) / counted.sum((1, 2))
    return {"cross_entropy": cross_entropy.mean(), "dice": (1 - overlap).mean(1, where=areas > 0).mean()}


def _optimizer(config: ConfigDict, steps: int) -> optax.GradientTransformation:
    """Muon for the kernels, each as a matrix, and Adam for the rest. The pretrained trunk moves more slowly."""
    rate, as_matrix = gradients.schedule(config, steps), optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)

    def matrices(params: Tree) -> Tree:
        return jax.tree.map(lambda weights: as_matrix if weights.ndim == 4 else None, params)

    def in_trunk(params: Tree) -> Tree:
        return {name: name == "trunk" for name in params}

    def adam_rate(step: Array) -> Array:
        return config.adam_share * rate(step)

    muon = optax.contrib.muon(
        rate, ns_steps=4, beta=0.9, adam_learning_rate=adam_rate, muon_weight_dimension_numbers=matrices
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon, optax.masked(optax.scale(config.trunk_share), in_trunk))


def _with_unit_filters(trunk: Tree) -> Tree:
    """The same function, with each filter's length moved into its scale, so that one rate suits any weights."""
    lengths = {name: np.sqrt((layer["kernel"] ** 2).sum((0, 1, 2))) + 1e-8 for name, layer in trunk.items()}
    return {
        name: layer | {"kernel": layer["kernel"] / lengths[name], "scale": layer["scale"] * lengths[name]}
        for name, layer in trunk.items()
    }


def make_task(config: ConfigDict, classes: Classes, steps: int, trunk: Tree | None) -> Task:
    network = Network(len(classes), dtype=precision.compute_dtype(config.dtype), **config.model)
    optimizer = _optimizer(config.optimizer, steps)

    def init(key: PRNGKeyArray) -> TrainState:
        params = network.first_weights(key) | ({"trunk": _with_unit_filters(trunk)} if trunk else {})
        return TrainState.create({KIND: params}, {KIND: optimizer})

    def loss(params: Tree, examples: tuple[Array, Array, Array]) -> tuple[Array, Metrics]:
        photos, masks, keys = examples
        photos = pictures.to_signed(photos, network.resolution)
        photos, labels, counted = jax.vmap(augment, (0, 0, 0, None))(photos, masks, keys, classes.mirrored())
        terms = losses(network.logits(params, jax.lax.optimization_barrier(photos)), labels, counted)
        value = terms["cross_entropy"] + config.dice_weight * terms["dice"]
        return value, terms | {"loss": value}

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        examples = batch["image"], batch["mask"], jax.random.split(key, len(batch["mask"]))
        gradient, metrics = gradients.mean_gradient(loss, state.params[KIND], examples, accumulation_steps(config))
        state, norm = state.descend(KIND, optimizer, gradient)
        return state, metrics | {"gradient_norm": norm}

    def parse(state: TrainState, batch: DeviceBatch) -> Array:
        logits = network.logits(state.weights(KIND), pictures.to_signed(batch["image"], network.resolution))
        return labels_at(logits, batch["mask"].shape[-1])

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        return {"confusion": segmentation.confusion(batch["mask"], parse(state, batch), len(classes))}

    def summarize(totals: dict[str, np.ndarray]) -> dict[str, float]:
        scores = segmentation.scores(totals["confusion"], classes.names)
        return {name: scores[name] for name in ("pixel_accuracy", "miou")}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        return [
            batch["image"],
            *(jnp.asarray(classes.palette())[mask] for mask in (batch["mask"], parse(state, batch))),
        ]

    description = {"kind": KIND, "model": config.model.to_dict(), "pretrained": Path(config.pretrained).name}
    return Task(description, FIELDS, init, train_step, measure, summarize, preview, ("photo", "true", "parsed"))


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains a parser, or resumes the run in `workdir`. `Parser.load(workdir)` opens the result."""
    check_start(config, KIND)
    if config.model.resolution <= 0 or config.model.resolution % SIDE_STEP:
        raise InputError(f"model.resolution must be a multiple of {SIDE_STEP}, not {config.model.resolution}.")
    trunk = resnet.load(config.pretrained, config.model.width, STAGES) if config.pretrained else None
    data = load_data(config, FIELDS, config.model.resolution, paper_split="frankenmask")
    steps = data.steps(config)
    task = make_task(config, data.dataset.classes, steps, trunk)
    return loop.train(task, data, config, find_workdir(config, workdir), steps)
