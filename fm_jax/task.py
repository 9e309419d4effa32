"""FrankenMask's training: reconstruction of masks, on the shared loop."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.data import augment
from face_core.errors import InputError
from face_core.io import PathLike
from face_core.nn import Labels
from face_core.photo.detector import task as detector
from face_core.photo.parser import task as parser
from face_core.training import gradients, loop, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from fm_jax import editing, fast, losses, networks
from fm_jax.api import FrankenMask
from fm_jax.architecture import KIND, Architecture
from fm_jax.compact import task as compact
from fm_jax.crossing import Edit, crossed
from fm_jax.evaluation import monitoring
from fm_jax.grid.classes import carried_over
from fm_jax.model import Codes, Logits
from fm_jax.photo.painter import task as painter
from fm_jax.photo.sean import task as renderer

_OTHER_TASKS = {task.KIND: task for task in (detector, parser, painter, renderer)}
FIELDS, KINDS = ("mask",), (KIND, *_OTHER_TASKS)
_RARE = "eyeglasses", "wearing_hat"


def _training_logits(net: networks.Net, params: Tree, given: Labels | Edit, dropout_keys: PRNGKeyArray) -> Logits:
    """Each example has its own key, so that dropout does not depend on how a batch is divided."""
    bound = fast.bind(net, {"params": params})
    if isinstance(given, Edit):
        codes = editing.mix(bound.encode(given.target), bound.encode(given.donor), given.shares)
    elif "encoder" in params:
        codes = bound.encode(given)
    else:
        return bound(given)

    def relate(codes: Codes, key: PRNGKeyArray) -> Codes:
        return net.bind({"params": params}, rngs={"dropout": key}).transformer(codes, train=True)

    related = jax.vmap(relate)(codes, dropout_keys)
    return bound(related, method=lambda net, codes: net.decoder(codes, train=True))  # type: ignore[call-arg]


def build_task(config: ConfigDict) -> Job:
    """Opens the data of a `config` of any of the `KINDS`. Returns its `Job`."""
    if other := _OTHER_TASKS.get(config.get("kind")):
        return other.build_task(config)
    if config.model.get("network") == networks.NAME:
        return compact.build_task(config)
    first = FrankenMask.open(config.init_from) if config.get("init_from") else None
    data = load_data(config, FIELDS, side := Architecture(**config.model).resolution, paper_split="frankenmask")
    data = data.balanced(_RARE, config.get("balance", 0))
    classes, steps = data.dataset.classes, 0 if config.model.get("network") == "hard_swap" else data.steps(config)
    net = networks.build({"classes": len(classes), **config.model}, config.dtype)
    shares = config.get("swap_share", 0), config.get("blend_share", 0)
    has_edits, hole_weight = any(shares), config.get("hole_weight", 0)
    if (has_edits or hole_weight) and not classes.is_face:
        raise InputError("swap_share, blend_share and hole_weight need the 19 face classes. Set all three to 0.")
    if has_edits and not Architecture(**config.model).encodes_parts:
        raise InputError("swap_share and blend_share need a network with part codes. Set both to 0.")
    optimizer = (gradients.muon if "adam_share" in config.optimizer else gradients.adam)(config.optimizer, steps)
    # Classes without names may hold lefts and rights that a flip would confuse.
    mirrored = classes.mirrored() if config.augment.flip and not classes.is_numbered else None
    vary = functools.partial(augment.augment, side=side, mirrored=mirrored, strength=config.augment.jitter)

    def init(key: PRNGKeyArray) -> TrainState:
        fresh, stored = networks.first_weights(net, key), first.networks if first else {}
        if first and first.description["model"].get("network") == net.arch.network == "grid":
            stored = {KIND: carried_over(stored[KIND], first.description["classes"], fresh, classes.names)}
        return TrainState.create(warm_start.adopt({KIND: fresh}, stored), {KIND: optimizer})

    def loss(params: Tree, examples: tuple[DeviceBatch, PRNGKeyArray]) -> tuple[Array, Metrics]:
        batch, keys = examples
        augment_keys, dropout_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
        labels = jax.vmap(vary)(batch["mask"], augment_keys)
        given: Labels | Edit = labels
        if has_edits:
            crossing_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, 2)
            partners = augment.resize(batch["partner"], side)
            given, labels = jax.vmap(crossed, (0, 0, 0, None, None))(labels, partners, crossing_keys, *shares)
        logits = _training_logits(net, params, given, dropout_keys)
        value = losses.reconstruction(logits, labels, config.dice_weight, hole_weight)
        return value, {"loss": value}

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        partners = {"partner": jnp.roll(batch["mask"], 1, 0)} if has_edits else {}
        return gradients.descent(KIND, optimizer, loss, accumulation_steps(config))(state, batch | partners, key)

    description = {"kind": KIND, "model": dataclasses.asdict(net.arch)}
    return Job(Task(description, FIELDS, init, train_step, *monitoring.monitors(net, classes)), data, steps)


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains the model of `config`, or resumes the run in `workdir`, which `load` then opens. Returns its state."""
    return loop.run(build_task, config, workdir, KINDS)[0]
