"""Turns a photo into a sketch, from HED's edge map or from one that needs no weights."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import morphology

from face_core.sketches import SIDE

_HED_THRESHOLD = 25 / 255
_RIDGE_SHARE = 0.059
_FAINTEST_SLOPE = 0.004
# A stroke's grey says how much of the ink is in bolder strokes, so that training can leave detail out.
_INK_IN_BOLDER_STROKES, _GREYS = (0.45, 0.65, 0.85), np.array([0, 32, 64, 96], np.uint8)


def fit(photo: Image.Image) -> np.ndarray:
    return np.asarray(photo.resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def trace(photo: Image.Image) -> np.ndarray:
    """The weight-free sketch of an RGB photo. Its constants were fitted to HED sketches of ten training faces."""
    edges = _colour_edges(fit(photo))
    ridges = _ridges(edges, smoothing=1.0, floor=np.median(edges))
    strokes = _strokes(ridges > np.quantile(ridges, 1 - _RIDGE_SHARE), shortest=7)
    lengths, boldness = (np.bincount(strokes.ravel(), weights) for weights in (None, edges.ravel()))
    order = 1 + np.argsort(-boldness[1:], kind="stable")
    greys = np.full(len(lengths), 255, np.uint8)
    greys[order] = _GREYS[
        np.digitize((lengths[order].cumsum() - lengths[order]) / lengths[order].sum(), _INK_IN_BOLDER_STROKES)
    ]
    return greys[strokes]


def simplify(edges: np.ndarray) -> np.ndarray:
    """pix2pix's treatment of HED's edge probabilities: ridges, a threshold, thinning, and no pieces under 5 px."""
    strokes = _strokes(_ridges(edges, smoothing=2.0, floor=_HED_THRESHOLD) > 0, shortest=5)
    return np.where(strokes, 0, 255).astype(np.uint8)


def _colour_edges(photo: np.ndarray) -> np.ndarray:
    """Edges that show at two scales, weakened amid texture and favoured where an aligned face has its features."""
    red, green, blue = np.moveaxis(((np.arange(256, dtype=np.float32) / 255 + 0.02) ** 0.7)[photo], -1, 0)
    opponents = np.stack([(red + green + blue) / 3, 1.15 * (red - green), 1.37 * (green - blue)])

    def slope(scale: float) -> np.ndarray:
        down, across = np.gradient(ndimage.gaussian_filter(opponents, (0, scale, scale), truncate=3), axis=(1, 2))
        return np.sqrt((down**2 + across**2).sum(0))

    edges = (fine := slope(0.72)) * slope(2.4) ** 0.73
    edges /= (ndimage.gaussian_filter(edges, 4.4, truncate=3) + 0.5 * edges.mean() + 1e-9) ** 0.81
    edges[fine < _FAINTEST_SLOPE] = 0  # The division would raise the bands of a smooth gradient to lines.
    along = np.linspace(0, 1, SIDE, dtype=np.float32)
    return edges * (1 + 0.5 * np.outer(np.exp(-15 * (along - 0.6) ** 2), np.exp(-25 * (along - 0.5) ** 2)))


def _ridges(edges: np.ndarray, smoothing: float, floor: float) -> np.ndarray:
    """Non-maximum suppression: keeps what is above `floor` and highest across the direction of strongest curvature."""
    down, across = np.gradient(ndimage.gaussian_filter(edges, smoothing))
    down_down, mixed = np.gradient(down)
    y, x = np.nonzero(edges > floor)
    vertical, horizontal = down_down[y, x], np.gradient(across, axis=1)[y, x]
    convex = np.where(vertical + horizontal > 0, 1, -1)  # On a ridge's flank the curvature has the other sign.
    angle = np.arctan2(2 * convex * mixed[y, x], convex * (horizontal - vertical)) / 2
    step = np.stack([np.sin(angle), np.cos(angle)])
    beside = [
        ndimage.map_coordinates(edges, np.stack([y, x]) + side, order=1, mode="nearest") for side in (step, -step)
    ]
    ridges = np.zeros_like(edges)
    ridges[y, x] = edges[y, x] * (1.01 * edges[y, x] >= np.maximum(*beside))
    return ridges


def _strokes(ink: np.ndarray, shortest: int) -> np.ndarray:
    """Thins the ink and numbers its pieces from 1. Short pieces are dropped."""
    pieces, _ = ndimage.label(morphology.skeletonize(ink), np.ones((3, 3)))
    return np.where(np.bincount(pieces.ravel())[pieces] >= shortest, pieces, 0)
