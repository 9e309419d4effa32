"""The decoder's layers, rewritten to work at the low resolution and to stream their large kernels."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from face_core.nn import Maps, convolution
from fm_jax.model import Decoder, Kernel

_SMALL_SIDE = 8


def project(_: Decoder, flat: Array, kernel: Float[Array, "outputs inputs"]) -> Array:
    """For few rows and a kernel of many megabytes."""
    return (kernel @ flat.T).T


def upsample(_: Decoder, x: Maps, kernel: Kernel) -> Maps:
    return (_project_then_upsample if x.shape[1] <= _SMALL_SIDE else _four_phase_conv)(x, kernel)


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
    corners = convolution.general(convolution.pad(x, 1, 1, "edge"), folded, stride=1, padding=0, layout="OHWI")
    return convolution.interleave(corners)[:, 1:-1, 1:-1]
