"""StyleGAN2's changes of resolution: convolutions around a [1, 3, 3, 1] blur."""

import einops
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from face_core import convolution
from face_core.convolution import Kernel, Maps

_TAPS = 1 / 8, 3 / 8, 3 / 8, 1 / 8
# Up to this many pairs of channels, an accelerator does four times the arithmetic sooner than a pass over memory.
_FOLDED_PAIRS = 192 * 192


def blur(x: Maps, padding: int, stride: int = 1) -> Maps:
    x = convolution.pad(x, padding, padding)
    for axis in 1, 2:
        reach = x.shape[axis] - len(_TAPS) + 1
        x = sum(tap * lax.slice_in_dim(x, start, start + reach, stride, axis) for start, tap in enumerate(_TAPS))
    return x


def upsample(x: Maps) -> Maps:
    """Doubles a picture: zeros between its pixels, then the blur with gain 4."""
    for axis in 1, 2:
        padded = jnp.pad(x, [(1, 1) if other == axis else (0, 0) for other in range(4)])
        beside = [lax.slice_in_dim(padded, start, start + x.shape[axis], axis=axis) for start in (0, 2)]
        phases = jnp.stack([0.75 * x + 0.25 * neighbour for neighbour in beside], axis + 1)
        x = phases.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    return x


def downsampling_conv(x: Maps, kernel: Kernel) -> Maps:
    """The blur, then a 1x1 or 3x3 convolution of stride 2."""
    padding = len(kernel) // 2 + 1
    if _folds(kernel):
        return convolution.native(x, _blurred(kernel), 2, padding)
    if len(kernel) == 1:
        return convolution.pointwise(blur(x, padding, stride=2), kernel)
    return convolution.strided(blur(x, padding), kernel)


def upsampling_conv(x: Maps, kernel: Kernel) -> Maps:
    """A transposed 3x3 convolution of stride 2, then the blur with gain 4."""
    if _folds(kernel):
        phases = einops.rearrange(4 * _blurred(kernel), "(y p) (x q) i o -> y x i (p q o)", p=2, q=2)[::-1, ::-1]
        return _interleave(convolution.native(x, phases, padding=1))
    if convolution.on_cpu():
        return 4 * blur(_transposed_by_phase(x, kernel), 1)
    flipped, layout = kernel[::-1, ::-1].astype(x.dtype), ("NHWC", "HWIO", "NHWC")
    return 4 * blur(lax.conv_general_dilated(x, flipped, (1, 1), [(2, 2)] * 2, (2, 2), dimension_numbers=layout), 1)


def _folds(kernel: Kernel) -> bool:
    return not convolution.on_cpu() and kernel.shape[2] * kernel.shape[3] <= _FOLDED_PAIRS


def _blurred(kernel: Kernel) -> Kernel:
    """The one kernel that does both the blur and the convolution."""
    spread = np.stack([np.convolve(impulse, _TAPS) for impulse in np.eye(len(kernel))]).astype(np.float32)
    weights = np.einsum("yY,xX->YXyx", spread, spread)[..., None, None]
    return (weights * kernel).sum((2, 3))


def _transposed_by_phase(x: Maps, kernel: Kernel) -> Maps:
    """Multiplies each pixel by the nine taps, and adds up those that land together. No product meets a zero."""
    taps = [[convolution.pointwise(x, tap) for tap in row] for row in kernel]

    def landing(y: int, x: int) -> Array:
        return jnp.pad(taps[y][x], ((0, 0), (y // 2, 1 - y // 2), (x // 2, 1 - x // 2), (0, 0)))

    phases = [sum(landing(y, x) for y in range(p, 3, 2) for x in range(q, 3, 2)) for p in (0, 1) for q in (0, 1)]
    return _interleave(jnp.concatenate(phases, -1))[:, :-1, :-1]


def _interleave(phases: Maps) -> Maps:
    return einops.rearrange(phases, "b y x (p q c) -> b (y p) (x q) c", p=2, q=2)
