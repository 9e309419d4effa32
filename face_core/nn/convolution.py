"""Convolutions of NHWC maps, each in the form that is fastest on the device at hand."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import einops
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from face_core.nn import Kernel, Maps, winograd

LAYOUT = "NHWC", "HWIO", "NHWC"

# Where tiles start to pay, for a whole convolution and for its kernel's gradient alone. Measured on AVX2 cores.
_TILED_CHANNELS, _TILED_SIDE, _TILED_GRADIENT_CHANNELS = 64, 16, 16
_THREE_TAPS = winograd.scheme(3)


class Form(NamedTuple):
    """One way to convolve. `prepare` depends on the kernel alone, so inference does that once."""

    apply: Callable[[Maps, Array], Maps]
    prepare: Callable[[Kernel], Array] = jnp.asarray

    def __call__(self, x: Maps, kernel: Kernel) -> Maps:
        return self.apply(x, self.prepare(kernel))


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def native(x: Maps, kernel: Array, stride: int = 1, padding: int = 0, layout: str = "HWIO") -> Maps:
    axes, pads = ("NHWC", layout, "NHWC"), [(padding, padding)] * 2
    return lax.conv_general_dilated(x, kernel.astype(x.dtype), (stride, stride), pads, dimension_numbers=axes)


def general(x: Maps, kernel: Array, stride: int, padding: int, layout: str = "HWIO") -> Maps:
    """The kernel's `layout` is HWIO or OHWI. A CPU multiplies patches by a matrix, as XLA's gradient is slow there."""
    return (_by_patches if on_cpu() else native)(x, kernel, stride, padding, layout)


def strided(x: Maps, kernel: Kernel, padding: int = 0) -> Maps:
    return general(x, kernel, 2, padding)


def patches(x: Maps, taps: int, stride: int, padding: int) -> Maps:
    """Each pixel's window, flattened as a kernel is."""
    x, starts = pad(x, padding, padding), range(taps)
    height, width = (side - taps + 1 for side in x.shape[1:3])
    views = [x[:, top : top + height : stride, left : left + width : stride] for top in starts for left in starts]
    return jnp.concatenate(views, -1)


def _by_patches(x: Maps, kernel: Array, stride: int, padding: int, layout: str = "HWIO") -> Maps:
    windows = patches(x, kernel.shape[1], stride, padding)
    if layout == "HWIO":
        return pointwise(windows, kernel)
    return _times_transposed(windows, kernel.reshape(len(kernel), -1))


def _times_transposed(x: Maps, matrix: Array) -> Maps:
    rows, matrix = x.reshape(-1, x.shape[-1]), matrix.astype(x.dtype)
    if 8 * len(rows) < len(matrix):  # With few rows, the product is faster with the matrix on the left.
        return jnp.moveaxis((matrix @ rows.T).reshape(-1, *x.shape[:3]), 0, -1)
    return (rows @ matrix.T).reshape(*x.shape[:3], -1)


def native_transposed(x: Maps, kernel: Kernel) -> Maps:
    flipped = kernel[::-1, ::-1].astype(x.dtype)
    return lax.conv_general_dilated(x, flipped, (1, 1), [(2, 2)] * 2, (2, 2), dimension_numbers=LAYOUT)


def _transposed_by_taps(x: Maps, matrix: Array) -> Maps:
    """Multiplies each pixel by the nine taps, and adds up those that land together. No product meets a zero."""
    taps = _times_transposed(x, matrix).reshape(*x.shape[:3], 3, 3, -1)

    def landing(y: int, x: int) -> Array:
        return jnp.pad(taps[..., y, x, :], ((0, 0), (y // 2, 1 - y // 2), (x // 2, 1 - x // 2), (0, 0)))

    phases = [sum(landing(y, x) for y in range(p, 3, 2) for x in range(q, 3, 2)) for p in (0, 1) for q in (0, 1)]
    return interleave(jnp.concatenate(phases, -1))[:, :-1, :-1]


def transposed() -> Form:
    """A transposed 3x3 convolution of stride 2, which makes a side of n into 2n + 1."""
    if not on_cpu():
        return Form(native_transposed)
    return Form(_transposed_by_taps, lambda kernel: einops.rearrange(kernel, "y x i o -> (y x o) i"))


def pointwise(x: Maps, kernel: Array) -> Maps:
    matrix = kernel.reshape(x.shape[-1], -1).astype(x.dtype)
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)


def pad(x: Maps, before: int, after: int, mode: str = "constant") -> Maps:
    return jnp.pad(x, ((0, 0), (before, after), (before, after), (0, 0)), mode)


def interleave(phases: Maps) -> Maps:
    """Each pixel's channels become four pixels."""
    return einops.rearrange(phases, "b y x (p q c) -> b (y p) (x q) c", p=2, q=2)


def suits_tiles(x: Maps, least_side: int = _TILED_SIDE, least_channels: int = _TILED_CHANNELS) -> bool:
    """Winograd's tiles pay on a CPU, for wide maps that are large enough to outweigh the larger kernel."""
    fits = all(side >= least_side and side % (2 * winograd.TILE) == 0 for side in x.shape[1:3])
    return on_cpu() and x.dtype == jnp.float32 and fits and x.shape[-1] >= least_channels


_TILED = Form(_THREE_TAPS.convolve, _THREE_TAPS.transform)


@jax.custom_vjp
def _narrow(x: Maps, kernel: Kernel) -> Maps:
    """XLA convolves narrow maps well, but takes three times as long as tiles do for the kernel's gradient."""
    return native(x, kernel, padding=1)


def _narrow_gradients(inputs: tuple[Maps, Kernel], gradient: Maps) -> tuple[Maps, Kernel]:
    x, kernel = inputs
    _, pull_back = jax.vjp(lambda kernel: _TILED.apply(x, _TILED.prepare(kernel)), kernel)
    return _narrow(gradient, kernel[::-1, ::-1].mT), pull_back(gradient)[0]


_narrow.defvjp(lambda *inputs: (_narrow(*inputs), inputs), _narrow_gradients)


def outputs_first(stride: int, padding: int) -> Form:
    """`general`, with the kernel stored as OHWI. Where it outweighs the maps, a CPU then reads it twice as fast."""
    apply = functools.partial(general, stride=stride, padding=padding, layout="OHWI")
    return Form(apply, lambda kernel: jnp.moveaxis(kernel, -1, 0))


def form3x3(x: Maps) -> Form:
    """A zero-padded 3x3 convolution of maps like `x`."""
    if suits_tiles(x):
        return _TILED
    if suits_tiles(x, least_channels=_TILED_GRADIENT_CHANNELS):
        return Form(_narrow)
    if on_cpu() and x.shape[1] < _TILED_SIDE and x.shape[-1] >= _TILED_CHANNELS:
        return outputs_first(stride=1, padding=1)
    return Form(functools.partial(native, padding=1))


def conv3x3(x: Maps, kernel: Kernel) -> Maps:
    return form3x3(x)(x, kernel)
