"""Square crops of a photo at any angle, and the way back. A point is x + iy, with a pixel's centre at a half."""

import cmath
import copy
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import cv2
import numpy as np

Box = tuple[slice, slice]
_OUTSIDE_BLUR, _OUTSIDE_RAMP = 0.02, 0.03  # Shares of a crop's side.
_SQUARE, _NEAR = 0.01, 0.25  # Shares of a photo's width, and of half a crop's.


class Crop(NamedTuple):
    centre: complex
    axis: complex  # From the centre to the middle of the crop's right edge.

    @classmethod
    def middle(cls, height: int, width: int) -> Self:
        return cls(complex(width, height) / 2, min(height, width) / 2)

    @classmethod
    def of(cls, x: float, y: float, side: float, degrees: float = 0) -> Self:
        """A square around a centre, turned clockwise."""
        return cls(complex(x, y), cmath.rect(side / 2, math.radians(degrees)))

    @property
    def placement(self) -> tuple[float, float, float, float]:
        """What `of` takes."""
        return self.centre.real, self.centre.imag, self.side, math.degrees(cmath.phase(self.axis))

    @property
    def side(self) -> float:
        return 2 * abs(self.axis)

    def within(self, inner: "Crop") -> "Crop":
        """Takes a crop whose coordinates run from -1 to 1 across this one."""
        return Crop(self.centre + self.axis * inner.centre, self.axis * inner.axis)

    def is_near(self, other: "Crop") -> bool:
        """Whether the two differ no more than CelebA-HQ's crops of one face would."""
        return abs(self.centre - other.centre) + abs(self.axis - other.axis) < _NEAR * abs(other.axis)

    def widened(self, factor: float) -> "Crop":
        return Crop(self.centre, self.axis * factor)

    def box(self, shape: tuple[int, ...]) -> Box:
        """The rows and columns of a photo of this shape that hold the crop."""
        reach = abs(self.axis.real) + abs(self.axis.imag)
        rows, columns = (
            slice(max(0, math.floor(middle - reach)), min(length, math.ceil(middle + reach)))
            for middle, length in zip((self.centre.imag, self.centre.real), shape, strict=False)
        )
        return rows, columns

    def matrix(self, side: int) -> np.ndarray:
        """The affine map from (column, row) of the crop at this side to the photo's."""
        step = 2 * self.axis / side
        first = self.centre + (step / 2 - self.axis) * (1 + 1j) - (0.5 + 0.5j)
        return np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])

    def cut_labels(self, labels: np.ndarray, side: int) -> np.ndarray:
        """The crop of a mask over the whole photo. Outside that, it is background."""
        return cv2.warpAffine(labels, self.matrix(side), (side, side), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)

    def spread(self, layer: np.ndarray, shape: tuple[int, ...], interpolation: int) -> tuple[Box, np.ndarray] | None:
        """Carries a picture of the crop into the photo's frame, over the box that holds all that is not zero."""
        used = layer != 0
        left, top, width, height = cv2.boundingRect(
            (used if used.ndim == 2 else used[..., 3] if used.shape[2] == 4 else used.any(2)).astype(np.uint8)
        )
        matrix = self.matrix(len(layer))
        corners = matrix @ np.array([(x, y, 1) for x in (left - 1, left + width) for y in (top - 1, top + height)]).T
        start, stop = np.floor(corners.min(1)).clip(0).astype(int), np.ceil(corners.max(1) + 1).astype(int)
        stop = np.minimum(stop, shape[1::-1])
        if not width or (stop <= start).any():
            return None
        matrix[:, 2] -= start
        carried = cv2.warpAffine(layer, matrix, (stop - start).tolist(), flags=interpolation)
        return (slice(start[1], stop[1]), slice(start[0], stop[0])), carried


def _beyond(shape: tuple[int, ...], crop: Crop, side: int) -> np.ndarray:
    """How far each of a crop's pixels lies outside a photo. Inside, it is negative."""
    places = np.arange(side, dtype=np.float32)
    x, y = (across * places + down * places[:, None] + first for across, down, first in crop.matrix(side).tolist())
    return np.maximum(np.maximum(-x - 1, -y - 1), np.maximum(x - shape[1], y - shape[0]))


