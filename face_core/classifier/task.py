"""The classifier's training: cross-entropy on every attribute of the data, on the shared loop."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core import pictures, precision
from face_core.classifier.model import KIND, Network
from face_core.features import resnet
from face_core.files import PathLike
from face_core.training import gradients, loop
from face_core.training.config import accumulation_steps, check_start, find_workdir, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree

FIELDS = "image", "attributes"


def make_task(config: ConfigDict, attributes: int, steps: int, trunk: Tree | None) -> Task:
    network = Network(attributes, dtype=precision.compute_dtype(config.dtype), **config.model)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), gradients.adam(config.optimizer, steps))

    def init(key: PRNGKeyArray) -> TrainState:
        return TrainState.create(
            {KIND: network.first_weights(key) | ({"trunk": trunk} if trunk else {})}, {KIND: optimizer}
        )

    def loss(params: Tree, examples: tuple[Array, Array]) -> tuple[Array, Metrics]:
        photos, labels = examples
        value = optax.sigmoid_binary_cross_entropy(network.logits(params, photos), labels > 0).mean()
        return value, {"loss": value}

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        photos = batch["image"]
        photos = jnp.where(jax.random.bernoulli(key, shape=(len(photos), 1, 1, 1)), photos[:, :, ::-1], photos)
        examples = photos, batch["attributes"]
        gradient, metrics = gradients.mean_gradient(loss, state.params[KIND], examples, accumulation_steps(config))
        state, norm = state.descend(KIND, optimizer, gradient)
        return state, metrics | {"gradient_norm": norm}

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        logits = network.logits(state.weights(KIND), batch["image"])
        return {"right": (logits * batch["attributes"] > 0).mean(-1), "faces": jnp.ones(len(logits))}

    def summarize(totals: dict[str, np.ndarray]) -> dict[str, float]:
        return {"accuracy": float(totals["right"] / totals["faces"])}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        return [pictures.to_bytes(pictures.to_signed(batch["image"], network.resolution))]

    description = {"kind": KIND, "model": config.model.to_dict(), "pretrained": Path(config.pretrained).name}
    return Task(description, FIELDS, init, train_step, measure, summarize, preview, ("input",))


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains a classifier, or resumes the run in `workdir`. `Classifier.load(workdir)` opens the result."""
    check_start(config, KIND)
    trunk = resnet.load(config.pretrained, config.model.width, config.model.stages) if config.pretrained else None
    data = load_data(config, FIELDS, config.model.resolution, paper_split="s2fgan")
    steps = data.steps(config)
    task = make_task(config, len(data.dataset.attributes), steps, trunk)
    return loop.train(task, data, config, find_workdir(config, workdir), steps)
