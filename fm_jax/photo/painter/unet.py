"""A U-Net with attention at its coarsest level. It normalises each pixel alone, so it takes pictures of any size."""

import einops
import flax.linen as nn
import jax.numpy as jnp

from face_core.nn import Maps, convolution
from face_core.nn.layers import Conv, rms_norm
from fm_jax.blocks import QUIET, AttentionBlock, ResidualBlock


class UNet(nn.Module):
    """(batch, side, side, channels) -> float32 (batch, side, side, outputs).

    `widths` has the channels at the full side, at half of it and so on. `depths` has the blocks from the half side on.
    """

    outputs: int
    widths: tuple[int, ...]
    depths: tuple[int, ...]

    @nn.compact
    def __call__(self, inputs: Maps) -> Maps:
        side, (fine, *widths) = inputs.shape[1], self.widths
        inputs = convolution.pad(inputs, 0, -side % 2 ** len(widths), "edge")
        x, skips = einops.rearrange(inputs, "b (y i) (x j) c -> b y x (i j c)", i=2, j=2), []
        for level, (width, depth) in enumerate(zip(widths, self.depths, strict=True)):
            x = einops.reduce(x, "b (y 2) (x 2) c -> b y x c", "mean") if level else x
            x = Conv(width, 1, name=f"down_{level}")(x)
            for block in range(depth):
                x = ResidualBlock(name=f"encode_{level}_{block}")(x)
                if level == len(widths) - 1:
                    x = AttentionBlock(name=f"attend_{block}")(x)
            skips.append(x)
        for level in reversed(range(len(widths) - 1)):
            x = skips[level] + einops.repeat(
                Conv(widths[level], 1, name=f"up_{level}")(x), "b y x c -> b (y 2) (x 2) c"
            )
            for block in range(self.depths[level]):
                x = ResidualBlock(name=f"decode_{level}_{block}")(x)
        x = convolution.interleave(Conv(4 * fine, 1, name="up")(rms_norm(x))) + Conv(fine, 1, name="skip")(inputs)
        x = nn.silu(Conv(fine, name="fine")(nn.silu(x)))
        return Conv(self.outputs, 1, QUIET, name="head")(x)[:, :side, :side].astype(jnp.float32)
