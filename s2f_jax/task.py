"""S2FGAN's training, on the shared loop."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from face_core.attributes import PAPER_ATTRIBUTES
from face_core.errors import InputError, check_choice
from face_core.io import PathLike
from face_core.nn import feature_critic, precision
from face_core.nn.pretrained import vgg
from face_core.training import gradients, loop, warm_start
from face_core.training.config import Job, accumulation_steps, load_data
from face_core.training.task import DeviceBatch, Metrics, Task, TrainState, Tree
from s2f_jax import fast, losses
from s2f_jax.api import S2FGAN
from s2f_jax.architecture import DISCRIMINATORS, KIND, Architecture
from s2f_jax.evaluation import monitoring
from s2f_jax.model import S2FGANNet
from s2f_jax.training import augment, pairs
from s2f_jax.training.objective import Drawn, Faces, Objective
from s2f_jax.training.optimizers import make_optimizers

FIELDS = "image", "sketch", "attributes"
_OWN_LOSSES = "centres", feature_critic.NAME  # Each trains only the weights of that name.


def _with_quiet_outputs(generator: Tree) -> Tree:
    """So that a level which a warm start adds does not drown the picture that the others have learned."""
    outputs = {name: layer for name, layer in generator.items() if name.startswith("rgb_")}
    return generator | {name: layer | {"kernel": 0.02 * layer["kernel"]} for name, layer in outputs.items()}


def build_task(config: ConfigDict) -> Job:
    """Opens the data and the VGG weights of a `config`. Returns the task, the data and the number of steps."""
    check_choice("losses.distance", config.losses.distance, ("l1", "l2"))
    if config.r1_every_steps < 1:
        raise InputError(f"r1_every_steps must be 1 or more, not {config.r1_every_steps}.")
    arch = Architecture(config.variant, (), critic_sees_attributes=config.losses.visible_edit > 0, **config.model)
    texture, stillness = config.losses.get("texture", 0), config.losses.get("stillness", 0)
    blocks = vgg.load(config.vgg) if config.vgg and (config.losses.perceptual or texture) else None
    first = warm_start.load(config, S2FGAN)
    data = load_data(config, FIELDS, arch.resolution, paper_split="s2fgan")
    arch = dataclasses.replace(arch, attributes=choose_attributes(config.attributes, data.dataset.attributes))
    data = data.balanced(arch.attributes, config.get("balance", 0))
    if stillness and not data.dataset.classes.is_face:
        raise InputError(f"losses.stillness needs the 19 face classes, which {data.dataset.name} lacks. Set it to 0.")
    net, steps = S2FGANNet(arch, precision.compute_dtype(config.dtype)), data.steps(config)
    passes, objective, optimizers = accumulation_steps(config), Objective(config), make_optimizers(config, steps)
    columns = np.array([data.dataset.attributes.index(name) for name in arch.attributes])
    vary = jax.vmap(functools.partial(pairs.vary, side=arch.resolution, config=config.augment))

    def using(params: Tree) -> S2FGANNet:
        return fast.bind(net, {"params": params})

    def init(key: PRNGKeyArray) -> TrainState:
        params, extras = net.first_weights(key), {"ada": augment.first_state(config.ada), "r1": jnp.float32(0)}
        if blocks and texture:
            params[feature_critic.NAME] = objective.feature_critic.first_weights(key, blocks)
        if first:
            params = warm_start.adopt(params | {"generator": _with_quiet_outputs(params["generator"])}, first)
        averaged = tuple(name for name in params if name not in DISCRIMINATORS)
        return TrainState.create(params, {name: optimizers[name] for name in params}, averaged, extras)

    def train_discriminator(state: TrainState, faces: Faces, shown: Array) -> tuple[TrainState, Metrics]:
        def loss(critic: Tree, rows: tuple[Faces, Array]) -> tuple[Array, Metrics]:
            terms = jax.tree.map(jnp.mean, objective.discriminator_losses(using({"critic": critic}), *rows))
            return terms["critic_loss"] + config.losses.recognition * terms.get("recognition", 0), terms

        def penalty(critic: Tree, photos: Array) -> tuple[Array, Metrics]:
            value = losses.r1(using({"critic": critic}), photos).mean()
            return config.r1_gamma / 2 * config.r1_every_steps * value, {"r1": value}

        def regularise(critic: TrainState) -> TrainState:
            gradient, extras = gradients.mean_gradient(penalty, critic.params["critic"], faces.photos, passes)
            return critic.descend("critic", optimizers["critic"], gradient)[0].replace(extras=extras)

        gradient, metrics = gradients.mean_gradient(loss, state.params["critic"], (faces, shown), passes)
        state, metrics["critic_gradient_norm"] = state.descend("critic", optimizers["critic"], gradient)
        # Only the discriminator's state goes through the branch, which would otherwise copy every network.
        trees = {field: {"critic": getattr(state, field)["critic"]} for field in ("params", "optimizers")}
        critic = state.replace(ema={}, extras={"r1": state.extras["r1"]}, **trees)
        critic = jax.lax.cond(state.step % config.r1_every_steps == 0, regularise, lambda same: same, critic)
        ada = augment.adapt(state.extras["ada"], metrics["real_sign"], len(shown), config.ada)
        state = state.replace(params=state.params | critic.params, optimizers=state.optimizers | critic.optimizers)
        metrics |= critic.extras | {"augmentation_p": ada["p"]}
        return state.replace(extras=critic.extras | {"ada": ada}), metrics

    def train_step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        keys = jax.random.split(key, (len(batch["image"]), 5))
        photos, ink, masks = vary({field: batch[field] for field in fields}, keys[:, 0])
        labels = batch["attributes"][:, columns].astype(jnp.float32)
        faces = Faces(photos, ink, masks, labels, keys[:, 1:], jnp.full(len(keys), state.extras["ada"]["p"]))

        def generator_losses(whole: Tree, rows: tuple[Faces, Drawn]) -> Metrics:
            critic, frozen, heads = whole
            return objective.generator_losses(using({"critic": critic}), frozen, heads, *rows)

        def loss(params: Tree) -> tuple[Array, tuple[TrainState, Metrics]]:
            """One drawing serves both players: the discriminator takes its step, and then scores the same faces."""
            drawn = gradients.over_rows(lambda whole, rows: objective.draw(using(whole), rows), params, faces, passes)
            updated, metrics = train_discriminator(state, faces, jax.lax.stop_gradient(drawn.shown))
            whole = updated.params["critic"], batch.get("vgg"), params.get(feature_critic.NAME)
            terms = jax.tree.map(jnp.mean, gradients.over_rows(generator_losses, whole, (faces, drawn), passes))
            total: Any = sum(
                objective.weights[name] * value for name, value in terms.items() if name not in _OWN_LOSSES
            )
            return total + sum(terms.get(name, 0) for name in _OWN_LOSSES), (updated, metrics | terms | {"loss": total})

        trained = {name: params for name, params in state.params.items() if name != "critic"}
        gradient, (state, metrics) = jax.grad(loss, has_aux=True)(trained)
        norms = []
        for name in trained:
            state, norm = state.descend(name, optimizers[name], gradient[name])
            norms.append(norm)
        return state.average(config.ema_decay), metrics | {"gradient_norm": jnp.linalg.norm(jnp.stack(norms))}

    fields = (*FIELDS, "mask") if config.augment.outline or stillness else FIELDS
    description = {"kind": KIND, "model": dataclasses.asdict(arch), "sketches": data.dataset.sketches}
    monitors = monitoring.monitors(net, columns)
    step = warm_start.with_warm_critics(train_step, first, DISCRIMINATORS, steps)
    return Job(Task(description, fields, init, step, *monitors, {"vgg": blocks} if blocks else {}), data, steps)


def choose_attributes(wanted: Any, available: tuple[str, ...]) -> tuple[str, ...]:
    """Unless some are named: the paper's twelve if the data has them, and else all of the data's."""
    names = [name.strip().lower() for item in wanted for name in str(item).split(",")]
    for name in names:
        check_choice("An attribute", name, available)
    if len(set(names)) < len(names):
        raise InputError(f"attributes names {max(names, key=names.count)} twice.")
    return tuple(names) or (PAPER_ATTRIBUTES if set(PAPER_ATTRIBUTES) <= set(available) else available)


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains S2FGAN by `config`, or resumes the run in `workdir`, which `load` then opens. Returns the last state."""
    return loop.run(build_task, config, workdir, [KIND])[0]