class Photo:
    """RGB pixels, with halved copies made as crops need them."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self._copies = pixels, {0: pixels}
        self._recolour: Callable[[np.ndarray], np.ndarray] = np.asarray

    def recoloured(self, recolour: Callable[[np.ndarray], np.ndarray]) -> "Photo":
        """Only its crops are recoloured, which spares the rest of a large photo."""
        photo = copy.copy(self)
        photo._recolour = recolour
        return photo

    def at_least(self, scale: float) -> tuple[np.ndarray, int]:
        """The smallest copy that is reduced by no more than `scale`, and its reduction."""
        times = int(math.log2(max(1, min(scale + 1e-6, *self.pixels.shape[:2]))))
        for level in range(len(self._copies), times + 1):
            larger = self._copies[level - 1]
            self._copies[level] = cv2.resize(larger, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return self._copies[times], 2**times

    def is_aligned_to(self, crop: Crop) -> bool:
        """Whether the photo is square, and so near to a face's crop that it was cut as that."""
        height, width = self.pixels.shape[:2]
        return abs(height - width) <= _SQUARE * width and crop.is_near(Crop.middle(height, width))

    def covers(self, crop: Crop, side: int) -> np.ndarray:
        return _beyond(self.pixels.shape, crop, side) < 0

    def cut(self, crop: Crop, side: int) -> np.ndarray:
        """What lies outside the photo is reflected and blurred, as in CelebA-HQ."""
        pixels, reduction = self.at_least(crop.side / side)
        crop = Crop(crop.centre / reduction, crop.axis / reduction)
        fine = side if crop.side < 1.2 * side else 2 * side  # Sampled finely and averaged, against aliasing.
        flags = (cv2.INTER_CUBIC if fine == side else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(pixels, crop.matrix(fine), (fine, fine), flags=flags, borderMode=cv2.BORDER_REFLECT)
        cut = self._recolour(cv2.resize(cut, (side, side), interpolation=cv2.INTER_AREA))

        coarse = 64
        beyond = _beyond(pixels.shape, crop, coarse) / (_OUTSIDE_RAMP * crop.side)
        if beyond.max() <= 0:
            return cut
        small = cv2.resize(cut, (coarse, coarse), interpolation=cv2.INTER_AREA)
        blurred = cv2.resize(cv2.GaussianBlur(small, (0, 0), _OUTSIDE_BLUR * coarse), (side, side))
        share = cv2.resize(beyond, (side, side)).clip(0, 1)
        return cv2.blendLinear(blurred, cut, share, 1 - share)


def warped(pixels: np.ndarray, crop: Crop, flow: np.ndarray, side: int) -> np.ndarray:
    """Moves a photo's pixels where they lie, so that each is resampled once and most not at all.

    `flow` covers the crop. It has (columns, rows) from each new pixel to its old place, in pixels of a crop of `side`.
    """
    result, turned = pixels.copy(), flow @ crop.matrix(side)[:, :2].T.astype(np.float32)
    if spread := crop.spread(turned, pixels.shape, cv2.INTER_LINEAR):
        (rows, columns), places = spread
        places[..., 0] += np.arange(columns.start, columns.stop, dtype=np.float32)
        places[..., 1] += np.arange(rows.start, rows.stop, dtype=np.float32)[:, None]
        result[rows, columns] = cv2.remap(pixels, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return result


def paste(pixels: np.ndarray, crop: Crop, colours: np.ndarray, alpha: np.ndarray) -> None:
    """Blends a picture of a crop into the photo, in place. Colours run to 255, and `alpha` to 1."""
    layer: np.ndarray = np.dstack([colours.clip(0, 255) + 0.5, 255 * alpha + 0.5]).astype(np.uint8)
    if (side := round(crop.side)) < 0.8 * len(layer):  # Warping alone would alias.
        layer = cv2.resize(layer, (max(1, side),) * 2, interpolation=cv2.INTER_AREA)
    if spread := crop.spread(layer, pixels.shape, cv2.INTER_LINEAR):
        box, carried = spread
        share = cv2.extractChannel(carried, 3).astype(np.float32) / 255
        pixels[box] = cv2.blendLinear(cv2.cvtColor(carried, cv2.COLOR_RGBA2RGB), pixels[box], share, 1 - share)
