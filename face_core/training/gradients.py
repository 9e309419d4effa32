"""Gradients over a batch that is spread across devices, and optimisers from a config."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from face_core.errors import check_choice
from face_core.runtime import sharding
from face_core.training.task import Metrics, TrainState, Tree


def mean_gradient(
    loss: Callable[[Tree, Tree], tuple[Array, Metrics]], params: Tree, examples: Tree, accumulation_steps: int = 1
) -> tuple[Tree, Metrics]:
    """Averages the gradient and metrics of `loss(params, examples)`, itself a mean, over devices and micro-batches.

    Put random keys among the examples, one a row: then the result does not depend on how the batch is divided.
    """
    gradient = jax.grad(loss, has_aux=True)

    def accumulate(params: Tree, examples: Tree) -> tuple[Tree, Metrics]:
        def add(total: Tree, piece: Tree) -> tuple[Tree, Metrics]:
            piece_gradient, metrics = gradient(params, piece)
            return optax.tree.add_scale(total, 1 / accumulation_steps, piece_gradient), metrics

        total, metrics = jax.lax.scan(add, optax.tree.zeros_like(params), _split(examples, accumulation_steps))
        return total, jax.tree.map(jnp.mean, metrics)

    def on_shard(params: Tree, examples: Tree) -> tuple[Tree, Metrics]:
        result = (gradient if accumulation_steps == 1 else accumulate)(params, examples)
        return jax.lax.pmean(result, sharding.DATA_AXIS) if jax.lax.axis_size(sharding.DATA_AXIS) > 1 else result

    return sharding.on_each_shard(on_shard, sharding.WHOLE)(params, examples)


def descent(
    name: str,
    optimizer: optax.GradientTransformation,
    loss: Callable[[Tree, tuple[Tree, Array]], tuple[Array, Metrics]],
    accumulation_steps: int,
) -> Callable[[TrainState, Tree, Array], tuple[TrainState, Metrics]]:
    """The `train_step` of a model with one network. `loss` takes its weights, and a batch with a key for each row."""

    def train_step(state: TrainState, batch: Tree, key: Array) -> tuple[TrainState, Metrics]:
        examples = batch, jax.random.split(key, len(jax.tree.leaves(batch)[0]))
        gradient, metrics = mean_gradient(loss, state.params[name], examples, accumulation_steps)
        state, norm = state.descend(name, optimizer, gradient)
        return state, metrics | {"gradient_norm": norm}

    return train_step


def over_rows(function: Callable[[Tree, Tree], Tree], whole: Tree, examples: Tree, accumulation_steps: int = 1) -> Tree:
    """Runs `function(whole, examples)`, whose results have a row for each example, over devices and micro-batches.

    The result can be differentiated. Micro-batches are then computed again, and not kept.
    """

    def in_turn(whole: Tree, examples: Tree) -> Tree:
        results = jax.lax.map(jax.checkpoint(functools.partial(function, whole)), _split(examples, accumulation_steps))
        return jax.tree.map(lambda pieces: jax.lax.collapse(pieces, 0, 2), results)

    return sharding.on_each_shard(function if accumulation_steps == 1 else in_turn, sharding.BY_ROWS)(whole, examples)


def _split(examples: Tree, count: int) -> Tree:
    return jax.tree.map(lambda rows: rows.reshape(count, len(rows) // count, *rows.shape[1:]), examples)


def schedule(config: ConfigDict, steps: int) -> optax.Schedule:
    """A linear warm-up, then a constant rate, or a linear fall to zero over all the steps or their second half."""
    check_choice("optimizer.schedule", config.schedule, ("constant", "linear", "late_linear"))

    def rate(step: Array) -> Array:
        warming = jnp.minimum(1, (step + 1) / (config.warmup_steps + 1))
        left = 1 - step / max(1, steps)
        decay = {"constant": 1, "linear": left, "late_linear": jnp.minimum(1, 2 * left)}[config.schedule]
        return config.learning_rate * warming * decay

    return rate


def scale_by_adam(beta1: float, beta2: float) -> optax.GradientTransformation:
    """Without momentum Adam is RMSProp with a bias correction, which keeps one number for each weight and not two."""
    if beta1:
        return optax.scale_by_adam(beta1, beta2)
    return optax.scale_by_rms(beta2, eps_in_sqrt=False, bias_correction=True)


def critic_adam(config: ConfigDict, steps: int) -> optax.GradientTransformation:
    """For a feature critic: no momentum, and a share of the learning rate."""
    rate, share = schedule(config, steps), config.get("feature_critic_share", 1.0)
    return optax.chain(scale_by_adam(0, config.beta2), optax.scale_by_learning_rate(lambda step: share * rate(step)))


def adam(config: ConfigDict, steps: int) -> optax.GradientTransformation:
    """Adam, with decoupled weight decay on matrices and kernels."""

    def is_matrix(params: Tree) -> Tree:
        return jax.tree.map(lambda weights: weights.ndim > 1, params)

    rate = schedule(config, steps)
    return optax.adamw(rate, config.beta1, config.beta2, weight_decay=config.weight_decay, mask=is_matrix)


def muon(config: ConfigDict, steps: int) -> optax.GradientTransformation:
    """Muon for the kernels, each as a matrix, and Adam for the rest. The pretrained trunk moves more slowly."""
    rate, as_matrix = schedule(config, steps), optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)

    def matrices(params: Tree) -> Tree:
        return jax.tree.map(lambda weights: as_matrix if weights.ndim == 4 else None, params)

    def in_trunk(params: Tree) -> Tree:
        return {name: name == "trunk" for name in params}

    def adam_rate(step: Array) -> Array:
        return config.adam_share * rate(step)

    both = optax.contrib.muon(
        rate, ns_steps=4, beta=0.9, adam_learning_rate=adam_rate, muon_weight_dimension_numbers=matrices
    )
    slower = optax.masked(optax.scale(config.get("trunk_share", 1.0)), in_trunk)
    return optax.chain(optax.clip_by_global_norm(1.0), both, slower)
