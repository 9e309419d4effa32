"""The parser's training: cross-entropy and Dice on moved and recoloured photos, on the shared loop."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8
from ml_collections import ConfigDict

from face_core.data import backdrops
from face_core.errors import InputError
from face_core.metrics import segmentation
from face_core.nn import distances, pictures, precision
from face_core.nn.pretrained import resnet
from face_core.photo.face import CANVASES, SIDE
from face_core.photo.parser.api import Parser
from face_core.photo.parser.augment import augment
from face_core.photo.parser.model import FIELDS, KIND, SIDE_STEP, STAGES, ParserNet, labels_at
from face_core.training import gradients, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree

_RARE = "eyeglasses", "wearing_hat", "wearing_necklace", "wearing_earrings"


def losses(
    logits: Float[Array, "batch side side classes"],
    labels: UInt8[Array, "batch side side"],
    counted: Bool[Array, "batch side side"],
) -> Metrics:
    """Dice is a mean over the parts that each face has, which gives an earring as much say as the hair."""
    counted = counted.reshape(len(labels), 1, -1)
    logits = logits.reshape(len(labels), -1, logits.shape[-1]).mT  # Sums over so short a last axis are slow.
    true = jax.nn.one_hot(labels.reshape(len(labels), -1), logits.shape[1], axis=1) * counted
    cross_entropy = optax.softmax_cross_entropy(logits, true, axis=1).sum(1) / counted.sum((1, 2))
    dice = distances.dice(jnp.exp(jax.nn.log_softmax(logits, 1)) * counted, true, -1)
    return {"cross_entropy": cross_entropy.mean(), "dice": dice.mean(1, where=true.sum(-1) > 0).mean()}


def build_task(config: ConfigDict) -> Job:
    if config.model.resolution <= 0 or config.model.resolution % SIDE_STEP:
        raise InputError(f"model.resolution must be a multiple of {SIDE_STEP}, not {config.model.resolution}.")
    trunk = resnet.load(config.pretrained, config.model.width, STAGES) if config.pretrained else None
    first = warm_start.load(config, Parser)
    frozen = backdrops.frozen(config.get("backdrops", ""), config.model.resolution)
    data = load_data(config, FIELDS, config.model.resolution, paper_split="frankenmask")
    data = data.balanced(_RARE, config.get("balance", 0))
    classes, optimizer = data.dataset.classes, gradients.muon(config.optimizer, steps := data.steps(config))
    net = ParserNet(len(classes), dtype=precision.compute_dtype(config.dtype), **config.model)
    widest = CANVASES[-1] / SIDE if classes.is_face else 1

    def init(key: PRNGKeyArray) -> TrainState:
        params = net.first_weights(key) | ({"trunk": resnet.with_unit_filters(trunk)} if trunk else {})
        return TrainState.create(warm_start.adopt({KIND: params}, first), {KIND: optimizer})

    def loss(params: Tree, examples: tuple[Tree, PRNGKeyArray]) -> tuple[Array, Metrics]:
        batch, keys = examples
        photos, masks = batch["face"]
        photos, labels, counted = jax.vmap(functools.partial(augment, widest=widest), (0, 0, 0, None, 0, 0))(
            photos, masks, keys, classes.mirrored(), batch["other"], batch["backdrop"]
        )
        terms = losses(net.bind({"params": params})(jax.lax.optimization_barrier(photos)), labels, counted)
        value = terms["cross_entropy"] + config.dice_weight * terms["dice"]
        return value, terms | {"loss": value}

    descend = gradients.descent(KIND, optimizer, loss, accumulation_steps(config))

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        face = pictures.to_signed(batch["image"], net.resolution), batch["mask"]
        other = tuple(jnp.roll(field, 1, 0) for field in face) if classes.is_face else None
        backdrop = backdrops.choose(batch, jax.random.fold_in(key, 1), len(batch["mask"]))
        return descend(state, {"face": face, "other": other, "backdrop": backdrop}, key)

    def parse(state: TrainState, batch: DeviceBatch) -> Array:
        logits = net.bind({"params": state.weights(KIND)})(pictures.to_signed(batch["image"], net.resolution))
        return labels_at(logits, batch["mask"].shape[-1])

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        return {"confusion": segmentation.confusion(batch["mask"], parse(state, batch), len(classes))}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        palette = jnp.asarray(classes.palette())
        return [batch["image"], palette[batch["mask"]], palette[parse(state, batch)]]

    description = {"kind": KIND, "model": config.model.to_dict(), "pretrained": Path(config.pretrained).name}
    description["sees_wide_views"] = classes.is_face
    summarize, titles = functools.partial(segmentation.summary, names=classes.names), ("photo", "true", "parsed")
    return Job(Task(description, FIELDS, init, train_step, measure, summarize, preview, titles, frozen), data, steps)
