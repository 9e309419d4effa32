"""StyleGAN2's changes of resolution: convolutions around a [1, 3, 3, 1] blur."""

import functools

import einops
import numpy as np
from jax import lax

from face_core.nn import Kernel, Maps, convolution, winograd
from face_core.nn.convolution import Form
from s2f_jax.layers import BLUR

# Up to this many pairs of channels, an accelerator does four times the arithmetic sooner than a pass over memory.
_FOLDED_PAIRS = 192 * 192
_TILED_SIDE = 64


def _blur_matrix(outputs: int) -> np.ndarray:
    return np.stack([np.convolve(impulse, BLUR) for impulse in np.eye(outputs)])


def _tiled_halving() -> winograd.Scheme:
    """The blur and three taps at stride 2: two taps meet the even blurred pixels, and one meets the odd ones."""
    even, blurred, taps = winograd.scheme(2), _blur_matrix(2 * winograd.TILE + 1), np.eye(3)
    inputs = np.vstack([even.inputs.matrix @ blurred[::2], blurred[1::2]]).round(12)
    kernel = np.vstack([even.kernel @ taps[::2], *[taps[1]] * winograd.TILE])
    outputs = np.hstack([even.outputs, np.eye(winograd.TILE)])
    return winograd.Scheme(winograd.Window(inputs, 2 * winograd.TILE), kernel, outputs)


_TILED = _tiled_halving()
_HALVING = winograd.Window(_blur_matrix(1), step=2)


def _blur(x: Maps, padding: int) -> Maps:
    x = convolution.pad(x, padding, padding)
    for axis in 1, 2:
        reach = x.shape[axis] - len(BLUR) + 1
        shifted = (lax.slice_in_dim(x, start, start + reach, axis=axis) for start in range(len(BLUR)))
        x = winograd.weighted_sum(zip(BLUR, shifted, strict=True))
    return x


def upsample(_: object, x: Maps) -> Maps:
    """Doubles a picture: zeros between its pixels, then the blur with gain 4."""
    return winograd.merge(_HALVING, 4 * x[None])


def downsampling(x: Maps, kernel: Kernel) -> Form:
    """The blur, then a 1x1 or 3x3 convolution of stride 2."""
    if _folds(kernel):
        return Form(functools.partial(convolution.native, stride=2, padding=len(kernel) // 2 + 1), _blurred)
    if len(kernel) == 1:
        return Form(lambda x, kernel: convolution.pointwise(winograd.split(_HALVING, x)[0], kernel))
    if convolution.suits_tiles(x, _TILED_SIDE):
        return Form(_TILED.convolve, _TILED.transform)
    strided = convolution.outputs_first(stride=2, padding=0)
    return Form(lambda x, prepared: strided.apply(_blur(x, 2), prepared), strided.prepare)


def upsampling(x: Maps, kernel: Kernel) -> Form:
    """A transposed 3x3 convolution of stride 2, then the blur with gain 4."""
    if _folds(kernel):
        return Form(lambda x, phases: convolution.interleave(convolution.native(x, phases, padding=1)), _four_phases)
    if convolution.suits_tiles(x, _TILED_SIDE // 2):
        return Form(_TILED.convolve_transposed, lambda kernel: _TILED.transform(4 * kernel))
    spread = convolution.transposed()
    return Form(lambda x, prepared: _blur(spread.apply(x, prepared), 1), lambda kernel: spread.prepare(4 * kernel))


def _folds(kernel: Kernel) -> bool:
    return not convolution.on_cpu() and kernel.shape[2] * kernel.shape[3] <= _FOLDED_PAIRS


def _blurred(kernel: Kernel) -> Kernel:
    """The one kernel that does both the blur and the convolution."""
    spread = _blur_matrix(len(kernel)).astype(np.float32)
    return (np.einsum("yY,xX->YXyx", spread, spread)[..., None, None] * kernel).sum((2, 3))


def _four_phases(kernel: Kernel) -> Kernel:
    """A 3x3 kernel for each of the four pixels that an input pixel becomes."""
    return einops.rearrange(4 * _blurred(kernel), "(y p) (x q) i o -> y x i (p q o)", p=2, q=2)[::-1, ::-1]
