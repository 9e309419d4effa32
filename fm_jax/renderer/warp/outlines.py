"""Pairs points on the outlines of two masks. A point is (column, row)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage, spatial

from face_core.parts import FACE_NAMES
from fm_jax.parser.face import CANVAS, MARGIN
from fm_jax.renderer import regions
from fm_jax.renderer.regions import ids

MOUTH, INNER_MOUTH = ids("mouth"), FACE_NAMES.index("mouth")
FEATURES = ids("nose", "eyes", "brows", "mouth")
COVERS = ids("hair", "hat", "glasses")
FACE = FEATURES | ids("skin")
# Each feature's classes, in the order in which a scan across it meets them, and whether it is scanned by rows.
_SCANNED = [
    ([FACE_NAMES.index(name) for name in names], names == ["nose"])
    for names in (["nose"], ["l_eye"], ["r_eye"], ["l_brow"], ["r_brow"], ["u_lip", "mouth", "l_lip"])
]
_TRACED = FACE, ids("l_ear"), ids("r_ear"), ids("neck"), ids("hair"), ids("hat"), ids("glasses")
_LEAST_AREA = 30
_SCAN_SPACING, _TRACE_SPACING = 7, 14
_INSET = 0.15  # Of a lip's thickness. Shut lips share an edge, whose two sides part when they open.
_FACING = 20  # How many pixels of distance a difference of 1 between two outlines' normals counts for.
_FARTHEST = 60
_SMOOTHING = 0.09  # Of a feature's length.


class Pairs(NamedTuple):
    """Where points of one shape are in the new mask and in the old. `area` is where the shape's pixels may move."""

    new: np.ndarray
    old: np.ndarray
    area: np.ndarray
    slack: float  # How far, in pixels, a pair may be missed.


def _scan(planes: Sequence[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """The upper and lower edges of stacked layers, at shares of their common width."""
    whole = np.any(planes, 0)
    columns = np.flatnonzero(whole.any(0))
    thickness = np.array([plane.sum(0)[columns] for plane in planes], float)
    middle = np.arange(len(whole)) @ whole[:, columns] / thickness.sum(0)
    ends = middle - thickness.sum(0) / 2 + np.vstack([0 * middle, thickness.cumsum(0)])
    if len(planes) > 1:
        ends[1:3] += _INSET * np.stack([-thickness[0], thickness[2]])
    ends = ndimage.gaussian_filter1d(ends, 1.5, mode="nearest")
    across = columns[0] + shares * (columns[-1] - columns[0])
    return np.stack([np.stack([across, np.interp(across, columns, edge)], -1) for edge in ends])


def _main_piece(plane: np.ndarray) -> np.ndarray:
    """Without the parser's stray specks."""
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(plane.view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    return np.append(False, areas > areas.max() / 4)[np.asarray(pieces, int)]


def _features(new: np.ndarray, old: np.ndarray) -> Iterator[Pairs]:
    """Corners meet corners, and the edges between them meet in proportion. Under a cover, nothing changes."""
    hidden_new, hidden_old = regions.of(new, COVERS), regions.of(old, COVERS)
    shown = np.where(hidden_new, old, new), np.where(hidden_old, new, old)
    for labels, by_rows in _SCANNED:
        wholes = [regions.of(mask, labels) for mask in shown]
        if min(np.count_nonzero(whole) for whole in wholes) < _LEAST_AREA:
            continue
        left, top, width, height = cv2.boundingRect((area := wholes[0] | wholes[1]).view(np.uint8))
        box, turn = np.s_[top : top + height, left : left + width], (-1 if by_rows else 1)
        count = max(4, (height if by_rows else width) // _SCAN_SPACING)
        shares = np.linspace(0.01, 0.99, count)
        shares = (shares + np.sin(np.pi / 2 * shares) ** 2) / 2  # Closer together at the corners.
        points = []
        for mask, whole in zip(shown, wholes, strict=True):
            kept = (mask[box] * _main_piece(np.ascontiguousarray(whole[box]))).transpose((0, 1)[::turn])
            points.append(_scan([kept == label for label in labels], shares)[..., ::turn] + (left, top))
        # The parser's small wobbles are noise, and would show as kinks.
        moves = ndimage.gaussian_filter1d(points[1] - points[0], _SMOOTHING * count, 1, mode="nearest")
        yield Pairs(points[0].reshape(-1, 2), (points[0] + moves).reshape(-1, 2), area, 0.3)


def _trace(plane: np.ndarray) -> np.ndarray:
    """Each outline pixel within CelebA-HQ's crop, with its weighted normal."""
    found = [np.zeros((0, 4))]
    for contour in cv2.findContours(plane.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) > 4 * _TRACE_SPACING:
            points = ndimage.gaussian_filter1d(contour[:, 0].astype(float), 2, 0, mode="wrap")
            along = np.roll(points, 4, 0) - np.roll(points, -4, 0)
            found.append(np.hstack([points, _FACING * along / (np.linalg.norm(along, axis=1, keepdims=True) + 1e-6)]))
    points = np.concatenate(found)
    return points[(np.abs(points[:, :2] - CANVAS / 2) < CANVAS / 2 - MARGIN - 4).all(1)]


def _outlines(new: np.ndarray, old: np.ndarray, ignored: frozenset[int]) -> Iterator[Pairs]:
    """Each point meets the nearest that faces the same way, unless an ignored class lies beside either."""
    beside = [regions.grown(regions.of(mask, ignored), 4) for mask in (new, old)] if ignored else None
    for labels in _TRACED:
        planes = [regions.of(mask, labels) for mask in (new, old)]
        ours, theirs = map(_trace, planes)
        if beside:
            ours, theirs = (
                points[~near[tuple(points[:, 1::-1].round().astype(int).T)]]
                for points, near in zip((ours, theirs), beside, strict=True)
            )
        if len(ours) and len(theirs):
            gaps, nearest = spatial.KDTree(theirs).query(ours := ours[::_TRACE_SPACING])
            close = gaps < _FARTHEST
            yield Pairs(ours[close, :2], theirs[nearest[close], :2], regions.thick(planes[0] ^ planes[1], 1), 1.5)


def match(new: np.ndarray, old: np.ndarray, ignored: Iterable[int] = ()) -> list[Pairs]:
    """Pairs for every shape that both masks have. One that has not changed holds its surroundings still."""
    return [*_features(new, old), *_outlines(new, old, frozenset(ignored) - FEATURES)]
