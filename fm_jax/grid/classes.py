"""Carries a trained grid network over to other classes. Were these layers to start afresh, the rest would not help."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from face_core.training.task import Tree

_BY_PART = ("transformer", "positions"), ("decoder", "seed", "kernel")  # Parts vary slowest in these.
_BY_CLASS = ("decoder", "head", "kernel"), ("decoder", "head", "bias")  # Classes vary fastest.


def carried_over(stored: Tree, old: Sequence[str], fresh: Tree, new: Sequence[str]) -> Tree:
    """`stored`, for the `new` classes. A class keeps its weights if `old` has its name, or else takes `fresh` ones."""
    weights, initial = traverse_util.flatten_dict(stored), traverse_util.flatten_dict(fresh)
    sources = np.array([0, *(old.index(name) if name in old[1:] else -1 for name in new[1:])])
    for path in weights.keys() & initial.keys() & {*_BY_PART, *_BY_CLASS}:
        if path in _BY_PART:
            taken, is_known = weights[path].reshape(len(old) - 1, -1)[sources[1:] - 1], sources[1:, None] >= 0
        else:
            taken, is_known = weights[path].reshape(-1, len(old))[:, sources], sources[None] >= 0
        if taken.size == initial[path].size:
            merged = jnp.where(is_known, taken, initial[path].reshape(taken.shape))
            weights[path] = merged.reshape(initial[path].shape)
    return traverse_util.unflatten_dict(weights)
