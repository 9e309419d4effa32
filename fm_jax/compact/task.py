"""The compact network's training, on the shared loop."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.data import augment
from face_core.errors import InputError
from face_core.parts import FACE
from face_core.training import gradients, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from fm_jax import networks
from fm_jax.api import FrankenMask
from fm_jax.architecture import KIND
from fm_jax.compact import codes, reader_loss, shape_loss
from fm_jax.compact.anatomy import EYES, GLASSES, SIDE, ids
from fm_jax.compact.edits import EYEGLASSES
from fm_jax.evaluation import monitoring

FIELDS = ("mask", "pose", "attributes")
_GLASSES_MEMORY = 0.998  # The mean forgets the codes of an untrained reader.
_TRAINED_WEARERS = 100  # What a trained model's mean counts for, so that a batch without glasses leaves it be.
_SUNGLASSES_WEIGHT = (
    0.01  # They would thicken the mean's bridge. Not 0, as some data labels no eyes behind any glasses.
)
_FRONTAL = 15.0  # Degrees.


def _follow_glasses(state: TrainState, rows: Array, wearers: Array) -> TrainState:
    """Updates the running mean of the wearers' glasses."""
    params, weights = state.params[KIND], wearers * rows[:, GLASSES - 1, codes.COLUMNS.presence.start]
    count = _GLASSES_MEMORY * state.extras["glasses"]["count"] + weights.sum()
    mean = params["shapes"]["glasses"]
    mean += weights @ (rows[:, GLASSES - 1] - mean) / jnp.maximum(count, 1e-6)
    params = params | {"shapes": params["shapes"] | {"glasses": mean}}
    return state.replace(params={KIND: params}, extras={"glasses": {"count": count}})


def build_task(config: ConfigDict) -> Job:
    first = warm_start.load(config, FrankenMask)
    split = load_data(config, FIELDS, SIDE, paper_split="frankenmask")
    data, steps = split.dataset, split.steps(config)
    if not data.classes.is_face:
        raise InputError(f"The compact network needs CelebAMask-HQ's 19 classes, which {data.name} lacks.")
    if config.batch_size < 2 or config.shapes_every_steps < 1:
        raise InputError("The compact network needs a batch_size of 2 or more, and shapes_every_steps of 1 or more.")
    network: Any = networks.build({"attributes": len(data.attributes), **config.model}, config.dtype)
    passes = accumulation_steps(config)
    optimizer = gradients.adam(config.optimizer, steps)
    is_glasses = np.array(data.attributes) == EYEGLASSES

    def init(key: PRNGKeyArray) -> TrainState:
        params = warm_start.adopt({KIND: networks.first_weights(network, key)}, first)
        extras = {"glasses": {"count": jnp.float32(_TRAINED_WEARERS if first else 0)}}
        return TrainState.create(params, {KIND: optimizer}, extras=extras)

    def read(params: Tree, examples: reader_loss.Examples) -> tuple[Array, Metrics]:
        return reader_loss.loss(network.bind({"params": params}), config.augment.jitter, examples)

    def learn_shapes(state: TrainState, batch: DeviceBatch) -> tuple[TrainState, Tree]:
        params, has = state.params[KIND], (batch["attributes"] > 0).astype(jnp.float32)
        encode = functools.partial(network.apply, method="encode")
        rows = gradients.over_rows(encode, {"params": params}, batch["mask"], passes)
        learned = params["shapes"] | {"glasses": None}  # A running mean, whose zero gradient need not be exchanged.
        gradient, _ = gradients.mean_gradient(shape_loss.loss, learned, shape_loss.pairs(rows, has), passes)
        gradient["glasses"] = jnp.zeros(codes.SIZE)
        clearness = jnp.where(jnp.isin(batch["mask"], ids(*EYES)).any((1, 2)), 1, _SUNGLASSES_WEIGHT)
        wearers = (has @ is_glasses) * clearness * (jnp.abs(batch["pose"][:, 0]) < _FRONTAL)
        return _follow_glasses(state, rows, wearers), gradient

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        flip_key, key = jax.random.split(key)
        batch = batch | {"mask": augment.resize(batch["mask"], SIDE)}
        batch = augment.flip_half(batch, flip_key, FACE.mirrored()) if config.augment.flip else batch
        gradient, metrics = gradients.mean_gradient(read, state.params[KIND], reader_loss.examples(batch, key), passes)
        # The shapes have few weights and need whole codes, so they learn less often.
        is_due = state.step % config.shapes_every_steps == 0
        state, of_shapes = jax.lax.cond(is_due, learn_shapes, lambda *_: (state, gradient["shapes"]), state, batch)
        state, norm = state.descend(KIND, optimizer, gradient | {"shapes": of_shapes})
        return state, metrics | {"gradient_norm": norm}

    description = {"kind": KIND, "model": dataclasses.asdict(network.arch)}
    return Job(Task(description, FIELDS, init, train_step, *monitoring.monitors(network, FACE)), split, steps)
