"""Convolutions by tiles, with fewer multiplications (Lavin and Gray, 2016). They pay on a CPU, for wide maps."""

import dataclasses
import functools
from collections.abc import Callable, Iterable

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from face_core.nn import Maps

Tiles = Float[Array, "products batch rows columns channels"]
TILE = 4
_POINTS = 0, 1, -1, 2, -0.5


@dataclasses.dataclass(frozen=True, eq=False)
class Window:
    """A linear map along one axis: `matrix` meets a span of pixels every `step`, with zeros beyond the edges."""

    matrix: np.ndarray
    step: int

    @property
    def padding(self) -> int:
        return (self.matrix.shape[1] - self.step) // 2


@dataclasses.dataclass(frozen=True, eq=False)
class Scheme:
    """A convolution along one axis: a tile of outputs is `outputs @ ((kernel @ taps) * (inputs @ pixels))`."""

    inputs: Window
    kernel: np.ndarray
    outputs: np.ndarray

    def transform(self, kernel: Array) -> Array:
        """Takes (taps, taps, inputs, outputs) to (products, outputs, inputs), in which order XLA reads it fastest."""
        return _mix(self.kernel, lax.collapse(kernel.mT, 0, 2))

    def convolve(self, x: Maps, transformed: Array) -> Maps:
        tiles = _mix(self.outputs, _multiply(split(self.inputs, x), transformed))
        return einops.rearrange(tiles, "(i j) b y x c -> b (y i) (x j) c", i=TILE)

    def convolve_transposed(self, x: Maps, transformed: Array) -> Maps:
        tiles = einops.rearrange(x, "b (y i) (x j) c -> (i j) b y x c", i=TILE, j=TILE)
        return merge(self.inputs, _multiply(_mix(self.outputs.T, tiles), transformed))


def scheme(taps: int) -> Scheme:
    """Toom-Cook: a product of polynomials from their values at a few points and at infinity."""
    products = TILE + taps - 1

    def values(degree: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: products - 1], degree, increasing=True), np.eye(degree)[-1]])

    return Scheme(Window(np.linalg.inv(values(products)).T.round(12), TILE), values(taps), values(TILE).T)


def _mix(matrix: np.ndarray, x: Array) -> Array:
    """Applies a matrix along both axes of a tile, which are the first axis of `x`."""

    @jax.custom_gradient  # Autodiff would multiply by a transposed view, which XLA does far more slowly.
    def product(x: Array) -> tuple[Array, Callable[[Array], Array]]:
        flat = jnp.asarray(np.kron(matrix, matrix), x.dtype) @ x.reshape(len(x), -1)
        return flat.reshape(-1, *x.shape[1:]), functools.partial(_mix, matrix.T)

    return product(x)


def _multiply(tiles: Tiles, transformed: Array) -> Tiles:
    return (tiles.reshape(len(tiles), -1, tiles.shape[-1]) @ transformed.mT).reshape(*tiles.shape[:-1], -1)


def weighted_sum(terms: Iterable[tuple[float, Array]]) -> Array:
    return functools.reduce(jnp.add, (float(weight) * term for weight, term in terms if weight))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def split(window: Window, x: Maps) -> Tiles:
    """Applies the window along both axes."""
    span = window.matrix.shape[1]
    x = jnp.pad(x, ((0, 0), (window.padding,) * 2, (window.padding,) * 2, (0, 0)))
    for axis in -2, -3:
        reach = x.shape[axis] - span + 1
        pixels = [lax.slice_in_dim(x, start, start + reach, window.step, axis) for start in range(span)]
        x = jnp.stack([weighted_sum(zip(row, pixels, strict=True)) for row in window.matrix])
    return lax.collapse(x, 0, 2)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def merge(window: Window, tiles: Tiles) -> Maps:
    """The transpose of `split`. Each pixel gathers from its tiles, which is far quicker than autodiff's scattering."""
    count, step = len(window.matrix), window.step
    x = tiles.reshape(count, count, *tiles.shape[1:])
    for axis in -3, -2:
        length = x.shape[axis]
        padded = jnp.pad(x, [(1, 1) if other == x.ndim + axis else (0, 0) for other in range(x.ndim)])
        # A tile's own pixels, and those that its two neighbours reach.
        weights = np.pad(window.matrix, ((0, 0), (step - window.padding,) * 2)).reshape(count, 3, step)[:, ::-1]
        near = [
            lax.slice_in_dim(padded[row], start, start + length, axis=axis)
            for row in range(count)
            for start in range(3)
        ]
        phases = [weighted_sum(zip(column, near, strict=True)) for column in weights.reshape(-1, step).T]
        pixels = jnp.moveaxis(jnp.stack(phases), 0, axis)
        x = lax.collapse(pixels, pixels.ndim + axis - 1, pixels.ndim + axis + 1)
    return x


split.defvjp(lambda window, x: (split(window, x), None), lambda window, _, gradient: (merge(window, gradient),))
merge.defvjp(lambda window, x: (merge(window, x), None), lambda window, _, gradient: (split(window, gradient),))
