"""Gradients over a batch that is spread across devices, and optimisers from a config."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from face_core import sharding
from face_core.errors import check_choice
from face_core.training.task import Metrics, Tree


def mean_gradient(
    loss: Callable[[Tree, Tree], tuple[Array, Metrics]], params: Tree, examples: Tree, accumulation_steps: int = 1
) -> tuple[Tree, Metrics]:
    """Averages the gradient and metrics of `loss(params, examples)`, itself a mean, over devices and micro-batches.

    Put random keys among the examples, one a row: then the result does not depend on how the batch is divided.
    """
    gradient = jax.grad(loss, has_aux=True)

    def accumulate(params: Tree, examples: Tree) -> tuple[Tree, Metrics]:
        pieces = jax.tree.map(lambda rows: rows.reshape(accumulation_steps, -1, *rows.shape[1:]), examples)

        def add(total: Tree, piece: Tree) -> tuple[Tree, Metrics]:
            piece_gradient, metrics = gradient(params, piece)
            return optax.tree.add_scale(total, 1 / accumulation_steps, piece_gradient), metrics

        total, metrics = jax.lax.scan(add, optax.tree.zeros_like(params), pieces)
        return total, jax.tree.map(jnp.mean, metrics)

    def on_shard(params: Tree, examples: Tree) -> tuple[Tree, Metrics]:
        result = (gradient if accumulation_steps == 1 else accumulate)(params, examples)
        return jax.lax.pmean(result, sharding.DATA_AXIS) if jax.lax.axis_size(sharding.DATA_AXIS) > 1 else result

    return sharding.on_each_shard(on_shard, sharding.WHOLE)(params, examples)


def schedule(config: ConfigDict, steps: int) -> optax.Schedule:
    """A linear warm-up, then a constant rate or a linear fall to zero at the last step."""
    check_choice("optimizer.schedule", config.schedule, ("constant", "linear"))

    def rate(step: Array) -> Array:
        warming = jnp.minimum(1, (step + 1) / (config.warmup_steps + 1))
        return config.learning_rate * warming * (1 - step / max(1, steps) if config.schedule == "linear" else 1)

    return rate


def adam(config: ConfigDict, steps: int) -> optax.GradientTransformation:
    """Adam, with decoupled weight decay on matrices and kernels."""

    def is_matrix(params: Tree) -> Tree:
        return jax.tree.map(lambda weights: weights.ndim > 1, params)

    rate = schedule(config, steps)
    return optax.adamw(rate, config.beta1, config.beta2, weight_decay=config.weight_decay, mask=is_matrix)
