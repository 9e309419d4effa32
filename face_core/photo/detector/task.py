"""The detector's training on composed scenes, on the shared loop."""

from pathlib import Path

import einops
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.data import augment, backdrops
from face_core.errors import InputError
from face_core.nn import Maps, pictures, precision
from face_core.nn.pretrained import resnet
from face_core.photo.detector import scenes
from face_core.photo.detector.api import Detector
from face_core.photo.detector.model import CELL, FIELDS, KIND, SIDE_STEP, STAGES, Cells, DetectorNet
from face_core.training import gradients, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree, means

_FALSE_ALARM_WEIGHT = 0.25  # A false face fires about four cells, and should cost as much as a missed one.


def losses(cells: Cells, targets: scenes.Targets) -> Metrics:
    """For each scene, and for each face that a scene can hold."""
    terms = {
        "missed": targets.share * jax.nn.softplus(-cells.is_face),
        "false": _FALSE_ALARM_WEIGHT * targets.is_empty * jax.nn.softplus(cells.is_face),
        "framing": targets.share * jnp.abs(cells.framing - targets.framing).sum(-1),
        "drawn": targets.share * optax.sigmoid_binary_cross_entropy(cells.is_drawn, targets.is_drawn),
    }
    return {name: values.sum((1, 2)) / scenes.FACES for name, values in terms.items()}


def build_task(config: ConfigDict) -> Job:
    if (side := config.scene_size) <= 0 or side % SIDE_STEP:
        raise InputError(f"scene_size must be a multiple of {SIDE_STEP}, not {side}.")
    trunk = resnet.load(config.pretrained, config.model.width, STAGES) if config.pretrained else None
    first = warm_start.load(config, Detector)
    frozen = backdrops.frozen(config.get("backdrops", ""), side)
    data = load_data(config, FIELDS, side, paper_split="frankenmask")
    if not data.dataset.classes.is_face:
        raise InputError(f"The detector needs the 19 face classes, which {data.dataset.name} lacks.")
    optimizer = gradients.muon(config.optimizer, steps := data.steps(config))
    net = DetectorNet(dtype=precision.compute_dtype(config.dtype), **config.model)

    def init(key: PRNGKeyArray) -> TrainState:
        params = net.first_weights(key) | ({"trunk": resnet.with_unit_filters(trunk)} if trunk else {})
        return TrainState.create(warm_start.adopt({KIND: params}, first), {KIND: optimizer})

    def compose(batch: DeviceBatch, rows: Array, keys: PRNGKeyArray) -> tuple[Maps, scenes.Targets]:
        """`rows` has, for each scene, the face of each layer."""
        planes = (augment.resize(batch[field], side) for field in ("mask", "sketch"))
        portraits = scenes.Portrait(pictures.to_signed(batch["image"], side), *planes)
        behind = backdrops.choose(batch, jax.random.fold_in(keys[0], 1), len(keys), 2)
        return jax.vmap(scenes.compose)(jax.tree.map(lambda field: field[rows], portraits), keys, behind)

    def loss(params: Tree, examples: tuple[Tree, PRNGKeyArray]) -> tuple[Array, Metrics]:
        batch, _ = examples
        terms = jax.tree.map(jnp.mean, losses(net.bind({"params": params})(batch["scene"]), batch["targets"]))
        value = jnp.stack(list(terms.values())).sum()
        return value, terms | {"loss": value}

    descend = gradients.descent(KIND, optimizer, loss, accumulation_steps(config))

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        scene_key, key = jax.random.split(key)
        count = len(batch["mask"])
        rows = (jnp.arange(count)[:, None] + jnp.arange(scenes.LAYERS)) % count
        scene, targets = jax.lax.optimization_barrier(compose(batch, rows, jax.random.split(scene_key, count)))
        return descend(state, {"scene": scene, "targets": targets}, key)

    def detect(state: TrainState, batch: DeviceBatch) -> tuple[Maps, Cells, scenes.Targets]:
        """A face makes the same scene in any batch."""
        rows = einops.repeat(jnp.arange(len(batch["mask"])), "b -> b layers", layers=scenes.LAYERS)
        scene, targets = compose(batch, rows, jax.vmap(jax.random.key)(batch["mask"].sum((1, 2), jnp.uint32)))
        return scene, net.bind({"params": state.weights(KIND)})(scene), targets

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        return losses(*detect(state, batch)[1:]) | {"faces": jnp.ones(len(batch["mask"]))}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        scene, cells, targets = detect(state, batch)
        maps = 2.0 * (targets.share > 0) - 1, jnp.tanh(cells.is_face / 2)
        shown = (einops.repeat(x, "b y x -> b (y i) (x j) 3", i=CELL, j=CELL) for x in maps)
        return [pictures.to_bytes(picture) for picture in (scene, *shown)]

    description = {"kind": KIND, "model": config.model.to_dict(), "pretrained": Path(config.pretrained).name}
    titles = "scene", "faces", "found"
    return Job(Task(description, FIELDS, init, train_step, measure, means, preview, titles, frozen), data, steps)
