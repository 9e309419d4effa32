"""Runs the trained networks on one canvas."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from face_core.nn import precision
from fm_jax.photo.painter import repair, scenes
from fm_jax.photo.painter.model import PainterNet, Painting, calmed
from fm_jax.photo.painter.repair import Draft, RepairNet

_FRAME_SHADE = 0.45  # New frames are this bright, on average, beside the skin that they cover.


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
    crop_share: float = 1.0  # How much of the side the face's crop takes.


def _batch_of_one[Fields](fields: Fields) -> Fields:
    return jax.tree.map(lambda values: values[None], fields)


@jax.jit(static_argnums=0)
def repaired(net: RepairNet, params: Any, draft: Draft) -> jax.Array:
    with precision.matmul_precision(net.dtype):
        return repair.repaired(draft, net.bind({"params": params})(repair.planes(draft)[None])[0])


@jax.jit(static_argnums=0)
def painted(net: PainterNet, params: Any, request: Request) -> Painting:
    with precision.matmul_precision(net.dtype):
        photo, hint, (labels, stale, covered, placed, glasses), moves_cheeks, crop_share = jax.tree.map(
            jnp.asarray, request
        )
        hole, lenses = scenes.hole(labels, stale, covered), scenes.lenses(labels, glasses)
        frames = glasses & scenes.plane(labels, "glasses") & ~lenses
        hint = jnp.where(frames[..., None], _FRAME_SHADE * scenes.mean_colour(photo / 1, frames), hint)
        is_hinted, reach = scenes.hinted(placed, covered) | lenses | frames, scenes.reach(labels, hole, moves_cheeks)
        noise = scenes.strand_noise(jax.random.key(0), len(labels), crop_share)
        labels = scenes.with_ragged_ends(labels, hole & ~is_hinted, noise)
        scene = scenes.Scene(photo / 127.5 - 1, hole, hint / 127.5 - 1, is_hinted, labels, reach)
        batch = net.bind({"params": params})(*_batch_of_one((scene, noise[..., None])))
        painting = jax.tree.map(lambda maps: maps[0], batch)
        return painting._replace(picture=calmed(scene, painting.picture))
