"""Reads eyes and mouth from the parser's output, and frames a face from them as CelebA-HQ does."""

import numpy as np
from jaxtyping import Float

from face_core.parts import FACE
from fm_jax.parser.crops import Crop

Chances = Float[np.ndarray, "side side classes"]
# The least share of a crop that a part covers, where the parser is sure of it, to count as seen.
_SURE = 0.7
_LEAST = {
    "nose": 0.003,
    "lips": 0.001,
    "skin": 0.06,
    "l_eye": 0.0001,
    "r_eye": 0.0001,
    "glasses": 0.004,
    "brows": 0.001,
}
_EYE_DISTANCE = 0.95  # In lengths from the eyes to the mouth, for a face whose eyes are hidden.
_NOSE_HEIGHT = 0.56  # How far up from the mouth to the eyes the nose's centre lies.


def celeba_crop(eyes: complex, across: complex, mouth: complex) -> Crop:
    """`eyes` is their midpoint, and `across` runs from one to the other, to the picture's right."""
    down = mouth - eyes
    axis = across - 1j * down
    return Crop(eyes + 0.1 * down, axis / abs(axis) * max(2 * abs(across), 1.8 * abs(down)))


def framing(chances: Chances) -> Crop | None:
    """Where the face's own crop lies in this one, whose coordinates run from -1 to 1. None if there is no face."""
    places = (np.arange(len(chances)) + 0.5) * 2 / len(chances) - 1

    def plane(part: str) -> np.ndarray:
        return chances[..., list(FACE.select(part))].sum(-1)

    def centre(part: str) -> complex:
        weights = plane(part) ** 3  # Faint guesses far away should not pull at it.
        return complex(weights.sum(0) @ places, weights.sum(1) @ places) / float(weights.sum())

    seen = {part for part, least in _LEAST.items() if (plane(part) > _SURE).mean() >= least}
    if not seen > {"nose", "lips", "skin"}:
        return None
    mouth = centre("mouth")
    if seen >= {"l_eye", "r_eye"}:
        left, right = centre("r_eye"), centre("l_eye")
        eyes, across = (left + right) / 2, right - left
    else:
        nose = centre("nose")
        eyes = (
            centre("glasses") if "glasses" in seen else complex(nose.real, (mouth + (nose - mouth) / _NOSE_HEIGHT).imag)
        )
        across = _EYE_DISTANCE * (mouth - eyes).imag
    is_upright = across.real > 0 and (mouth - eyes).imag > 0
    return celeba_crop(eyes, across, mouth) if is_upright else None


def error(inner: Crop) -> float:
    """About how far a crop's corners are from those of the one that it lies in, in half-sides."""
    return abs(inner.centre) + abs(inner.axis - 1)
