"""Picks the window of a face that teaches most. Glasses, teeth and bangs are small, rare, and drawn from nothing."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from face_core.parts import FACE
from fm_jax.photo.painter import lessons
from fm_jax.photo.painter.lessons import ANY, DRAWN, KEPT, RESHAPED, Lesson
from fm_jax.photo.painter.scenes import Mask, Portrait, Shares, plane, strand_noise

_JITTER, _FOREHEAD, _FOREHEAD_REACH = 0.05, (0.34, 0.5), (0.08, 0.16)  # As shares of the side.


class _Subject(NamedTuple):
    part: str
    edit: int
    odds: float
    least_area: float  # As a share of the picture.


_SUBJECTS = (
    _Subject("glasses", DRAWN, 12, 0.01),
    _Subject("glasses", DRAWN, 0.7, 0.01),  # The other's, which are taken off.
    _Subject("inner_mouth", DRAWN, 2, 0.0015),
    _Subject("hair", RESHAPED, 4, 0.018),  # Bangs.
    _Subject("nose", ANY, 0.05, 0),  # With none of those, every edit is left to chance.
)


def _choose(labels: Mask, others: Mask, key: PRNGKeyArray) -> tuple[Int[Array, "2"], Int[Array, " classes"]]:
    """The corner of a window of half the side, and the edit that each class must have in it."""
    (choice_key, place_key), side = jax.random.split(key), len(labels)
    offsets = np.abs(np.indices((side, side)).T / side - _FOREHEAD)
    bangs = plane(labels, "hair") & (offsets < _FOREHEAD_REACH).all(-1).T
    glasses = plane(labels, "glasses"), plane(others, "glasses")
    regions = jnp.stack([*glasses, plane(labels, "inner_mouth"), bangs, plane(labels, "nose")])
    parts, edits, odds, least_areas = map(np.array, zip(*_SUBJECTS, strict=True))
    chosen = jax.random.categorical(choice_key, jnp.log(odds * (regions.mean((1, 2)) >= least_areas)))
    centre = (jnp.indices((side, side)) * regions[chosen]).sum((1, 2)) / (regions[chosen].sum() + 1)
    corner = centre + side * (_JITTER * jax.random.uniform(place_key, (2,), minval=-1) - 0.25)
    is_edited = np.array([np.isin(range(len(FACE)), FACE.select(part)) for part in parts]) | (edits == ANY)[:, None]
    wanted = np.where(is_edited, edits[:, None], KEPT)
    return corner.astype(int).clip(0, side // 2), jnp.asarray(wanted)[chosen]


def lesson(face: Portrait, other: Portrait, key: PRNGKeyArray) -> tuple[Lesson, Shares]:
    """A restoration of one window, and the painter's noise there."""
    (window_key, draft_key, lesson_key, noise_key), side = jax.random.split(key, 4), len(face.labels)
    corner, wanted = _choose(face.labels, other.labels, window_key)

    def cut(picture: Array) -> Array:
        return jax.lax.dynamic_slice(picture, (*corner, 0)[: picture.ndim], (side // 2,) * 2 + picture.shape[2:])

    face, other, noise = jax.tree.map(cut, (face, other, strand_noise(noise_key, side)))
    rough = lessons.draft(face, other, jnp.array(False), draft_key)
    return lessons.restoration(face, other, rough, lesson_key, wanted), noise
