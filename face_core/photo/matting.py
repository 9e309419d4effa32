"""A soft outline at a photo's own resolution, from a hard one on a canvas. Lengths are pixels of that canvas."""

import cv2
import numpy as np

from face_core.photo import regions
from face_core.photo.crops import Crop, Photo

_INSIDE, _OUTSIDE = 6, 12  # How far to each side of an outline colours may be mixed. Strands run outwards.
_FAINT = 40.0  # Levels between two surfaces' colours, under which the hard outline counts for more than the pixel.
_NOISE = 0.12  # Opacities this near to 0 or 1 are the surfaces' own texture.


def _weights(pixels: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Of red, green, blue and 1. They project a colour on the line from the sure colours outside to those inside."""
    colours, hard = pixels.astype(np.float32), cv2.GaussianBlur(region.astype(np.float32), (0, 0), 1.5)
    trust = regions.faded(region, _OUTSIDE / 2, _OUTSIDE / 2) * regions.faded(~region, _INSIDE / 2, _INSIDE / 2)
    behind = regions.inpainted(colours, ~regions.grown(region, _OUTSIDE / 2))
    line = regions.inpainted(colours, regions.shrunk(region, _INSIDE / 2)) - behind
    slope = line * (trust / (np.einsum("yxc,yxc->yx", line, line) + _FAINT**2))[..., None]
    return np.dstack([slope, hard - np.einsum("yxc,yxc->yx", slope, behind + hard[..., None] * line)])


def matte(photo: Photo, canvas: Crop, region: np.ndarray) -> np.ndarray:
    """How much of each of the photo's pixels a `region` of the canvas covers, from 0 to 255."""
    opacity, weights = np.zeros(photo.pixels.shape[:2], np.uint8), _weights(photo.cut(canvas, len(region)), region)
    if spread := canvas.spread(weights, opacity.shape, cv2.INTER_LINEAR):
        box, weights = spread
        terms = cv2.multiply(weights, cv2.cvtColor(photo.pixels[box], cv2.COLOR_RGB2RGBA), dtype=cv2.CV_32F)
        shares = cv2.transform(terms, np.array([[1, 1, 1, 1 / 255, -_NOISE]]) / (1 - 2 * _NOISE))
        opacity[box] = cv2.convertScaleAbs(shares.clip(0, 1), alpha=255)
    return opacity
