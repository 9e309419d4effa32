"""Carries a painting up to the photo's resolution, where the photo and the hint keep their own fine detail."""

import functools

import cv2
import jax
import numpy as np

from face_core.photo import regions
from face_core.photo.crops import Crop
from fm_jax.photo.painter import scenes
from fm_jax.photo.painter.model import Painting
from fm_jax.photo.painter.runner import Request
from fm_jax.photo.painter.wigs import HAIR

_TEXTURE_SIGMA, _MOST_TEXTURE = 4, 14  # Pixels and levels. Stronger detail would repeat letters and stray hairs.
_GRAIN_PATCH = 128  # Pixels to each side of the face's centre.
_MEDIAN_TO_DEVIATION = 1.48
_FINE_SIDE, _FINENESS, _FINE_CONTRAST = 1344, 5.0, 0.13  # Of strands that are too thin for the network to draw.
_OUTLINE = 3  # Pixels of hair through which the backdrop shows.
_LEAST_HAIR = 600  # Painted pixels, under which those are not worth their time.
_COMB = 1, 9  # A blur's width and height.
_strand_noise = jax.jit(scenes.strand_noise, static_argnums=1)


def resized(picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA if side < len(picture) else cv2.INTER_CUBIC)


def _blurred(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), _TEXTURE_SIGMA)


def _grain(pixels: np.ndarray, canvas: Crop) -> float:
    """The deviation of the photo's finest detail. A median passes over the edges."""
    patch = cv2.getRectSubPix(pixels, (2 * _GRAIN_PATCH,) * 2, (canvas.centre.real, canvas.centre.imag))
    grey = patch.mean(-1, dtype=np.float32)
    return _MEDIAN_TO_DEVIATION * float(np.median(np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 1.5))))


def _texture(request: Request, is_invented: np.ndarray) -> np.ndarray:
    """The backdrop's detail, reflected over the edge of a hole. The painter's smooth fill alone looks like a halo."""
    is_backdrop = request.regions.labels == 0
    if not (is_known := is_backdrop & ~regions.grown(is_invented, _TEXTURE_SIGMA)).any():
        return np.zeros(request.photo.shape, np.float32)
    weights = is_known[..., None].astype(np.float32)
    detail = weights * (request.photo - _blurred(request.photo * weights) / (_blurred(weights)[..., None] + 1e-6))
    x, y = (
        axis + 2 * _blurred(regions.nearest_labels(axis, is_known) - axis)
        for axis in np.indices(is_known.shape, np.float32)[::-1]
    )
    reflected = cv2.remap(detail, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return _MOST_TEXTURE * np.tanh(reflected / _MOST_TEXTURE) * is_backdrop[..., None]


@functools.cache
def _fine_strands(crop_share: float) -> np.ndarray:
    return _FINE_CONTRAST * np.asarray(_strand_noise(jax.random.key(1), _FINE_SIDE, crop_share, _FINENESS))


def paste(pixels: np.ndarray, canvas: Crop, request: Request, painting: Painting, hint: np.ndarray) -> None:
    """Changes `pixels` in place. `hint` is the request's, at the side that the photo can show."""
    picture, photo_gain, hint_gain = map(np.asarray, painting)
    lost, side = 1 - photo_gain, len(hint)
    is_reached, invented = (lost != 0).any(-1, keepdims=True), (lost - hint_gain).mean(-1).clip(0)
    texture = invented[..., None] * _texture(request, invented > 0.5)
    is_lent_or_outline = regions.grown((request.regions.placed > 0) | (request.regions.labels == 0), _OUTLINE)
    new_hair = invented * ((request.regions.labels == HAIR) & ~is_lent_or_outline & (side > len(picture)))
    if is_combed := new_hair.sum() > _LEAST_HAIR:  # Enlarged, the network's marks across the strands would show.
        picture = cv2.blendLinear(cv2.blur(picture, _COMB), picture, new_hair, 1 - new_hair)
    added = resized(is_reached * (127.5 * (picture + 1) - photo_gain * request.photo + texture), side)
    if side > len(picture):
        if is_combed:
            added *= 1 + (resized(new_hair, side) * resized(_fine_strands(request.crop_share), side))[..., None]
        detail = cv2.subtract(hint, resized(request.hint, side), dtype=cv2.CV_32F)
        cv2.accumulateProduct(resized(hint_gain, side), detail, added)
        invented = resized(invented, side) * (1 - len(picture) / side)
        noise = np.random.default_rng(0).standard_normal((side, side), np.float32)
        added += (_grain(pixels, canvas) * invented * noise)[..., None]
    # Both are resampled alike, or the edge of a hole would show as a line.
    if spread := canvas.spread(resized(lost, side), pixels.shape, cv2.INTER_CUBIC):
        box, lost = spread
        matrix = canvas.matrix(side) - [[0, 0, box[1].start], [0, 0, box[0].start]]
        added = cv2.warpAffine(added, matrix, lost.shape[1::-1], flags=cv2.INTER_CUBIC)
        added = cv2.subtract(added, cv2.multiply(pixels[box], lost, dtype=cv2.CV_32F))
        pixels[box] = cv2.add(pixels[box], added, dtype=cv2.CV_8U)
