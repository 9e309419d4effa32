"""Exact rewrites of S2FGAN's layers. They take the same weights, and the tests compare the two."""

import jax
from jax import lax

from face_core.nn import Kernel, Maps, convolution
from face_core.nn.convolution import Form
from face_core.nn.layers import convolve, derived, keeps_derived
from face_core.nn.rewriting import Rewrites
from s2f_jax.fast import resample
from s2f_jax.generator import Generator
from s2f_jax.layers import Codes, Conv, StyledConv


def _convolve(layer: Conv | StyledConv, x: Maps, kernel: Kernel, form: Form | None) -> Maps:
    """Tiles are several times the size of their maps and kernels, so a gradient makes them again."""
    if len(kernel) == 3 and convolution.suits_tiles(x) and not keeps_derived(layer):
        return jax.checkpoint((form or convolution.form3x3(x)).__call__)(x, kernel)
    return convolve(layer, x, kernel, form)


def _conv(layer: Conv, x: Maps, kernel: Kernel) -> Maps:
    return _convolve(layer, x, kernel, resample.downsampling(x, kernel) if layer.downsample else None)


def _styled_conv(layer: StyledConv, x: Maps, kernel: Kernel, styles: Codes) -> Maps:
    """Scales the maps instead of the kernel, so that one convolution serves the whole batch."""
    demodulation = lax.rsqrt(styles**2 @ derived(layer, "energy", lambda: (kernel**2).sum((0, 1))) + 1e-8)
    x = x * styles[:, None, None].astype(x.dtype)
    x = _convolve(layer, x, kernel, resample.upsampling(x, kernel) if layer.upsample else None)
    return x * demodulation[:, None, None].astype(x.dtype)


bind = Rewrites({Conv.convolve: _conv, StyledConv.convolve: _styled_conv, Generator.upsample: resample.upsample}).bind
