"""Carries the change between two generated faces over to a real photo: a flow, a change of tone, and a residual."""

import cv2
import numpy as np
from jaxtyping import Float

from face_core.io import masks
from face_core.photo import crops, regions
from face_core.photo.crops import Crop, Photo
from face_core.photo.face import SIDE, Face
from face_core.photo.regions import ids

Flow = Float[np.ndarray, "side side 2"]  # (columns, rows) from each new pixel to its place in the old picture.
_SIDE = 256  # Lengths are pixels of a crop of this side.
_LIKENESS_SIGMA, _MOTION_SIGMA, _TONE_SIGMA = 3, 4, 12
_FLOW_REACH, _RESIDUAL_REACH = 24, 5  # Over which each fades out: beyond the face, and within it.
_BLACK = 96  # Added before colours are divided, so that a gain neither deepens shadows nor burns highlights.
_REPLACED = 10, 40  # Levels of change over which the generator's pixels take the place of the photo's, as teeth must.
_FACE, _BARE = ids("skin", "nose", "eyes", "brows", "mouth", "glasses"), ids("skin", "nose", "ears", "neck")
_SHADES = {"skin": 140, "nose": 200, "eyes": 20, "brows": 60, "u_lip": 40, "l_lip": 70, "mouth": 0, "glasses": 140}


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma)


def _flow(new: np.ndarray, old: np.ndarray, sigma: float) -> Flow:
    """Between two grey pictures."""
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    return _blurred(matcher.calc(new, old, np.zeros((0,))), sigma)


def _moved(picture: np.ndarray, flow: Flow) -> np.ndarray:
    return crops.warped(picture, Crop.middle(_SIDE, _SIDE), flow, _SIDE)


def _diagram(mask: np.ndarray) -> np.ndarray:
    """Two people's features match better in this than in their pictures."""
    shades = sum(shade * masks.plane(mask, ids(part)) for part, shade in _SHADES.items())
    return _blurred(np.asarray(shades), 1.5).astype(np.uint8)


def _tone(new: np.ndarray, old: np.ndarray, region: np.ndarray) -> np.ndarray:
    """The smooth gain that takes the `old` colours of a region to the `new`."""
    weights = region[..., None] + np.float32(1e-3)
    return _blurred((new + _BLACK) * weights, _TONE_SIGMA) / _blurred((old + _BLACK) * weights, _TONE_SIGMA)


def carried(face: Face, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The face's whole photo in RGB, changed as `before`, the generator's likeness of its crop, is in `after`."""
    if np.array_equal(before, after):
        return face.photo.pixels.copy()
    mask = face.mask[:: SIDE // _SIDE, :: SIDE // _SIDE]
    drawn = face.parse(Photo(before), Crop.middle(*before.shape[:2]), _SIDE)
    likeness = _flow(_diagram(mask), _diagram(drawn), _LIKENESS_SIGMA)
    pair = (cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC) for picture in (before, after))
    before, after = (_moved(picture, likeness) for picture in pair)

    inside = regions.faded(np.pad(np.ones((_SIDE - 2 * _FLOW_REACH,) * 2, bool), _FLOW_REACH), _FLOW_REACH)
    motion = _flow(cv2.cvtColor(after, cv2.COLOR_RGB2GRAY), cv2.cvtColor(before, cv2.COLOR_RGB2GRAY), _MOTION_SIGMA)
    motion *= (regions.faded(masks.plane(mask, _FACE), _FLOW_REACH) * inside)[..., None]
    pixels = crops.warped(face.photo.pixels, face.crop, motion, _SIDE)

    def share(region: np.ndarray) -> np.ndarray:
        return _moved(1 - regions.faded(~region, _RESIDUAL_REACH), motion).clip(0, 1)[..., None]

    before, real = (_moved(picture, motion).astype(np.float32) for picture in (before, face.aligned(_SIDE)))
    after, is_skin = after.astype(np.float32), masks.plane(mask, ids("skin", "nose"))
    gain, lighting = _tone(after, before, is_skin), _tone(real, before, is_skin)
    residual, on_face = after + _BLACK - gain * (before + _BLACK), share(masks.plane(mask, _FACE - ids("eyes")))
    replaced = on_face * np.interp(_blurred(np.abs(residual).mean(-1), 1.5), _REPLACED, (0, 1))[..., None]
    gain = 1 + (gain - 1) * share(masks.plane(mask, _BARE | _FACE - ids("eyes"))) * inside[..., None]
    added = (1 - replaced) * on_face * lighting * residual + replaced * lighting * (after + _BLACK)
    _relight(pixels, face.crop, (1 - replaced) * gain - 1, added)
    return pixels


def _relight(pixels: np.ndarray, crop: Crop, growth: np.ndarray, added: np.ndarray) -> None:
    """In place. Both maps are of the crop, and both are zero where nothing changes."""
    layers = np.dstack([growth, added + _BLACK * growth]).astype(np.float32)
    if spread := crop.spread(layers, pixels.shape, cv2.INTER_LINEAR):
        box, layers = spread
        pixels[box] = cv2.add(pixels[box], pixels[box] * layers[..., :3] + layers[..., 3:], dtype=cv2.CV_8U)
