"""Turns a photo into a sketch, from HED's edge map or from one that needs no weights."""

import cv2
import numpy as np
from PIL import Image
from skimage import morphology

from face_core.sketches import SIDE

_HED_THRESHOLD = 25 / 255
_RIDGE_SHARE = 0.059
_FAINTEST_SLOPE = 0.004
_LIGHTNESS = (np.arange(256, dtype=np.float32) / 255 + 0.02) ** 0.7
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1.15, -1.15, 0], [0, 1.37, -1.37]])  # Of red, green and blue.
_ACROSS = np.array([[-0.5, 0, 0.5]], np.float32)
_DOWN = _ACROSS.T
_ALONG = np.linspace(0, 1, SIDE, dtype=np.float32)
_FAVOUR = 1 + 0.5 * np.outer(np.exp(-15 * (_ALONG - 0.6) ** 2), np.exp(-25 * (_ALONG - 0.5) ** 2))
# A stroke's grey says how much of the ink is in bolder strokes, so that training can leave detail out.
_INK_IN_BOLDER_STROKES, _GREYS = (0.45, 0.65, 0.85), np.array([0, 32, 64, 96], np.uint8)


def fit(photo: Image.Image) -> np.ndarray:
    return np.asarray(photo.resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def trace(photo: Image.Image) -> np.ndarray:
    """The weight-free sketch of an RGB photo. Its constants were fitted to HED sketches of ten training faces."""
    edges = _colour_edges(fit(photo))
    ridges = _ridges(edges, smoothing=1.0, floor=_quantile(edges[::2, ::2], 0.5))
    strokes = _strokes(ridges > _quantile(ridges, 1 - _RIDGE_SHARE), shortest=7)
    ink = np.flatnonzero(strokes > 0)
    lengths, boldness = (np.bincount(strokes.take(ink), weights, 1) for weights in (None, edges.take(ink)))
    order = 1 + np.argsort(-boldness[1:], kind="stable")
    greys = np.full(len(lengths), 255, np.uint8)
    greys[order] = _GREYS[
        np.digitize((lengths[order].cumsum() - lengths[order]) / lengths[order].sum(), _INK_IN_BOLDER_STROKES)
    ]
    sketch = np.full(strokes.shape, 255, np.uint8)
    sketch.put(ink, greys[strokes.take(ink)])
    return sketch


def simplify(edges: np.ndarray) -> np.ndarray:
    """pix2pix's treatment of HED's edge probabilities: ridges, a threshold, thinning, and no pieces under 5 px."""
    strokes = _strokes(_ridges(edges.astype(np.float32), smoothing=2.0, floor=_HED_THRESHOLD) > 0, shortest=5)
    return np.where(strokes, 0, 255).astype(np.uint8)


def _blurred(plane: np.ndarray, spread: float, reach: float = 3) -> np.ndarray:
    """A Gaussian that ends at `reach` spreads."""
    return cv2.GaussianBlur(plane, (2 * int(reach * spread + 0.5) + 1,) * 2, spread, borderType=cv2.BORDER_REFLECT)


def _quantile(plane: np.ndarray, share: float) -> float:
    """NumPy sorts floats several times as fast as `np.quantile` selects one."""
    return np.sort(plane, None)[int(share * plane.size)]


def _power(plane: np.ndarray, exponent: float) -> np.ndarray:
    """Several times as fast as `**`."""
    return cv2.exp(exponent * cv2.log(plane + 1e-12))


def _derivative(plane: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return cv2.filter2D(plane, -1, direction, borderType=cv2.BORDER_REPLICATE)


def _colour_edges(photo: np.ndarray) -> np.ndarray:
    """Edges that show at two scales, weakened amid texture and favoured where an aligned face has its features."""
    opponents = cv2.transform(cv2.LUT(photo, _LIGHTNESS), _OPPONENTS)

    def slope(scale: float) -> np.ndarray:
        smooth = _blurred(opponents, scale)
        across, down = _derivative(smooth, _ACROSS), _derivative(smooth, _DOWN)
        return np.sqrt(cv2.transform(cv2.accumulateSquare(across, cv2.multiply(down, down)), np.ones((1, 3))))

    edges = (fine := slope(0.72)) * _power(slope(2.4), 0.73)
    edges /= _power(_blurred(edges, 4.4) + 0.5 * edges.mean() + 1e-9, 0.81)
    # The division would raise the bands of a smooth gradient to lines.
    return edges * (fine >= _FAINTEST_SLOPE) * _FAVOUR


def _ridges(edges: np.ndarray, smoothing: float, floor: float) -> np.ndarray:
    """Non-maximum suppression: keeps what is above `floor` and highest across the direction of strongest curvature."""
    smooth = _blurred(edges, smoothing, reach=4)
    down = _derivative(smooth, _DOWN)
    down_down, mixed = _derivative(down, _DOWN), _derivative(down, _ACROSS)
    across_across = _derivative(_derivative(smooth, _ACROSS), _ACROSS)
    convex = np.copysign(1, down_down + across_across)  # On a ridge's flank the curvature has the other sign.
    angle = cv2.phase(convex * (across_across - down_down), 2 * convex * mixed) / 2
    right, below = cv2.polarToCart(np.ones_like(angle), angle)
    x, y = np.arange(edges.shape[1], dtype=np.float32), np.arange(len(edges), dtype=np.float32)[:, None]
    beside = [
        cv2.remap(edges, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for at in ((x + right, y + below), (x - right, y - below))
    ]
    return edges * ((edges > floor) & (1.01 * edges >= np.maximum(*beside)))


def _strokes(ink: np.ndarray, shortest: int) -> np.ndarray:
    """Thins the ink and numbers its pieces from 1. Short pieces are dropped."""
    lines = morphology.skeletonize(ink)
    count, pieces = cv2.connectedComponents(lines.astype(np.uint8))
    return (np.arange(count) * (np.bincount(pieces[lines], minlength=count) >= shortest)).take(pieces)
