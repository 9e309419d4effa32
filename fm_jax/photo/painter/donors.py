"""Lays donors' photos over the target's canvas, as hints for the painter."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from face_core.io import masks
from face_core.parts import FACE
from face_core.photo import regions
from face_core.photo.face import CANVAS, INSIDE, Face
from fm_jax.photo.interface import Donor
from fm_jax.photo.warp import displacement, outlines

_FRINGE = 8  # Pixels of the canvas around a part that come with it.


class Hint(NamedTuple):
    """`colours` has any side. The rest have the canvas's: the borrowed classes, and where a donor's photo shows."""

    colours: np.ndarray
    labels: np.ndarray
    is_seen: np.ndarray


def _fitted(donor: Face, mask: np.ndarray, borrowed: Collection[int], side: int) -> Hint:
    """Bends a donor onto a mask. It is mirrored first if that fits better, as the mask's editor may have done."""
    whole = Hint(donor.photo.cut(donor.canvas, side), donor.canvas_mask, donor.photo.covers(donor.canvas, CANVAS))
    mirrored = Hint(cv2.flip(whole.colours, 1), FACE.mirrored()[whole.labels[:, ::-1]], whole.is_seen[:, ::-1])
    wanted = masks.plane(mask[INSIDE], borrowed)
    best = min(whole, mirrored, key=lambda hint: (masks.plane(hint.labels[INSIDE], borrowed) != wanted).sum())
    moves, labels = displacement.bend(best.labels, mask, outlines.COVERS - set(borrowed))
    is_seen = displacement.move(best.is_seen.astype(np.uint8), moves, cv2.INTER_NEAREST) > 0
    return Hint(displacement.move(best.colours, moves), labels * (masks.plane(labels, borrowed) & is_seen), is_seen)


def gather(target: Face, mask: np.ndarray, donors: Mapping[int, Donor], colours: np.ndarray) -> np.ndarray:
    """Lays each donor's parts over `colours`, and returns their labels. An interpolation mixes in the target's own."""
    labels, side = np.zeros_like(mask), len(colours)
    for donor in dict.fromkeys(donors.values()):
        borrowed = [label for label, other in donors.items() if other == donor]
        theirs = _fitted(donor.face, mask, borrowed, side)
        if donor.share < 1:
            ours = _fitted(target, mask, borrowed, side).colours
            theirs = theirs._replace(colours=cv2.addWeighted(theirs.colours, donor.share, ours, 1 - donor.share, 0))
        taken = (theirs.labels > 0) | regions.grown(theirs.labels > 0, _FRINGE) & (labels == 0)
        cv2.copyTo(theirs.colours, cv2.resize(taken.view(np.uint8), (side, side)), colours)
        labels = np.where(taken, theirs.labels, labels)
    return labels
