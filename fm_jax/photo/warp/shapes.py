"""Gives a photo's parts their new shapes, by moving its own pixels."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from face_core.parts import FACE
from face_core.photo import crops
from face_core.photo.face import CANVAS, inset
from face_core.photo.regions import ids
from fm_jax.photo.interface import Edit
from fm_jax.photo.warp import displacement, outlines
from fm_jax.photo.warp.outlines import INNER_MOUTH

_ELASTIC = {0} | ids("skin", "neck", "cloth", "ears")  # These come and go at the edges of other parts.
SLIVER = 120  # Pixels. A part that is smaller is as good as absent.
_MOST_GROWTH, _MOST_TEETH_GROWTH = 5, 1.5  # In area. Stretched teeth show soonest.

# After each small product, idle BLAS threads would spin on the cores that OpenCV and XLA need.
with_one_blas_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class Warped(NamedTuple):
    """The whole photo after its warp, and what its canvas then shows."""

    pixels: np.ndarray
    labels: np.ndarray


def lacking(old: np.ndarray, new: np.ndarray) -> set[int]:
    """The classes of which the old mask has too little to stretch into the new one's."""
    before, after = (np.bincount(mask.ravel(), minlength=len(FACE)) for mask in (old, new))
    growth = np.where(np.arange(len(FACE)) == INNER_MOUTH, _MOST_TEETH_GROWTH, _MOST_GROWTH)
    return set(np.flatnonzero(after > SLIVER + growth * before).tolist()) - _ELASTIC


def warp(edit: Edit, old: np.ndarray, ignored: Collection[int] = ()) -> Warped:
    """`old` labels the target's canvas. The outlines of the `ignored` classes are left where they are."""
    moves = displacement.fit(outlines.match(inset(edit.mask, old), old, ignored))
    pixels = crops.warped(edit.target.photo.pixels, edit.target.canvas, moves, CANVAS)
    return Warped(pixels, displacement.move(old, moves, cv2.INTER_NEAREST))
