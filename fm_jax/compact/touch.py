"""Which pixels of a target an edit touches."""

import numpy as np
from scipy import ndimage

from face_core.masks import plane
from fm_jax.compact.anatomy import ids

EARS = ids("l_ear", "r_ear")
_HOLDS_AN_EAR = ids("skin", "glasses")
_MARGIN = 2  # Pixels around a change that are drawn afresh with it, so that no crack is left.


def grown(marked: np.ndarray, pixels: int = _MARGIN) -> np.ndarray:
    for view in (marked, marked.T) * pixels:
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return marked


def without_specks(changed: np.ndarray) -> np.ndarray:
    """Rounding flips a lone pixel here and there, anywhere on an outline."""
    around = np.pad(changed, 1)
    return changed & (around[2:, 1:-1] | around[:-2, 1:-1] | around[1:-1, 2:] | around[1:-1, :-2])


def loose_ears(mask: np.ndarray) -> np.ndarray:
    """The pieces of ear that do not reach the face."""
    ears = plane(mask, EARS)
    if ears.any():
        rows = np.flatnonzero(ears.any(1))
        band = slice(max(0, rows[0] - _MARGIN), rows[-1] + _MARGIN + 1)
        pieces, count = ndimage.label(ears[band], np.ones((3, 3)))
        is_loose = np.arange(count + 1) > 0
        is_loose[pieces[ears[band] & grown(plane(mask[band], _HOLDS_AN_EAR))]] = False
        ears[band] = is_loose.take(pieces)
    return ears
