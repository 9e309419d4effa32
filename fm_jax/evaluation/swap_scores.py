"""What the swap benchmark measures on one result, and the simple methods that it compares with."""

from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from face_core.io.masks import plane
from face_core.parts import BARE_HEAD, FACE

SIDE = 256
_KEPT_BEYOND = 12  # Pixels.
_WINDOW, _CELL = 96, 4
_SKIN, _HAIR = *FACE.select("skin"), *FACE.select("hair")
_IS_FACE = np.isin(np.arange(len(FACE)), BARE_HEAD)


def pieces(part: str) -> list[tuple[int, ...]]:
    """Each eye and brow has its own centre. The mouth has one."""
    labels = FACE.select(part)
    return [labels] if part == "mouth" else [(label,) for label in labels]


def _centre(shape: np.ndarray) -> np.ndarray:
    return np.mean(np.divmod(np.flatnonzero(shape), SIDE), 1)


def _moved(values: np.ndarray, shift: np.ndarray) -> np.ndarray:
    top, left = SIDE - np.round(shift).astype(int)
    return np.pad(values, SIDE)[top : top + SIDE, left : left + SIDE]


def paste_at_centre(target: np.ndarray, part: str, donor: np.ndarray) -> np.ndarray:
    """Paints skin over an old feature, and pastes the donor's at its centre."""
    result = np.where(plane(target, FACE.select(part)), np.uint8(0 if part == "hair" else _SKIN), target)
    for labels in pieces(part):
        old, given = plane(target, labels), plane(donor, labels)
        moved = _moved(donor * given, _centre(old) - _centre(given)) if old.any() and given.any() else donor * given
        result = np.where(moved > 0, moved, result)
    return result


def shape(result: np.ndarray, donor: np.ndarray, labels: tuple[int, ...]) -> float:
    new, given = plane(result, labels), plane(donor, labels)
    if not new.any():
        return 0.0
    given = _moved(given, _centre(new) - _centre(given))
    return float((new & given).sum() / (new | given).sum())


def placement(result: np.ndarray, target: np.ndarray, labels: tuple[int, ...]) -> float:
    """A part that has vanished counts as lying just outside the area that may change."""
    new = plane(result, labels)
    return float(np.linalg.norm(_centre(new) - _centre(plane(target, labels)))) if new.any() else _KEPT_BEYOND


def holes(result: np.ndarray, target: np.ndarray) -> float:
    face = _IS_FACE.take(target)
    return float((face & (result == 0)).sum() / face.sum())


def kept(result: np.ndarray, target: np.ndarray, part: str) -> float:
    edited = plane(result, FACE.select(part)) | plane(target, FACE.select(part))
    changed = (result != target) & ~edited
    if not changed.any():
        return 1.0
    far = ndimage.distance_transform_edt(~edited) > _KEPT_BEYOND
    return float((~changed & far).sum() / max(1, far.sum()))  # A part that is drawn everywhere has kept nothing.


def hair_gaps(result: np.ndarray) -> float:
    """Background that has the face on one side and hair on the other, in its row or column, as a share of the face."""
    gaps = np.zeros(result.shape, bool)
    for lines, marks in (result, gaps), (result.T, gaps.T):
        before, after = (
            np.take_along_axis(way, np.maximum.accumulate(np.where(way > 0, np.arange(SIDE), 0), 1), 1)
            for way in (lines, lines[:, ::-1])
        )
        after = after[:, ::-1]
        marks |= (before == _HAIR) & _IS_FACE.take(after) | (after == _HAIR) & _IS_FACE.take(before)
    return float(gaps.sum() / max(1, _IS_FACE.take(result).sum()))


def covered_eyes(result: np.ndarray, target: np.ndarray) -> float:
    eyes = plane(target, FACE.select("eyes"))
    return float((result[eyes] == _HAIR).mean())


def centred(mask: np.ndarray, part: str) -> np.ndarray:
    """A part's shape without its place, as a short vector."""
    region, start = plane(mask, FACE.select(part)), (SIDE - _WINDOW) // 2
    region = _moved(region, SIDE / 2 - _centre(region)) if region.any() else region
    window = region[start : start + _WINDOW, start : start + _WINDOW]
    return window.reshape(-1, _CELL, _WINDOW // _CELL, _CELL).mean((1, 3)).ravel()


class Probe(NamedTuple):
    """Reads yaw from a centred shape, by ridge regression."""

    weights: np.ndarray
    bias: float

    @classmethod
    def fit(cls, shapes: np.ndarray, yaws: np.ndarray, ridge: float = 10.0) -> Self:
        spread = shapes - shapes.mean(0)
        weights = np.linalg.solve(spread.T @ spread + ridge * np.eye(shapes.shape[1]), spread.T @ yaws)
        return cls(weights, yaws.mean() - shapes.mean(0) @ weights)

    def __call__(self, shape: np.ndarray) -> float:
        return float(shape @ self.weights + self.bias)
