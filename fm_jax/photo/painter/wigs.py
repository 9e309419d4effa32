"""Lays a donor's hair on a head in one piece, with the ears and the neck that it leaves in view."""

from typing import NamedTuple

import cv2
import numpy as np

from face_core.io import masks
from face_core.parts import FACE
from face_core.photo import regions
from face_core.photo.face import SIDE, Face
from face_core.photo.regions import ids
from fm_jax.photo.painter.donors import Hint
from fm_jax.photo.painter.repair import Draft
from fm_jax.photo.painter.scenes import UNCOVERED
from fm_jax.photo.warp import outlines

HAIR, _HAT, _SKIN, _NOSE = map(FACE.names.index, ("hair", "hat", "skin", "nose"))
_EYES, _CHEEKS = -16, (-36, 84)  # Rows from a canvas's middle, where every face is aligned.
_MOST_STRETCH = 1.15  # Hair over the cheeks makes a face seem narrower than it is.
_PLAIN_TURN = 0.08  # Of a face's width. A donor is mirrored only if that brings its turn this much nearer.
_ON_HAIR = ids("hat", "earring", "glasses")  # Hair may go on behind these.


class _Head(NamedTuple):
    """In pixels of the canvas. `turn` is how far the nose is from the middle, as a share of the width."""

    middle: float
    width: float
    turn: float

    @classmethod
    def of(cls, labels: np.ndarray) -> "_Head":
        cheeks = labels[slice(*np.add(_CHEEKS, len(labels) // 2))]
        face, nose = (np.nonzero(masks.plane(cheeks, part))[1] for part in (outlines.FACE | ids("glasses"), {_NOSE}))
        if not len(nose):
            return cls(len(labels) / 2, 0.44 * SIDE, 0)
        left, right = np.percentile(face, [2, 98])
        return cls(middle := (left + right) / 2, width := right - left + 1, (nose.mean() - middle) / width)


def _skin_colour(face: Face) -> np.ndarray:
    skin = face.aligned(len(labels := face.mask[::8, ::8]))[labels == _SKIN]
    return np.median(skin, 0) + 1 if len(skin) else np.ones(3)


def place(target: Face, shown: np.ndarray, donor: Face, side: int) -> Hint:
    """The donor's canvas, scaled to the head that is `shown` on one as wide. Its skin takes the target's colour."""
    canvas, labels = donor.canvas_of(width := len(shown)), donor.mask_of(width)
    ours, theirs = _Head.of(shown), _Head.of(labels)
    is_mirrored = abs(ours.turn + theirs.turn) + _PLAIN_TURN < abs(ours.turn - theirs.turn)
    stretch = np.clip(theirs.width / ours.width, 1 / _MOST_STRETCH, _MOST_STRETCH)
    across, down = -stretch if is_mirrored else stretch, stretch**0.5
    shift = theirs.middle - across * ours.middle, (width / 2 + _EYES) * (1 - down)
    matrix = np.column_stack([np.diag([across, down]), shift])

    def moved(picture: np.ndarray, interpolation: int, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        scaled, flags = matrix * [1, 1, len(picture) / width], interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, scaled, picture.shape[:2], flags=flags, borderMode=border)

    labels = moved(labels, cv2.INTER_NEAREST)
    labels = FACE.mirrored()[labels] if is_mirrored else labels
    in_photo = donor.photo.covers(canvas, width).view(np.uint8)
    is_seen = moved(in_photo, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).view(bool) & ~masks.plane(labels, _ON_HAIR)
    colours = moved(donor.photo.cut(canvas, side), cv2.INTER_CUBIC)
    toned = cv2.transform(colours, np.diag(_skin_colour(target) / _skin_colour(donor)))
    is_bare = masks.plane(labels, ids("skin", *UNCOVERED))
    cv2.copyTo(toned, cv2.resize(is_bare.view(np.uint8), (side, side)), colours)
    return Hint(colours, labels * is_seen, is_seen)


def draft(labels: np.ndarray, wig: Hint, in_photo: np.ndarray) -> Draft:
    """The donor's ear stands in for one that the old hair mostly hid. A hat stays on top."""
    shown, hidden = (np.bincount(mask.ravel(), minlength=len(FACE)) for mask in (labels, wig.labels[labels == HAIR]))
    lent = [ear for ear in ids("ears") if hidden[ear] > shown[ear]]
    removed = masks.plane(labels, {HAIR, *lent})
    is_lent = masks.plane(wig.labels, lent) & (removed | (labels == 0))
    hair = (wig.labels == HAIR) & ~regions.grown(labels == _HAT, 1)
    known = np.where(is_lent, wig.labels, labels) * in_photo
    return Draft._make([known, removed & ~is_lent, hair, wig.is_seen & in_photo])
