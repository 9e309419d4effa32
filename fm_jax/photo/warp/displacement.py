"""Fits a smooth, fold-free displacement to pairs of points, and moves pictures with it.

A displacement says, for each point of the new picture, how far away its pixel lies in the old one. It is a chain of
steps, each too gentle to fold, so the chain cannot fold either.
"""

import cv2
import numpy as np
from jaxtyping import Float

from face_core.photo import regions
from face_core.photo.face import CANVAS
from fm_jax.photo.warp.outlines import Pairs, match

CELL = 2  # Pixels of the canvas between the points of a displacement's grid.
GRID = CANVAS // CELL
Displacement = Float[np.ndarray, "grid grid 2"]  # (columns, rows), in pixels of the canvas.

_WIDTHS, _WEIGHTS = np.array([[5, 13, 32], [0.05, 0.5, 1]], np.float32)  # Of the Gaussians in the kernel.
_FELT, _BAND = 5, 32  # Widths beyond which a Gaussian is as good as zero, and the rows in a band.
_STILL = 1.0  # A shape that moves less than this many pixels is only held in place.
_LEAST_REACH, _REACH_PER_PIXEL, _MOST_REACH = 26, 2.5, 90
_STEEPEST = 0.5  # Of a step's slope. At 1 it could fold.
_ROUNDS, _STEPS = 2, 3  # Outlines that lie far apart are paired wrongly at first.
_NODES = (np.arange(GRID, dtype=np.float32) + 0.5) * CELL - 0.5


def _at(grid: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Samples a grid at points of the canvas, which come as a picture of (column, row)."""
    places = ((points + 0.5) / CELL - 0.5).astype(np.float32)
    return cv2.remap(grid, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _window(shapes: list[Pairs]) -> np.ndarray:
    """1 on the shapes that move, and 0 from a little way off. A shape that moves farther needs more room."""
    window = np.zeros((GRID, GRID), np.float32)
    for pairs in shapes:
        if len(pairs.new) and (farthest := np.linalg.norm(pairs.new - pairs.old, axis=1).max()) > _STILL:
            reach = min(_MOST_REACH, _LEAST_REACH + _REACH_PER_PIXEL * farthest) / CELL
            window = np.maximum(window, regions.faded(pairs.area[::CELL, ::CELL], reach))
    return window


def _gaussians(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each scale, along one axis. The floor keeps products clear of slow, subnormal floats."""
    squares = np.square(np.subtract.outer(a, b, dtype=np.float32))
    return np.exp(np.maximum(np.float32(-20), squares * (-0.5 / _WIDTHS**2)[:, None, None]))


def _step(points: np.ndarray, moves: np.ndarray, slack: np.ndarray, window: np.ndarray) -> Displacement:
    """Kernel ridge regression of the moves. The kernel is Gaussians times the window, so nothing beyond that moves."""
    share, (x, y), weights = _at(window, points[None])[0], points.T, _WEIGHTS[:, None, None]
    system = np.outer(share, share) * (weights * _gaussians(x, x) * _gaussians(y, y)).sum(0) + np.diag(0.05 * slack**2)
    pulls = (share * np.linalg.solve(system, moves).T).astype(np.float32)
    left, top, width, height = cv2.boundingRect((window > 0).view(np.uint8))
    columns, step = slice(left, left + width), np.zeros((2, GRID, GRID), np.float32)
    order = np.argsort(y)
    y, pulls, across = y[order], pulls[:, None, order], _gaussians(x[order], _NODES[columns])
    down = weights * _gaussians(_NODES, y)
    for start in range(top, top + height, _BAND):  # A band of rows feels only the points near it.
        rows = slice(start, min(start + _BAND, top + height))
        for scale, reach in enumerate(_FELT * _WIDTHS):
            near = slice(*np.searchsorted(y, [_NODES[start] - reach, _NODES[rows][-1] + reach]))
            step[:, rows, columns] += down[scale, rows, near] * pulls[..., near] @ across[scale, near]
    return cv2.merge(list(step * window))


def _slope(step: Displacement) -> float:
    """A bound on the Jacobian's norm."""
    corner = step[:-1, :-1]
    squares = np.square(step[1:, :-1] - corner) + np.square(step[:-1, 1:] - corner)
    return float(np.sqrt((squares[..., 0] + squares[..., 1]).max())) / CELL


def fit(shapes: list[Pairs], most_steps: int = 10) -> Displacement:
    displacement, window = np.zeros((GRID, GRID, 2), np.float32), _window(shapes)
    if not window.any():
        return displacement
    points, goals = (np.concatenate([pairs[side] for pairs in shapes]) for side in (0, 1))
    slack = np.concatenate([np.full(len(pairs.new), pairs.slack) for pairs in shapes])
    free = _at(window, points[None])[0] > 0.02
    points, goals, slack, nodes = points[free], goals[free], slack[free], cv2.merge(np.meshgrid(_NODES, _NODES))
    for _ in range(most_steps if free.any() else 0):
        step = _step(points, goals - points, slack, window)
        share = min(1.0, _STEEPEST / max(1e-6, _slope(step)))
        displacement += share * _at(step, nodes + displacement)
        points = points + share * _at(step, points[None])[0]
        if share == 1:
            break
    return displacement * (window > 0)[..., None]


def move(picture: np.ndarray, displacement: Displacement, interpolation: int = cv2.INTER_CUBIC) -> np.ndarray:
    """Moves a picture of the whole canvas, of any side."""
    side = len(picture)
    places = cv2.resize(displacement * (side / CANVAS), (side, side))
    places += cv2.merge(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))
    return cv2.remap(picture, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)


def bend(donor: np.ndarray, mask: np.ndarray, ignored: frozenset[int]) -> tuple[Displacement, np.ndarray]:
    """The displacement that lays a donor's labels on a mask, and those labels after it."""
    labels, moves = donor, np.zeros((GRID, GRID, 2), np.float32)
    for _ in range(_ROUNDS):
        step = fit(match(mask, labels, ignored), _STEPS)
        moves = step + move(moves, step, cv2.INTER_LINEAR)
        labels = move(donor, moves, cv2.INTER_NEAREST)
    return moves, labels
