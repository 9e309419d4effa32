"""The classifier's training: cross-entropy on every attribute of the data, on the shared loop."""

from pathlib import Path

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.classifier.api import Classifier
from face_core.classifier.model import KIND, ClassifierNet
from face_core.io import PathLike
from face_core.nn import pictures, precision
from face_core.nn.pretrained import resnet
from face_core.training import gradients, loop, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree, means

FIELDS = "image", "attributes"


def build_task(config: ConfigDict) -> Job:
    """Opens a config's data and pretrained weights, and returns the task to train on them."""
    trunk = resnet.load(config.pretrained, config.model.width, config.model.stages) if config.pretrained else None
    first = warm_start.load(config, Classifier)
    data = load_data(config, FIELDS, config.model.resolution, paper_split="s2fgan")
    net = ClassifierNet(len(data.dataset.attributes), dtype=precision.compute_dtype(config.dtype), **config.model)
    optimizer = optax.chain(
        optax.clip_by_global_norm(1.0), gradients.adam(config.optimizer, steps := data.steps(config))
    )

    def init(key: PRNGKeyArray) -> TrainState:
        params = net.first_weights(key) | ({"trunk": trunk} if trunk else {})
        return TrainState.create(warm_start.adopt({KIND: params}, first), {KIND: optimizer})

    def loss(params: Tree, examples: tuple[DeviceBatch, PRNGKeyArray]) -> tuple[Array, Metrics]:
        batch, keys = examples
        is_flipped = jax.vmap(jax.random.bernoulli)(keys)[:, None, None, None]
        logits = net.bind({"params": params})(jnp.where(is_flipped, batch["image"][:, :, ::-1], batch["image"]))
        value = optax.sigmoid_binary_cross_entropy(logits, batch["attributes"] > 0).mean()
        return value, {"loss": value}

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        logits = net.bind({"params": state.weights(KIND)})(batch["image"])
        return {"accuracy": (logits * batch["attributes"] > 0).mean(-1), "faces": jnp.ones(len(logits))}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        return [pictures.to_bytes(pictures.to_signed(batch["image"], net.resolution))]

    description = {"kind": KIND, "model": config.model.to_dict(), "pretrained": Path(config.pretrained).name}
    train_step = gradients.descent(KIND, optimizer, loss, accumulation_steps(config))
    return Job(Task(description, FIELDS, init, train_step, measure, means, preview, ("input",)), data, steps)


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains a classifier by `config`, or resumes the run in `workdir`, and returns the last state."""
    return loop.run(build_task, config, workdir, [KIND])[0]
