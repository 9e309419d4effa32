"""One face of a photo: where it is, and its mask."""

import dataclasses
import functools
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image
from skimage import measure

from face_core.io import images, profiles
from face_core.photo.crops import Crop, Photo

SIDE = 512  # Of a face's mask, as in CelebAMask-HQ.
MARGIN = 80  # Hair goes on beyond CelebA-HQ's crop, so renderers work on a wider canvas.
CANVAS = SIDE + 2 * MARGIN
INSIDE = (slice(MARGIN, -MARGIN),) * 2
_FINEST = 1024


def _joined_to_crop(canvas: np.ndarray) -> np.ndarray:
    """A piece that lies wholly in the margin is a neighbour's or the backdrop's, and no edit should touch it."""
    pieces = measure.label(canvas)
    is_joined = np.bincount(pieces[INSIDE].ravel(), minlength=pieces.max() + 1) > 0
    return canvas * is_joined[pieces]


@dataclasses.dataclass(frozen=True, eq=False)
class Face:
    """`parse(photo, crop, side)` gives a crop's mask. `alpha` is the photo's transparency, if it has any."""

    name: str
    photo: Photo
    crop: Crop
    known_mask: np.ndarray | None
    parse: Callable[[Photo, Crop, int], np.ndarray]
    alpha: np.ndarray | None = None
    profile: bytes | None = None  # The ICC profile of the photo's pixels.

    @functools.cached_property
    def mask(self) -> np.ndarray:
        """Aligned, as FrankenMask needs it."""
        return self.parse(self.photo, self.crop, SIDE) if self.known_mask is None else self.known_mask

    def aligned(self, side: int = SIDE) -> np.ndarray:
        """The photo, cropped as CelebA-HQ is."""
        return self.photo.cut(self.crop, side)

    def aligned_alpha(self, side: int = SIDE) -> np.ndarray | None:
        return None if self.alpha is None else Photo(self.alpha).cut(self.crop, side)

    def in_profile(self, profile: bytes | None) -> "Face":
        """The same face, whose crops have the same colours under another ICC profile."""
        if profile == self.profile:
            return self
        photo = self.photo.recoloured(
            lambda cut: np.array(profiles.converted(Image.fromarray(cut), self.profile, profile))
        )
        return Face(self.name, photo, self.crop, self.mask, lambda *_: self.canvas_mask, self.alpha, profile)

    def reduced(self) -> "Face":
        """The same face in a photo of its canvas alone, which is quick to edit and small to keep."""
        labels, crop = self.canvas_mask, Crop.middle(CANVAS, CANVAS).widened(SIDE / CANVAS)
        return Face(
            self.name,
            Photo(self.photo.cut(self.canvas, CANVAS)),
            crop,
            self.mask,
            lambda *_: labels,
            None,
            self.profile,
        )

    @property
    def is_whole_photo(self) -> bool:
        return self.crop == Crop.middle(*self.photo.pixels.shape[:2])

    @property
    def canvas(self) -> Crop:
        return self.crop.widened(CANVAS / SIDE)

    @property
    def padded_mask(self) -> np.ndarray:
        """A stand-in for `canvas_mask` that needs no parse."""
        return np.pad(self.mask, MARGIN, "edge")

    @functools.cached_property
    def canvas_mask(self) -> np.ndarray:
        if self.is_whole_photo:
            return np.pad(self.mask, MARGIN, "symmetric")
        labels = self.parse(self.photo, self.canvas, CANVAS).copy()
        labels[INSIDE] = self.mask
        return _joined_to_crop(labels)

    def photo_mask(self) -> np.ndarray:
        """The mask in the photo's own frame and size. Beyond the canvas it is background."""
        shape = self.photo.pixels.shape[:2]
        if self.is_whole_photo and shape[0] == shape[1] <= _FINEST:
            return self.parse(self.photo, self.crop, shape[0])
        if self.is_whole_photo:
            return self.to_photo(self.mask)
        return self.to_photo(self.canvas_mask)

    def as_aligned(self, labels: np.ndarray) -> np.ndarray:
        """Takes an edit of `mask` or of `photo_mask()`, whichever it is nearer to, and gives it as one of `mask`."""
        aligned = images.resize_labels(labels, SIDE, SIDE)
        if labels.shape != self.photo.pixels.shape[:2] or self.is_whole_photo:
            return aligned
        flags, is_edited = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, (labels != self.photo_mask()).view(np.uint8)
        cut, is_edited = (
            cv2.warpAffine(x, self.crop.matrix(SIDE), (SIDE, SIDE), flags=flags) for x in (labels, is_edited)
        )
        return min(aligned, np.where(is_edited, cut, self.mask), key=lambda mask: np.count_nonzero(mask != self.mask))

    def to_photo(self, labels: np.ndarray) -> np.ndarray:
        """Carries a mask of the crop or of the canvas into the photo's frame."""
        result = np.zeros(self.photo.pixels.shape[:2], np.uint8)
        crop = self.canvas if len(labels) == CANVAS else self.crop
        if spread := crop.spread(labels, result.shape, cv2.INTER_NEAREST):
            result[spread[0]] = spread[1]
        return result
