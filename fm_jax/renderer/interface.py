"""What a renderer is asked, and how its drawing goes back into the photo."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from fm_jax.parser.crops import Crop
from fm_jax.parser.face import Face


class Donor(NamedTuple):
    face: Face
    share: float = 1.0  # How far an interpolation has come.


class Edit(NamedTuple):
    """`mask` stands in for the target's aligned one. `donors` and `styles` are keyed by class id."""

    target: Face
    mask: np.ndarray
    donors: Mapping[int, Donor]
    styles: Mapping[int, Face]


class Renders(Protocol):
    def render(self, edit: Edit) -> np.ndarray:
        """Returns the target's whole photo, in RGB. Pixels away from the edit are its own."""


def paste(pixels: np.ndarray, crop: Crop, colours: np.ndarray, alpha: np.ndarray) -> None:
    """Blends a picture of a crop into the photo, in place. Colours run to 255, and `alpha` to 1."""
    layer: np.ndarray = np.dstack([colours.clip(0, 255) + 0.5, 255 * alpha + 0.5]).astype(np.uint8)
    if (side := round(crop.side)) < 0.8 * len(layer):  # Warping alone would alias.
        layer = cv2.resize(layer, (max(1, side),) * 2, interpolation=cv2.INTER_AREA)
    if spread := crop.spread(layer, pixels.shape, cv2.INTER_LINEAR):
        box, carried = spread
        share = cv2.extractChannel(carried, 3).astype(np.float32) / 255
        pixels[box] = cv2.blendLinear(cv2.cvtColor(carried, cv2.COLOR_RGBA2RGB), pixels[box], share, 1 - share)
