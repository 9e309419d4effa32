"""Reads a drawing in any pen, colour and frame as the kind of sketch that models are trained on."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import filters, morphology

from face_core.errors import PictureError
from face_core.io import images
from face_core.photo.crops import Crop, Photo
from face_core.sketches import INK, SIDE

FindFace = Callable[[Photo, Crop], Any]  # Gives a `Detection`, or None.
_WORKING_SIDE = 1024
_FAINTEST_INK = 16
_SHORTEST_STROKE = 4
_LEAST_INK = 12
_WIDEST_DOT = 6
# A drawing that spans less of its frame than this is enlarged, until it spans the second share.
_SMALL_SPAN, _USUAL_SPAN = 0.75, 0.97
_WIDEST_LINE = 1 / 16  # Of the drawing's side.
_CLEAR_GROUND = 0.2  # A line is on paper if the ground beside it has less than this share of its darkness.
_ON_PAPER = 0.75  # The share of lines on paper is over 0.8 in line drawings, and under 0.7 in studio portraits.
# In a shaded drawing, this part of the frame (down, across) still shows bold lines and mostly bare paper.
_FACE_BOX = (0.35, 0.75), (0.33, 0.67)
_BOLD_INK, _BARE_PAPER = 128, 224


def is_clean(picture: Image.Image) -> bool:
    """Whether a picture is already black on white at the sketch size, with nothing between."""
    if picture.size != (SIDE, SIDE) or picture.has_transparency_data:
        return False
    greys = np.asarray(images.to_rgb(picture))
    return bool(np.isin(greys, (0, 255)).all() and 0 < (greys < INK).mean() < 0.5)


def tidy(picture: Image.Image, name: str, reframe: bool = True, find_face: FindFace | None = None) -> np.ndarray:
    """Finds the ink, frames it, and thins it. Without `reframe`, the picture is stretched as its photo would be.

    `find_face` is a detector's `largest`. A face that it finds outside the ink's usual frame is framed as a photo's is.
    """
    page = _Page.of(_flatten(picture), name)
    if not (reframe and find_face and page.ink.any()):
        return _lines_of(page, name, reframe)
    face_crop, is_photo = _face_frame(page, find_face)
    return _lines_of(_cut(page.colours, face_crop, name) if face_crop else page, name, not face_crop, is_photo)


def tidy_within(picture: Image.Image, name: str, frame: Crop) -> np.ndarray:
    """Like `tidy`, for the head in a given `frame`."""
    return _lines_of(_cut(_flatten(picture), frame, name), name, reframe=False)


def head_frame(picture: Image.Image, name: str, find_face: FindFace) -> Crop:
    """The frame that `tidy` chooses, in the picture's pixels."""
    page = _Page.of(_flatten(picture), name)
    if not page.ink.any():
        return Crop.middle(picture.height, picture.width)
    crop, scale = _face_frame(page, find_face)[0] or page.usual_frame, picture.width / page.colours.width
    return Crop(scale * crop.centre, scale * crop.axis)


