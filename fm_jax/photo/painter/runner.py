"""Runs the trained networks on one canvas."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from face_core.nn import precision
from fm_jax.photo.painter import repair, scenes
from fm_jax.photo.painter.model import PainterNet, Painting
from fm_jax.photo.painter.repair import Draft, RepairNet


class Regions(NamedTuple):
    """As `scenes` names them."""

    labels: np.ndarray
    stale: np.ndarray
    covered: np.ndarray
    placed: np.ndarray  # What donors have given.
    glasses: np.ndarray  # A pair that comes or goes without a donor.


class Request(NamedTuple):
    """One edit at the network's scale. Pictures are uint8."""

    photo: np.ndarray
    hint: np.ndarray
    regions: Regions
    moves_cheeks: bool


def _batch_of_one[Fields](fields: Fields) -> Fields:
    return jax.tree.map(lambda values: values[None], fields)


@jax.jit(static_argnums=0)
def repaired(net: RepairNet, params: Any, draft: Draft) -> jax.Array:
    with precision.matmul_precision(net.dtype):
        return repair.repaired(draft, net.bind({"params": params})(repair.planes(draft)[None])[0])


@jax.jit(static_argnums=0)
def painted(net: PainterNet, params: Any, request: Request) -> Painting:
    with precision.matmul_precision(net.dtype):
        photo, hint, (labels, stale, covered, placed, glasses), moves_cheeks = jax.tree.map(jnp.asarray, request)
        hole, is_hinted = (
            scenes.hole(labels, stale, covered),
            scenes.hinted(placed, covered) | scenes.lenses(labels, glasses),
        )
        reach = scenes.reach(labels, hole, moves_cheeks)
        scene = scenes.Scene(photo / 127.5 - 1, hole, hint / 127.5 - 1, is_hinted, labels, reach)
        noise = jax.random.normal(jax.random.key(0), (1, *labels.shape, 1))
        return jax.tree.map(lambda maps: maps[0], net.bind({"params": params})(_batch_of_one(scene), noise))
