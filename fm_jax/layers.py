"""FrankenMask's layers. Each convolution gives the plain formula's result, in a faster form."""

import math
from collections.abc import Callable

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float, PRNGKeyArray

from face_core import convolution
from face_core.convolution import Maps

# Outputs come first: cuDNN reads that order as it is, and so does a CPU when few rows meet a large kernel.
Kernel = Float[Array, "outputs taps taps inputs"]

EPSILON = 1e-5
_SMALL_SIDE = 8


def uniform_by_fan_in(fan_in: int) -> Callable[..., Array]:
    """PyTorch's default for weights and biases alike."""

    def init(key: PRNGKeyArray, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32) -> Array:
        return jax.random.uniform(key, (math.prod(shape),), dtype, -1, 1).reshape(shape) / math.sqrt(fan_in)

    return init


def dense(inputs: int, outputs: int, dtype: DTypeLike, name: str) -> nn.Dense:
    init = uniform_by_fan_in(inputs)
    return nn.Dense(outputs, dtype=dtype, kernel_init=init, bias_init=init, name=name)


def downsampling_kernels(module: nn.Module, channels: int, widths: tuple[int, ...]) -> list[Kernel]:
    return [
        module.param(f"conv_{stage}", uniform_by_fan_in(16 * inputs), (outputs, 4, 4, inputs))
        for stage, (inputs, outputs) in enumerate(zip((channels, *widths), widths, strict=False))
    ]


def instance_norm(x: Maps) -> Maps:
    centred = x - x.mean((1, 2), keepdims=True, dtype=jnp.float32)
    return (centred * lax.rsqrt(jnp.square(centred).mean((1, 2), keepdims=True) + EPSILON)).astype(x.dtype)


def downsampling_conv(x: Maps, kernel: Kernel) -> Maps:
    """A 4x4 convolution of stride 2 on a zero-padded map."""
    return conv(convolution.pad(x, 1, 1), kernel.astype(x.dtype), stride=2)


def upsampling_conv(x: Maps, kernel: Kernel) -> Maps:
    """Nearest x2, edge padding and a 3x3 convolution, computed at the low resolution."""
    form = _project_then_upsample if x.shape[1] <= _SMALL_SIDE else _four_phase_conv
    return form(x, kernel)


def _project_then_upsample(x: Maps, kernel: Kernel) -> Maps:
    """Applies the nine taps first, then shifts and sums: a quarter of the work, and the kernel is read as it is."""
    side = x.shape[1]
    projected = kernel.astype(x.dtype).reshape(-1, x.shape[-1]) @ x.reshape(-1, x.shape[-1]).T
    source = (np.arange(2 * side)[:, None] + np.arange(-1, 2)).clip(0, 2 * side - 1) // 2
    spread = jnp.asarray(np.eye(side)[source], x.dtype)
    return jnp.einsum("Ydy,Xex,odebyx->bYXo", spread, spread, projected.reshape(-1, 3, 3, *x.shape[:3]))


def _four_phase_conv(x: Maps, kernel: Kernel) -> Maps:
    """The four output pixels around each corner of the input grid read the same 2x2 inputs."""

    def fold(taps: Array, axis: int) -> list[Array]:
        """For each of the two phases, what the three taps add up to on each of the two inputs."""
        first, middle, last = jnp.split(taps, 3, axis)
        return [jnp.concatenate(pair, axis) for pair in ((first + middle, last), (first, middle + last))]

    folded = jnp.concatenate([phase for rows in fold(kernel, 1) for phase in fold(rows, 2)]).astype(x.dtype)
    corners = conv(convolution.pad(x, 1, 1, "edge"), folded, stride=1)
    return convolution.interleave(corners)[:, 1:-1, 1:-1]


def conv(x: Maps, kernel: Kernel, stride: int) -> Maps:
    """An unpadded convolution whose kernel spans two strides. XLA's own is slow on a CPU, most of all its gradient."""
    return (patch_conv if convolution.on_cpu() else native_conv)(x, kernel, stride)


def native_conv(x: Maps, kernel: Kernel, stride: int) -> Maps:
    return lax.conv_general_dilated(x, kernel, (stride, stride), "VALID", dimension_numbers=("NHWC", "OHWI", "NHWC"))


def patch_conv(x: Maps, kernel: Kernel, stride: int) -> Maps:
    blocks = einops.rearrange(x, "b (y py) (x px) c -> b y py x (px c)", py=stride, px=stride)
    side = blocks.shape[1] - 1
    patches = [blocks[:, y : y + side, py, x : x + side] for y in (0, 1) for py in range(stride) for x in (0, 1)]
    rows = jnp.concatenate(patches, -1).reshape(len(x) * side * side, -1)
    matrix = kernel.reshape(len(kernel), -1)
    if 8 * len(rows) < len(matrix):  # With few rows, the product is faster with the kernel on the left.
        return jnp.moveaxis((matrix @ rows.T).reshape(-1, len(x), side, side), 0, -1)
    return (rows @ matrix.T).reshape(len(x), side, side, -1)


def wide_matmul(
    x: Float[Array, "batch inputs"], kernel: Float[Array, "outputs inputs"]
) -> Float[Array, "batch outputs"]:
    """`x @ kernel.T` for few rows and a kernel of many megabytes, in the forms that stream it fastest."""
    if len(x) == 1:  # As a batch of blocks, a matrix-vector product is shared among threads.
        blocks = kernel.reshape(math.gcd(len(kernel), 8), -1, x.shape[1])
        return jnp.einsum("boi,bi->bo", blocks, x.repeat(len(blocks), 0)).reshape(1, -1)
    return (kernel @ x.T).T
