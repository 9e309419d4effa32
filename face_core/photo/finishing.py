"""Gives an edited photo what its original had: other people's faces, its one tone, and its transparency."""

import cv2
import numpy as np

from face_core.io import masks
from face_core.photo import matting, monochrome, regions
from face_core.photo.crops import Photo
from face_core.photo.face import Face

_FACE, _FEATHER = regions.ids("skin", "nose", "eyes", "brows", "mouth", "glasses", "ears"), 6
_CLEAR = 64  # A backdrop that is less opaque than this has been cut away.
_MOVED, _STRAYS = 1, 16  # Pixels of a canvas: the radius of a real change of outline, and how far that is felt.


def finished(face: Face, edited: np.ndarray) -> np.ndarray:
    """Takes an edit of the face's photo in RGB, and may change it. Gives RGBA if the photo has alpha."""
    for neighbour in face.neighbours:
        _restore(neighbour, face, edited)
    monochrome.keep_tone(face, edited)
    if face.alpha is None:
        return edited
    return _cut_out(face, face.alpha, edited) if face.alpha.min() < _CLEAR else np.dstack([edited, face.alpha])


def _restore(neighbour: Face, face: Face, edited: np.ndarray) -> None:
    """In place. To a renderer a neighbour is backdrop, which it may shade, or cover with hair."""
    box, original = neighbour.crop.box(edited.shape), face.photo.pixels
    if np.array_equal(edited[box], original[box]):
        return
    theirs = regions.faded(masks.plane(neighbour.mask, _FACE), _FEATHER)
    if spread := neighbour.crop.spread(theirs, edited.shape, cv2.INTER_LINEAR):
        box, share = spread
        share = share * (face.to_photo(masks.plane(face.mask, _FACE).view(np.uint8))[box] == 0)
        edited[box] = cv2.blendLinear(original[box], edited[box], share, 1 - share)


def _cut_out(face: Face, alpha: np.ndarray, edited: np.ndarray) -> np.ndarray:
    """Where the person's outline has moved over a clear backdrop, the opacity follows it."""
    result, new = np.dstack([edited, alpha]), face.after(edited)
    canvas = face.canvas_of(side := max(face.head_side, new.head_side))
    was_person, is_person = (own.mask_of(side) > 0 for own in (face, new))
    is_clear = Photo(alpha).cut(canvas, side) < _CLEAR
    is_cut_out = regions.nearest_labels(is_clear, ~regions.grown(was_person, _STRAYS / 2))
    is_open = regions.grown(regions.thick(was_person != is_person, _MOVED), _STRAYS) & is_cut_out
    if spread := canvas.spread(is_open.view(np.uint8), edited.shape, cv2.INTER_NEAREST):
        box, is_open = spread
        chosen = (is_open > 0) & (edited[box] != face.photo.pixels[box]).any(-1)
        opacity = matting.matte(new.photo, canvas, is_person)[box][chosen, None] / np.float32(255)
        colours = 255 - (255 - edited[box][chosen]) / opacity.clip(0.1)  # What was clear is white.
        result[box][chosen] = np.hstack([colours.clip(0), 255 * opacity]).round()
    return result
