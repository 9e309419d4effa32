"""A shape as a small signed distance field in a box: positive inside, in units of the field's cells."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, UInt32

from fm_jax.compact.anatomy import SIDE

Field = Float[Array, "cells cells"]
Box = Float[Array, "2 2"]  # The top left corner, then the bottom right one.
Points = Float[Array, "2 *points"]
Move = Callable[[Points], Points]


class Grid(NamedTuple):
    cells: int  # Along a field's side.
    samples: int  # Along a cell's side.
    blur: float  # Cells.


apart = jax.lax.optimization_barrier  # Keeps XLA from fusing two cheap loops into one that it cannot vectorise.
FRAME: Any = np.array([[0, 0], [SIDE, SIDE]], np.float32)
FAR = 32.0


def total(terms: Iterable[Array]) -> Array:
    """A few terms, added one by one, which fuses where a reduction does not."""
    return functools.reduce(jnp.add, terms)


def bounds(rows: Bool[Array, " side"], columns: Bool[Array, " side"], margin: ArrayLike) -> Box:
    """The box around the rows and columns that a shape occupies, with room for its field to fall off."""
    occupied = jnp.stack([rows, columns])
    start, stop = occupied.argmax(1), SIDE - occupied[:, ::-1].argmax(1)
    room = margin + 0.05 * (stop - start)
    return jnp.stack([start - room, stop + room])


def _along(box: Box, shares: np.ndarray) -> Float[Array, "2 shares"]:
    return box[0, :, None] + (box[1] - box[0])[:, None] * shares.astype(np.float32)


def lattice(box: Box, shares: np.ndarray) -> Points:
    """The grid of points at these shares of a box's height and width."""
    return jnp.stack(jnp.meshgrid(*_along(box, shares), indexing="ij"))


def middles(cells: int) -> np.ndarray:
    return (np.arange(cells) + 0.5) / cells


def crop(
    tags: UInt32[Array, "side side"], box: Box, inside: Array, outside: Array, blur: Array, grid: Grid
) -> tuple[Field, Field]:
    """Each cell's share of pixels with a tag of `inside`, and of other pixels with one of `outside`."""
    cells, samples = grid.cells, grid.samples
    down, across = jnp.floor(_along(box, middles(cells * samples))).astype(jnp.int32).clip(0, SIDE - 1)
    down, across = apart((down.reshape(cells, -1).T, across.reshape(cells, -1).T))
    seen = (tags.at[rows].get(mode="promise_in_bounds") for rows in down)
    votes = total(jnp.where(tag & inside, 1.0, jnp.where(tag & outside, 32.0, 0)) for tag in seen)
    columns = total((jnp.arange(SIDE)[:, None] == sampled).astype(jnp.float32) for sampled in across)
    votes = (apart(votes) @ apart(columns)).astype(jnp.int32)
    # The blur takes out the steps of pixels and of cells, whichever are larger.
    spreads = jnp.maximum(grid.blur, blur * cells / (box[1] - box[0]))
    tall, wide = (jnp.exp(-jnp.minimum(30, _gaps(cells) ** 2 * (0.5 / spread**2))) for spread in spreads)
    totals = samples**2 * tall.sum(1)[:, None] * wide.sum(1)
    return tall @ (votes & 31) @ wide / totals, tall @ (votes >> 5) @ wide / totals


def _gaps(cells: int) -> np.ndarray:
    return np.subtract.outer(np.arange(cells, dtype=np.float32), np.arange(cells, dtype=np.float32))


def distances(marked: Bool[Array, "cells cells"]) -> Field:
    """The Euclidean distance to the nearest marked cell, up to FAR."""
    squares, steps = jnp.where(marked, 0, int(FAR**2)).astype(jnp.int16), (_gaps(len(marked)) ** 2).astype(np.int16)
    for axis, shape in (0, (-1, 1)), (1, (1, -1)):  # Unrolled, since XLA would build the whole cube to reduce it.
        lines = zip(jnp.split(apart(squares), len(steps), axis), steps, strict=True)
        squares = functools.reduce(jnp.minimum, (line + step.reshape(shape) for line, step in lines))
    return jnp.sqrt(apart(squares).astype(jnp.float32))


