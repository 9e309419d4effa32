"""Convolutions of NHWC maps, each in the form that is fastest on the device at hand."""

from collections.abc import Sequence

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Maps = Float[Array, "batch height width channels"]
Kernel = Float[Array, "taps taps inputs outputs"]

# Winograd's F(4x4, 3x3), as in Lavin and Gray (2016): a 4x4 tile of outputs takes 36 products, not 144.
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
_OUTPUT = np.array([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32)
_TILED_CHANNELS, _TILED_SIDE = 64, 16


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def native(x: Maps, kernel: Kernel, stride: int = 1, padding: int = 0) -> Maps:
    pads, layout = [(padding, padding)] * 2, ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel.astype(x.dtype), (stride, stride), pads, dimension_numbers=layout)


def strided(x: Maps, kernel: Kernel, padding: int = 0) -> Maps:
    """A convolution of stride 2. A CPU multiplies patches by a matrix, since XLA's own gradient is slow there."""
    if not on_cpu():
        return native(x, kernel, 2, padding)
    x, taps = pad(x, padding, padding), len(kernel)
    height, width = (side - taps + 1 for side in x.shape[1:3])
    patches = [x[:, y : y + height : 2, left : left + width : 2] for y in range(taps) for left in range(taps)]
    return pointwise(jnp.concatenate(patches, -1), kernel)


def pointwise(x: Maps, kernel: Array) -> Maps:
    matrix = kernel.reshape(x.shape[-1], -1).astype(x.dtype)
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)


def pad(x: Maps, before: int, after: int) -> Maps:
    return jnp.pad(x, ((0, 0), (before, after), (before, after), (0, 0)))


def conv3x3(x: Maps, kernel: Kernel) -> Maps:
    """A zero-padded 3x3 convolution. `kernel` may have been through `prepare3x3`."""
    if len(kernel) == len(_KERNEL):
        return _untile(_tile(x) @ kernel.reshape(-1, *kernel.shape[2:]), x.shape)
    return winograd(x, kernel) if _is_tiled(x) else native(x, kernel, padding=1)


def prepare3x3(x: Maps, kernel: Kernel) -> Kernel:
    """Does once the part of `conv3x3` that depends only on the kernel, for maps of the shape and type of `x`."""
    return _transform(kernel) if _is_tiled(x) else kernel.astype(x.dtype)


def _is_tiled(x: Maps) -> bool:
    fits = all(side >= _TILED_SIDE and side % 4 == 0 for side in x.shape[1:3])
    return on_cpu() and x.dtype == jnp.float32 and fits and x.shape[-1] >= _TILED_CHANNELS


@jax.custom_vjp
def winograd(x: Maps, kernel: Kernel) -> Maps:
    return conv3x3(x, _transform(kernel))


def _winograd_forward(x: Maps, kernel: Kernel) -> tuple[Maps, tuple[Maps, Kernel]]:
    return winograd(x, kernel), (x, kernel)


def _winograd_backward(inputs: tuple[Maps, Kernel], gradient: Maps) -> tuple[Maps, Kernel]:
    """The input's gradient is one more convolution, which is far quicker than undoing the overlapping tiles."""
    x, kernel = inputs
    tiles = einops.rearrange(gradient, "b (y i) (x j) c -> (i j) (b y x c)", i=4, j=4)
    spread = (np.kron(_OUTPUT, _OUTPUT).T @ tiles).reshape(36, -1, gradient.shape[-1])
    products = jnp.einsum("tni,tno->tio", _tile(x), spread).reshape(36, -1)
    kernel_gradient = (np.kron(_KERNEL, _KERNEL).T @ products).reshape(kernel.shape)
    return winograd(gradient, kernel[::-1, ::-1].swapaxes(2, 3)), kernel_gradient


winograd.defvjp(_winograd_forward, _winograd_backward)


def _transform(kernel: Kernel) -> Array:
    return (np.kron(_KERNEL, _KERNEL) @ kernel.reshape(9, -1)).reshape(6, 6, *kernel.shape[2:])


def _tile(x: Maps) -> Float[Array, "36 tiles channels"]:
    def combine(slices: Sequence[Array]) -> Array:
        return jnp.stack(
            [sum(weight * part for weight, part in zip(row, slices, strict=True) if weight) for row in _INPUT]
        )

    _, height, width, channels = x.shape
    x = pad(x, 1, 1)
    columns = combine([x[:, :, j : j + width - 3 : 4] for j in range(6)])
    return combine([columns[:, :, i : i + height - 3 : 4] for i in range(6)]).reshape(36, -1, channels)


def _untile(products: Float[Array, "36 tiles channels"], shape: tuple[int, ...]) -> Maps:
    tiles = np.kron(_OUTPUT, _OUTPUT) @ products.reshape(36, -1)
    return einops.rearrange(
        tiles, "(i j) (b y x c) -> b (y i) (x j) c", i=4, b=shape[0], y=shape[1] // 4, x=shape[2] // 4
    )