class _Page(NamedTuple):
    """A picture at the working size. It `is_plain` if its ink stands out from plain paper."""

    colours: Image.Image
    darkness: np.ndarray
    ink: np.ndarray
    is_plain: bool

    @classmethod
    def of(cls, colours: Image.Image, name: str) -> Self:
        colours = colours.reduce(-(-max(colours.size) // _WORKING_SIDE))
        if (darkness := _darkness(colours)).max() < _FAINTEST_INK:
            raise PictureError(f"{name} is blank. Draw a face on it.", name)
        threshold, is_plain = _threshold(darkness)
        return cls(colours, darkness, _without_specks(darkness > threshold), is_plain)

    @property
    def usual_frame(self) -> Crop:
        left, top, side, _ = _frame(self.ink)
        return Crop(complex(left + side / 2, top + side / 2), side / 2)


def _cut(colours: Image.Image, frame: Crop, name: str) -> _Page:
    cut = Photo(np.asarray(colours)).cut(frame, min(max(round(frame.side), SIDE), _WORKING_SIDE))
    return _Page.of(Image.fromarray(cut), name)


def _face_frame(page: _Page, find_face: FindFace) -> tuple[Crop | None, bool]:
    """The crop of a face that lies outside the usual frame, and whether the detector takes the face for a photo's."""
    pixels, usual = np.asarray(page.colours), page.usual_frame
    in_negative = _is_negative(page.colours) and find_face(Photo(255 - pixels), usual)
    face = in_negative if in_negative and in_negative.is_drawn else find_face(Photo(pixels), usual)
    return (None if face.crop.is_near(usual) else face.crop, not face.is_drawn) if face else (None, False)


def _lines_of(page: _Page, name: str, reframe: bool, is_photo: bool = False) -> np.ndarray:
    colours, darkness, ink, is_plain = page
    if (is_photo or not (is_plain and _is_line_drawing(darkness, ink))) and not _is_shaded_drawing(colours, darkness):
        message = f"{name} has no clear lines on plain paper: it is blank, or a photo."
        raise PictureError(message, name, "For a photo, add --photo or --trace.")
    if not ink.any():
        raise PictureError(f"{name} is blank but for specks. Draw a face on it.", name)
    left, top, width, height = _frame(ink) if reframe else (0, 0, *ink.shape[::-1])
    # Cropping fills what lies outside the picture with paper.
    framed = Image.fromarray(ink * np.uint8(255)).crop((left, top, left + width, top + height))
    coverage = np.asarray(framed.resize((SIDE, SIDE), Image.Resampling.BOX))
    lines = _thin(coverage >= 100 * min(1, SIDE / max(width, height)))
    if lines.sum() < _LEAST_INK:
        raise PictureError(f"{name} is nearly blank. Draw a face on it.", name)
    return np.where(lines, 0, 255).astype(np.uint8)


def _coarse(colours: Image.Image) -> np.ndarray:
    return np.asarray(colours.resize((64, 64), Image.Resampling.NEAREST))


def _is_negative(colours: Image.Image) -> bool:
    """Whether the ink is lighter than the paper. Ink is the minority, so it pulls the mean from the median."""
    pixels, sample = np.asarray(colours), _coarse(colours)
    paper = np.median(sample)
    return bool(sample.mean() > np.median(sample.mean(-1)) and pixels.max() - paper > paper - pixels.min())


def _darkness(colours: Image.Image) -> np.ndarray:
    """How far each pixel is from the paper, which may be any colour, or unevenly lit."""
    colours = ImageOps.invert(colours) if _is_negative(colours) else colours
    pixels, coarse = np.asarray(colours, np.int16), _coarse(colours)

    def under_paper(channel: int) -> np.ndarray:
        lightest = Image.fromarray(ndimage.percentile_filter(coarse[..., channel], 80, 13))
        return np.asarray(lightest.resize(pixels.shape[1::-1], Image.Resampling.BILINEAR)) - pixels[..., channel]

    is_grey = all(np.array_equal(pixels[..., 0], pixels[..., other]) for other in (1, 2))
    return functools.reduce(np.maximum, map(under_paper, range(1 if is_grey else 3))).clip(0)


def _flatten(picture: Image.Image) -> Image.Image:
    """On a transparent canvas, what is opaque is either the pen itself or a shape that holds the lines."""
    colours = images.to_rgb(picture)
    if not picture.has_transparency_data:
        return colours
    opacity = picture.convert("RGBA").getchannel("A")
    is_solid = np.asarray(opacity) >= INK
    solid = np.asarray(colours)[is_solid]
    solid = solid[:: 1 + len(solid) // SIDE**2]
    if is_solid.mean() < 0.15 or (is_solid.mean() < 0.5 and solid.std(0).max() < _FAINTEST_INK):
        return opacity.convert("RGB")
    paper = tuple(np.median(solid, 0).astype(int).tolist())
    return Image.composite(colours, Image.new("RGB", picture.size, paper), opacity)


def _threshold(darkness: np.ndarray) -> tuple[float, bool]:
    """Otsu's threshold, lowered so that faint strokes count beside bold ones, but kept above the paper's grain.

    Also returns whether the ink stands out from plain paper.
    """
    split = filters.threshold_otsu(darkness)
    paper, ink = darkness[darkness <= split], darkness[darkness > split]
    if not ink.size:
        return split, False
    is_plain = np.median(darkness) <= 0.09 * ink.mean() or ink.mean() - paper.mean() >= 7 * paper.std()
    lowered = min(0.35 * ink.mean(), (paper.mean() + ink.mean()) / 2)
    return max(lowered, min(split, paper.mean() + 4 * paper.std())), is_plain


def _lines(darkness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The contrast of thin marks, squared so that grain counts for little, and where they lie on paper."""
    width = round(_WIDEST_LINE * max(darkness.shape)) | 1
    ground = cv2.morphologyEx(darkness.astype(np.uint8), cv2.MORPH_OPEN, np.ones((width, width), np.uint8))
    contrast = (darkness - ground).astype(np.float32)
    return contrast**2, ground < _CLEAR_GROUND * contrast


def _is_line_drawing(darkness: np.ndarray, ink: np.ndarray) -> bool:
    """A plain backdrop passes for paper, but a photo's thin marks lie on skin and hair."""
    if not ink.any():
        return True
    left, top, side, _ = _frame(ink)
    weight, on_paper = _lines(darkness[max(0, top) : top + side, max(0, left) : left + side])
    return bool(weight[on_paper].sum() >= _ON_PAPER * weight.sum())


def _is_shaded_drawing(colours: Image.Image, darkness: np.ndarray) -> bool:
    def face(pixels: np.ndarray) -> tuple[slice, ...]:
        spans = zip(_FACE_BOX, pixels.shape, strict=False)
        return tuple(slice(int(start * size), int(end * size) + 1) for (start, end), size in spans)

    pixels = np.asarray(colours.resize((SIDE, SIDE), Image.Resampling.NEAREST))
    if np.median(pixels[face(pixels)].min(-1)) < _BARE_PAPER:
        return False
    weight, on_paper = (values[face(darkness)] for values in _lines(darkness))
    return bool(weight.max() > _BOLD_INK**2 and weight[on_paper].sum() >= _ON_PAPER * weight.sum())


def _without_specks(ink: np.ndarray) -> np.ndarray:
    pieces, _ = ndimage.label(ink, np.ones((3, 3)))
    return ink & (np.bincount(pieces.ravel())[pieces] >= _SHORTEST_STROKE * max(1, min(ink.shape) // SIDE))


def _frame(ink: np.ndarray) -> tuple[int, int, int, int]:
    """The square to read, as left, top, width and height: the canvas's middle if the drawing fills that."""
    canvas = np.array(ink.shape[::-1])
    first, last = np.array([np.flatnonzero(ink.any(axis))[[0, -1]] for axis in (0, 1)]).T
    span = (last - first + 1).max()
    is_small = span < _SMALL_SPAN * canvas.min()
    side = round(span / _USUAL_SPAN) if is_small else max(span, canvas.min())
    corner = (canvas - side) // 2
    is_cut = (corner > first) | (corner + side <= last)
    left, top = np.where(is_small | is_cut, (first + last + 1 - side) // 2, corner)
    return int(left), int(top), int(side), int(side)


def _thin(ink: np.ndarray) -> np.ndarray:
    """A stroke becomes its middle line, and a filled area, far wider than the pen, its outline."""
    depth = cv2.distanceTransform(ink.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    lines = morphology.skeletonize(ink)
    pen = np.median(depth[lines]) if lines.any() else 0
    inside = ndimage.binary_propagation(depth > max(3 * pen, _WIDEST_DOT), mask=depth > 2 * pen)
    return morphology.skeletonize(ink & ~inside) if inside.any() else lines
