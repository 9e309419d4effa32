"""Starts a run from another model's weights."""

from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
from flax import traverse_util
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from face_core.errors import InputError
from face_core.io.stored_model import StoredModel
from face_core.training.task import DeviceBatch, Metrics, TrainState, Tree

TrainStep = Callable[[TrainState, DeviceBatch, PRNGKeyArray], tuple[TrainState, Metrics]]
_LEAST_FITTING = 0.25  # Of the stored weights. Other classes or a further stage leave far more than this.
_WARMUP_SHARE, _LONGEST_WARMUP = 0.1, 200


def load(config: ConfigDict, model: type[StoredModel]) -> dict[str, Tree]:
    """The networks of the config's `init_from`, or none if that is empty."""
    return model.open(source).networks if (source := config.get("init_from")) else {}


def adopt(fresh: dict[str, Tree], stored: dict[str, Tree]) -> Tree:
    """Takes each stored weight whose name and shape still fit, so that a model may grow, or take other classes."""
    wanted = traverse_util.flatten_dict(fresh)
    known = {path: value for path, value in traverse_util.flatten_dict(stored).items() if path[0] in fresh}
    fitting = {path: value for path, value in known.items() if path in wanted and value.shape == wanted[path].shape}
    if _size(fitting) < _LEAST_FITTING * _size(known):
        raise InputError(
            f"Only {_size(fitting):,} of the {_size(known):,} weights in init_from fit this network. "
            "Use the preset and the model fields that it was trained with."
        )
    return traverse_util.path_aware_map(lambda path, value: jnp.asarray(fitting.get(path, value), value.dtype), fresh)


def _size(weights: dict[Any, Any]) -> int:
    return sum(value.size for value in weights.values())


def with_warm_critics(
    train_step: TrainStep, stored: dict[str, Tree], critics: Collection[str], steps: int
) -> TrainStep:
    """If trained weights come without critics, only those learn at first. A random critic would undo the weights."""
    warmup = min(_LONGEST_WARMUP, int(_WARMUP_SHARE * steps))
    if not (stored and critics and warmup) or stored.keys() & critics:
        return train_step

    def step(state: TrainState, batch: DeviceBatch, key: PRNGKeyArray) -> tuple[TrainState, Metrics]:
        new, metrics = train_step(state, batch, key)
        held = {name: state.params[name] for name in state.params.keys() & stored.keys()}
        kept = jax.tree.map(
            lambda old, moved: jnp.where(state.step < warmup, old, moved),
            held,
            {name: new.params[name] for name in held},
        )
        return new.replace(params=new.params | kept), metrics

    return step
