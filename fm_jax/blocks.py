"""Residual blocks that normalise each pixel alone, so they take maps of any size."""

import einops
import flax.linen as nn
import jax

from face_core.nn import Maps
from face_core.nn.layers import Conv, rms_norm

QUIET = nn.initializers.variance_scaling(0.01, "fan_in", "normal")  # Each branch starts near zero.
_HEAD_WIDTH = 32


class ResidualBlock(nn.Module):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        inner = Conv(x.shape[-1], name="first")(nn.silu(rms_norm(x)))
        return x + Conv(x.shape[-1], kernel_init=QUIET, name="second")(nn.silu(rms_norm(inner)))


class AttentionBlock(nn.Module):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        projected, heads = Conv(3 * x.shape[-1], 1, name="inputs")(rms_norm(x)), max(1, x.shape[-1] // _HEAD_WIDTH)
        queries, keys, values = einops.rearrange(projected, "b y x (n h c) -> n b (y x) h c", n=3, h=heads)
        mixed = jax.nn.dot_product_attention(rms_norm(queries), rms_norm(keys), values, scale=2 / _HEAD_WIDTH**0.5)
        return x + Conv(x.shape[-1], 1, QUIET, name="output")(mixed.reshape(x.shape))
