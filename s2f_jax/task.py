"""S2FGAN's training, on the shared loop."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core import precision
from face_core.attributes import PAPER_ATTRIBUTES
from face_core.data.dataset import Dataset
from face_core.errors import InputError, check_choice
from face_core.features import vgg
from face_core.files import PathLike
from face_core.training import gradients, loop
from face_core.training.config import TrainingData, accumulation_steps, check_start, find_workdir, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from s2f_jax import augment, losses, monitoring, pairs
from s2f_jax.model import CRITICS, KIND, Architecture, Networks
from s2f_jax.objective import Drawn, Faces, Objective
from s2f_jax.optimizers import make_optimizers

FIELDS = "image", "sketch", "attributes"


def make_task(config: ConfigDict, arch: Architecture, data: Dataset, steps: int, blocks: vgg.Blocks | None) -> Task:
    dtype, pieces, objective = precision.compute_dtype(config.dtype), accumulation_steps(config), Objective(config)
    using = functools.partial(Networks, arch, dtype)
    names = list(jax.eval_shape(arch.first_weights, jax.random.key(0)))
    optimizers = make_optimizers(config, names, steps)
    columns = np.array([data.attributes.index(name) for name in arch.attributes])
    vary = jax.vmap(functools.partial(pairs.vary, side=arch.resolution, config=config.augment))

    def init(key: PRNGKeyArray) -> TrainState:
        averaged = tuple(name for name in names if name not in CRITICS)
        return TrainState.create(
            arch.first_weights(key),
            optimizers,
            averaged,
            {"ada": augment.first_state(config.ada), "r1": jnp.float32(0)},
        )

    def train_critic(state: TrainState, faces: Faces, judged: Array) -> tuple[TrainState, Metrics]:
        def loss(critic: Tree, rows: tuple[Faces, Array]) -> tuple[Array, Metrics]:
            terms = jax.tree.map(jnp.mean, objective.critic_losses(using({"critic": critic}), *rows))
            return terms["critic_loss"] + config.losses.recognition * terms.get("recognition", 0), terms

        def penalty(critic: Tree, photos: Array) -> tuple[Array, Metrics]:
            value = losses.r1(using({"critic": critic}), photos).mean()
            return config.r1_gamma / 2 * config.r1_every_steps * value, {"r1": value}

        def regularise(critic: TrainState) -> TrainState:
            gradient, extras = gradients.mean_gradient(penalty, critic.params["critic"], faces.photos, pieces)
            return critic.descend("critic", optimizers["critic"], gradient)[0].replace(extras=extras)

        gradient, metrics = gradients.mean_gradient(loss, state.params["critic"], (faces, judged), pieces)
        state, metrics["critic_gradient_norm"] = state.descend("critic", optimizers["critic"], gradient)
        # Only the critic's own state goes through the branch, which would otherwise copy every network.
        own = TrainState(
            state.step,
            {"critic": state.params["critic"]},
            {"critic": state.optimizers["critic"]},
            {},
            {"r1": state.extras["r1"]},
        )
        own = jax.lax.cond(state.step % config.r1_every_steps == 0, regularise, lambda same: same, own)
        ada = augment.adapt(state.extras["ada"], metrics["real_sign"], len(judged), config.ada)
        state = state.replace(
            params=state.params | own.params,
            optimizers=state.optimizers | own.optimizers,
            extras=own.extras | {"ada": ada},
        )
        return state, metrics | own.extras | {"augmentation_p": ada["p"]}

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        keys = jax.random.split(key, (len(batch["image"]), 5))
        photos, ink = vary({field: batch[field] for field in fields}, keys[:, 0])
        labels, chances = (
            batch["attributes"][:, columns].astype(jnp.float32),
            jnp.full(len(keys), state.extras["ada"]["p"]),
        )
        faces = Faces(photos, ink, labels, keys[:, 1:], chances)

        def judge(whole: Tree, rows: tuple[Faces, Drawn]) -> Metrics:
            critic, frozen = whole
            return objective.generator_losses(using({"critic": critic}), frozen, *rows)

        def loss(params: Tree) -> tuple[Array, tuple[TrainState, Metrics]]:
            """One drawing serves both players: the critic takes its step, and then judges the same faces."""
            drawn = gradients.over_rows(lambda whole, rows: objective.draw(using(whole), rows), params, faces, pieces)
            updated, metrics = train_critic(state, faces, jax.lax.stop_gradient(drawn.judged))
            whole = updated.params["critic"], batch.get("vgg")
            terms = jax.tree.map(jnp.mean, gradients.over_rows(judge, whole, (faces, drawn), pieces))
            total = jnp.stack(
                [objective.weights[name] * value for name, value in terms.items() if name != "centres"]
            ).sum()
            return total + terms.get("centres", 0), (updated, metrics | terms | {"loss": total})

        trained = {name: params for name, params in state.params.items() if name != "critic"}
        gradient, (state, metrics) = jax.grad(loss, has_aux=True)(trained)
        norms = []
        for name in trained:
            state, norm = state.descend(name, optimizers[name], gradient[name])
            norms.append(norm)
        return state.average(config.ema_decay), metrics | {"gradient_norm": jnp.linalg.norm(jnp.stack(norms))}

    fields = (*FIELDS, "mask") if config.augment.outline else FIELDS
    description = {"kind": KIND, "model": dataclasses.asdict(arch), "sketches": data.sketches}
    monitors = monitoring.monitors(arch, dtype, columns)
    return Task(description, fields, init, train_step, *monitors, {"vgg": blocks} if blocks else {})


def choose_attributes(wanted: Any, available: tuple[str, ...]) -> tuple[str, ...]:
    """Unless some are named: the paper's twelve if the data has them, and else all of the data's."""
    names = [name.strip().lower() for item in wanted for name in str(item).split(",")]
    for name in names:
        check_choice("An attribute", name, available)
    if len(set(names)) < len(names):
        raise InputError(f"attributes names {max(names, key=names.count)} twice.")
    return tuple(names) or (PAPER_ATTRIBUTES if set(PAPER_ATTRIBUTES) <= set(available) else available)


def _check(config: ConfigDict) -> None:
    check_choice("losses.distance", config.losses.distance, ("l1", "l2"))
    if config.r1_every_steps < 1:
        raise InputError(f"r1_every_steps must be 1 or more, not {config.r1_every_steps}.")


def run(config: ConfigDict, workdir: Path) -> tuple[TrainState, TrainingData]:
    check_start(config, KIND)
    _check(config)
    sees_attributes = config.losses.visible_edit > 0
    arch = Architecture(config.variant, attributes=(), critic_sees_attributes=sees_attributes, **config.model)
    blocks = vgg.load(config.vgg) if config.vgg and config.losses.perceptual else None
    data = load_data(config, FIELDS, arch.resolution, paper_split="s2fgan")
    arch = dataclasses.replace(arch, attributes=choose_attributes(config.attributes, data.dataset.attributes))
    steps = data.steps(config)
    return loop.train(make_task(config, arch, data.dataset, steps, blocks), data, config, workdir, steps), data


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains S2FGAN, or resumes the run in `workdir`. `S2FGAN.load(workdir)` opens the result."""
    return run(config, find_workdir(config, workdir))[0]
