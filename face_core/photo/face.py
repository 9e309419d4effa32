"""One face of a photo: where it is, and its mask."""

import dataclasses
import functools
import math
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image
from skimage import measure

from face_core.errors import PictureError
from face_core.io import images, profiles
from face_core.parts import FACE
from face_core.photo import matting
from face_core.photo.crops import Crop, Photo

SIDE = 512  # Of a face's mask, as in CelebAMask-HQ.
CANVASES = 672, 928, 1280  # Hair goes on beyond that crop, so renderers work on wider views, at the same scale.
CANVAS = CANVASES[0]
MARGIN = (CANVAS - SIDE) // 2
INSIDE = (slice(MARGIN, -MARGIN),) * 2
MAX_FRAME_PIXELS = 2**30  # Over all the frames of one result.
_FINEST = 1024
_HAIR, _WISP = FACE.names.index("hair"), 8  # Pixels of hair that a canvas may cut.


def inset(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """A copy of `outer`, with `inner` in its middle."""
    result, start = outer.copy(), (len(outer) - len(inner)) // 2
    result[start : start + len(inner), start : start + len(inner)] = inner
    return result


def _are_alike(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """In their proportions, but for rounding."""
    return math.isclose(shape[0] * other[1], shape[1] * other[0], rel_tol=0.01)


def _pieces_with(labels: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected pieces of each label above zero that hold any of the `seeds`."""
    pieces = measure.label(labels)
    return (np.bincount(pieces[seeds], minlength=pieces.max() + 1) > 0)[pieces] & (labels > 0)


def _joined_to_crop(canvas: np.ndarray) -> np.ndarray:
    """A piece that lies wholly in the margin is a neighbour's or the backdrop's, and no edit should touch it."""
    return canvas * _pieces_with(canvas, np.pad(np.ones((SIDE, SIDE), bool), (len(canvas) - SIDE) // 2))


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
    views: dict[int, np.ndarray] = dataclasses.field(default_factory=dict, repr=False)  # Canvases' labels, so far.
    find_others: Callable[[Photo, Crop], list[Crop]] | None = None
    find_hair: Callable[[Photo, Crop, int], np.ndarray] | None = None  # As `parse`: all that may be hair.
    _masks: dict[int, np.ndarray] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @functools.cached_property
    def mask(self) -> np.ndarray:
        """Aligned, as FrankenMask needs it."""
        return self.parse(self.photo, self.crop, SIDE) if self.known_mask is None else self.known_mask

    @functools.cached_property
    def neighbours(self) -> list["Face"]:
        crops = self.find_others(self.photo, self.crop) if self.find_others else []
        return [Face(self.name, self.photo, crop, None, self.parse) for crop in crops]

    def aligned(self, side: int = SIDE) -> np.ndarray:
        """The photo, cropped as CelebA-HQ is."""
        return self.photo.cut(self.crop, side)

    def aligned_alpha(self, side: int = SIDE) -> np.ndarray | None:
        return None if self.alpha is None else Photo(self.alpha).cut(self.crop, side)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an edited photo."""
        return *self.photo.pixels.shape[:2], 3 + (self.alpha is not None)

    def check_frames(self, count: int) -> None:
        if count * self.shape[0] * self.shape[1] > MAX_FRAME_PIXELS:
            raise PictureError(
                f"{count} frames of {self.name} are past the limit of {MAX_FRAME_PIXELS:,} pixels in all. "
                "Take fewer steps, or a smaller photo.",
                self.name,
            )

    def after(self, edited: np.ndarray) -> "Face":
        """The same crop of an edit of the photo, in RGB or RGBA. It is labelled afresh."""
        pixels, alpha = np.ascontiguousarray(edited[..., :3]), edited[..., 3] if edited.shape[2] == 4 else None
        return dataclasses.replace(self, photo=Photo(pixels), known_mask=None, alpha=alpha, views={})

    def in_profile(self, profile: bytes | None) -> "Face":
        """The same face, whose crops have the same colours under another ICC profile."""
        if profile == self.profile:
            return self
        photo = self.photo.recoloured(
            lambda cut: np.array(profiles.converted(Image.fromarray(cut), self.profile, profile))
        )
        return dataclasses.replace(
            self,
            photo=photo,
            known_mask=self.mask,
            parse=lambda _, *view: self.parse(self.photo, *view),
            profile=profile,
        )

    def with_mask(self, labels: np.ndarray) -> "Face":
        """The same face with true labels, of any size. They lie over the whole photo, or over the aligned crop."""
        (height, width), aligned = self.shape[:2], images.resize_labels(labels, SIDE, SIDE)
        told = dataclasses.replace(self, find_hair=None)
        faces = [dataclasses.replace(told, known_mask=aligned)] * _are_alike(labels.shape, (1, 1))
        if _are_alike(labels.shape, (height, width)) and not (faces and self.is_whole_photo):
            scale = labels.shape[1] / width
            crop = Crop(scale * self.crop.centre, scale * self.crop.axis)
            views = {side: crop.widened(side / SIDE).cut_labels(labels, side) for side in CANVASES}
            faces.append(dataclasses.replace(told, known_mask=views[CANVAS][INSIDE].copy(), views=views))
        if not faces:
            size = f"{labels.shape[1]} x {labels.shape[0]} px"
            raise PictureError(f"A mask of {size} fits neither {self.name} nor its square crop.", self.name)
        return faces[0] if len(faces) == 1 else min(faces, key=lambda face: np.count_nonzero(face.mask != self.mask))

    def reduced(self) -> "Face":
        """The same face in all of the photo that an edit can reach, at no more than its mask's resolution."""
        box = self.canvas_of(CANVASES[-1]).box(self.photo.pixels.shape)
        scale = min(1, SIDE / self.crop.side)
        size = [max(1, round(scale * (span.stop - span.start))) for span in box[::-1]]
        pixels = cv2.resize(self.photo.pixels[box], size, interpolation=cv2.INTER_AREA)
        alpha = None if self.alpha is None else cv2.resize(self.alpha[box], size, interpolation=cv2.INTER_AREA)
        crop = Crop(scale * (self.crop.centre - complex(box[1].start, box[0].start)), scale * self.crop.axis)
        crop = Crop.middle(*pixels.shape[:2]) if self.is_whole_photo else crop
        return dataclasses.replace(self, photo=Photo(pixels), crop=crop, known_mask=self.mask, alpha=alpha)

    @property
    def is_whole_photo(self) -> bool:
        return self.crop == Crop.middle(*self.photo.pixels.shape[:2])

    def canvas_of(self, side: int) -> Crop:
        """The view around the crop that is `side` wide, in pixels of the mask."""
        return self.crop.widened(side / SIDE)

    def mask_of(self, side: int) -> np.ndarray:
        """Labels one of the `CANVASES`. Each holds the labels of the one before, which is seen from nearer."""
        if self.is_whole_photo:
            return np.pad(self.mask, (side - SIDE) // 2, "symmetric")
        if side not in self._masks:
            inner = self.mask if side == CANVAS else self.mask_of(CANVASES[CANVASES.index(side) - 1])
            if side not in self.views:
                self.views[side] = self.parse(self.photo, self.canvas_of(side), side)
            self._masks[side] = _joined_to_crop(inset(inner, self.views[side]))
        return self._masks[side]

    @functools.cached_property
    def head_side(self) -> int:
        """The least of the `CANVASES` that holds all the hair that the photo shows."""

        def is_cut(side: int) -> bool:
            on_rim = inset(np.zeros((side - 2,) * 2, bool), self.mask_of(side) == _HAIR)
            return int((on_rim & self.photo.covers(self.canvas_of(side), side)).sum()) > _WISP

        return next((side for side in CANVASES[:-1] if self.is_whole_photo or not is_cut(side)), CANVASES[-1])

    @functools.cached_property
    def stray_hair(self) -> np.ndarray:
        """What else on the canvas may really be this person's hair. To leave hair behind is the worse mistake."""
        if self.find_hair is None:
            return np.zeros((CANVAS, CANVAS), bool)
        if self.is_whole_photo:
            stray = np.pad(self.find_hair(self.photo, self.crop, SIDE), MARGIN)
        else:
            stray = self.find_hair(self.photo, self.canvas, CANVAS)
        for neighbour in self.neighbours:
            stray &= self.canvas.cut_labels(neighbour.to_photo(neighbour.mask), CANVAS) == 0
        is_hair = self.canvas_mask == _HAIR
        is_body = _pieces_with((self.canvas_mask > 0) & ~is_hair, ~stray)  # A wisp may be labelled as an earring.
        return _pieces_with(stray | is_hair | is_body, is_hair | is_body) & ~is_hair & ~is_body

    @property
    def canvas(self) -> Crop:
        return self.canvas_of(CANVAS)

    @property
    def canvas_mask(self) -> np.ndarray:
        return self.mask_of(CANVAS)

    @property
    def padded_mask(self) -> np.ndarray:
        """A stand-in for `canvas_mask` that needs no parse."""
        return np.pad(self.mask, MARGIN, "edge")

    def photo_mask(self) -> np.ndarray:
        """The mask in the photo's own frame and size. Beyond the head's canvas it is background."""
        shape = self.photo.pixels.shape[:2]
        if self.is_whole_photo and shape[0] == shape[1] <= _FINEST and self.known_mask is None:
            return self.parse(self.photo, self.crop, shape[0])
        return self.to_photo(self.mask if self.is_whole_photo else self.mask_of(self.head_side))

    def matte(self) -> np.ndarray:
        """How much of each of the photo's pixels the hair covers, from 0 to 255, with single strands."""
        return matting.matte(self.photo, self.canvas_of(self.head_side), self.mask_of(self.head_side) == _HAIR)

    def as_aligned(self, labels: np.ndarray) -> np.ndarray:
        """Takes an edit of `mask` or of `photo_mask()`, whichever it is nearer to, and gives it as one of `mask`."""
        aligned = images.resize_labels(labels, SIDE, SIDE)
        if labels.shape != self.photo.pixels.shape[:2] or self.is_whole_photo:
            return aligned
        cut, is_edited = (self.crop.cut_labels(x, SIDE) for x in (labels, (labels != self.photo_mask()).view(np.uint8)))
        return min(aligned, np.where(is_edited, cut, self.mask), key=lambda mask: np.count_nonzero(mask != self.mask))

    def to_photo(self, labels: np.ndarray) -> np.ndarray:
        """Carries a mask of the crop or of a canvas into the photo's frame."""
        result = np.zeros(self.photo.pixels.shape[:2], np.uint8)
        crop = self.canvas_of(len(labels)) if len(labels) in CANVASES else self.crop
        if spread := crop.spread(labels, result.shape, cv2.INTER_NEAREST):
            is_stepped = crop.side > 2 * len(labels)  # A median is always one of the labels around it.
            result[spread[0]] = cv2.medianBlur(spread[1], 5) if is_stepped else spread[1]
        return result