def from_shares(inside: Field, outside: Field) -> Field:
    """Where a cell is neither inside nor outside, because another part hides it, the nearer of the two wins."""
    known, lean = inside + outside > 0.3, (inside - outside) / (inside + outside + 1e-6)
    to_inside, to_outside = jax.vmap(distances)(jnp.stack([known & (lean > 0), known & (lean <= 0)]))
    signed = to_outside - to_inside
    field = jnp.where(known, jnp.where(jnp.abs(signed) < 1.5, lean, signed - 0.5 * jnp.sign(signed)), signed)
    return apart(field)


def centre_and_area(inside: Field, box: Box) -> tuple[Array, Array]:
    centre = (lattice(box, middles(len(inside))) * inside).sum((1, 2)) / (inside.sum() + 1e-6)
    return centre, inside.mean() * (box[1] - box[0]).prod()


def sample(field: Field, box: Box, points: Points | list[Array], taper: ArrayLike = 1.0) -> Array:
    """The field at any points. A shape that the box cuts off tapers beyond it, but goes on downwards."""
    size = len(field)
    y, x = ((points[axis] - box[0, axis]) / (box[1, axis] - box[0, axis]) * size - 0.5 for axis in (0, 1))
    beyond = jnp.maximum(0, jnp.maximum(-y, jnp.maximum(-x, x + 1 - size)) - 0.5)
    return jax.scipy.ndimage.map_coordinates(field, [y, x], 1, "nearest") - taper * beyond * (1 + 0.03 * beyond)


def linear_weights(knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(places, knots, row) for row in np.eye(len(knots))], 1).astype(np.float32)


def origins(box: Box, knots: int, backward: Move) -> Points:
    """Where a lattice over a box came from, under a smooth move."""
    return backward(lattice(box, np.linspace(0, 1, knots)))


def pull(field: Field, box: Box, origins: Points, taper: Array) -> Field:
    """The field after the move that `origins` describes."""
    spread = linear_weights(np.linspace(0, 1, origins.shape[-1]), middles(len(field)))
    return sample(field, box, [spread @ places @ spread.T for places in origins], taper)


def moved_box(box: Box, forward: Move) -> Box:
    points = forward(lattice(box, np.linspace(0, 1, 5)))
    start = points.min((1, 2))
    return jnp.stack([start, jnp.maximum(points.max((1, 2)), start + 1)])


def _cubic(gap: Array) -> Array:
    """Keys' kernel, which keeps outlines round."""
    gap = jnp.abs(gap)
    return jnp.where(gap < 1, (1.5 * gap - 2.5) * gap**2 + 1, -0.5 * (gap - 1) * jnp.minimum(gap - 2, 0) ** 2)


def draw(
    stack: Float[Array, "layers cells cells"], boxes: Box, pixels: Float[Array | np.ndarray, "2 side"]
) -> list[Array]:
    """Each field at these rows and columns. Outside its box it is -1.

    The pass down is four rows for each pixel, which XLA joins with the painting, so no plane is ever stored.
    """
    cells = stack.shape[-1]
    start, size = boxes[:, 0, :, None], (boxes[:, 1] - boxes[:, 0])[..., None]
    places = (pixels - start) / size * cells
    within, places = (places >= 0) & (places <= cells), places.clip(0, cells) + 1.5
    across = within[:, 1, None] * _cubic(places[:, 1, None] - np.arange(cells + 4, dtype=np.float32)[:, None])
    wide = jnp.pad(stack + 1, ((0, 0), (2, 2), (2, 2)), "edge") @ across
    taps = jnp.floor(places[:, 0, None]).astype(jnp.int32) + np.arange(-1, 3)[:, None]
    wide, taps, weights = apart((wide, taps, within[:, 0, None] * _cubic(places[:, 0, None] - taps)))

    def down(rows: Array, taps: Array, weights: Array) -> Array:
        return total(weights[tap, :, None] * rows.at[taps[tap]].get(mode="promise_in_bounds") for tap in range(4)) - 1

    return list(map(down, wide, taps, weights))
