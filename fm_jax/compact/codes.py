"""What a row of compact codes holds. Any mix of two rows is again a row."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fm_jax.compact import fields, frames
from fm_jax.compact.frames import Frame

HEAD_CELLS, FEATURE_CELLS, HALO_CELLS = 64, 32, 32


class Parts(NamedTuple):
    """Each has a leading axis of parts. All but the anchor is stored times the presence, so an absent part is zeros."""

    anchor: Frame  # The head to draw the part on.
    presence: Float[Array, ""]
    shown: Float[Array, ""]  # 0 for a part that is only guessed.
    hides: Float[Array, " eyes"]
    home: Frame  # The head that the part came from.
    box: Float[Array, "2 2"]
    field: Float[Array, "cells cells"]  # A feature fills its top left quarter.
    halo: Float[Array, "cells cells"]


_SIZES: Any = frames.SHAPES, (), (), (2,), frames.SHAPES, (2, 2), (HEAD_CELLS,) * 2, (HALO_CELLS,) * 2
_TREE: Any
_LEAVES, _TREE = jax.tree.flatten(Parts(*_SIZES), lambda node: type(node) is tuple)
_ENDS = np.cumsum([math.prod(shape) for shape in _LEAVES])
SIZE = int(_ENDS[-1])
# Where each member lies in a row.
COLUMNS: Any = _TREE.unflatten([slice(start, end) for start, end in zip([0, *_ENDS], _ENDS, strict=False)])
ANCHOR = slice(0, COLUMNS.presence.start)
SHAPE = slice(COLUMNS.presence.start, SIZE)


def pack(parts: Parts) -> Float[Array, "parts size"]:
    def columns(tree: Any) -> Array:
        return jnp.hstack([leaf.reshape(len(leaf), -1) for leaf in jax.tree.leaves(tree)])

    return columns([parts.anchor, parts.presence, parts.presence[:, None] * columns(parts[2:])])


def unpack(codes: Float[Array, "parts size"]) -> Parts:
    """An absent part comes back on its anchor, in a box of the whole mask."""
    pieces = jnp.split(codes, _ENDS[:-1], 1)
    stored = _TREE.unflatten([piece.reshape(-1, *shape) for piece, shape in zip(pieces, _LEAVES, strict=True)])
    is_present = stored.presence > 1e-3

    def unweigh(leaf: Array, otherwise: Any = 0.0) -> Array:
        weight, there = (column.reshape(-1, *[1] * (leaf.ndim - 1)) for column in (stored.presence, is_present))
        return jnp.where(there, leaf / jnp.where(there, weight, 1), otherwise)

    return Parts(
        anchor=stored.anchor,
        presence=stored.presence.clip(0, 1) * is_present,
        shown=unweigh(stored.shown),
        hides=unweigh(stored.hides),
        home=jax.tree.map(unweigh, stored.home, stored.anchor),
        box=unweigh(stored.box, fields.FRAME),
        field=unweigh(stored.field, -fields.FAR),
        halo=unweigh(stored.halo, -fields.FAR),
    )


def take(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[rows], tree)
