"""FrankenMask with each part's code laid out as a coarse grid, as in `fm.py:small`.

The paper flattens the encoder's last maps into a code, and draws from all the codes through one dense layer. Those two
layers must learn each outline again at every place. Here they are convolutions, and the transformer is the paper's.
"""

import functools

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from face_core.nn import Labels, Maps, convolution
from face_core.nn.layers import Conv, rms_norm
from fm_jax.architecture import Architecture
from fm_jax.blocks import AttentionBlock, ResidualBlock
from fm_jax.model import Codes, FrankenMaskNet, Logits, Planes, Transformer

_PATCH_STAGES = 4  # The encoder starts from patches of 16 px, halved: a plane of two values has little in each pixel.
_PATCH = 2 ** (_PATCH_STAGES - 1)
_COARSE_BLOCKS = 3


def _halved_patches(masks: Planes | Labels, classes: int) -> Maps:
    """Each part's plane at half its side, as (batch * parts, rows, columns, pixels of a patch)."""
    corners = einops.rearrange(masks, "b (y i p) (x j q) ... -> (p q) b ... y x (i j)", i=_PATCH, j=_PATCH, p=2, q=2)
    corners = jax.lax.optimization_barrier(corners)  # Or XLA reorders every plane's pixels, and not the labels.
    planes = (jax.nn.one_hot(corner, classes, axis=1) if masks.ndim == 3 else corner for corner in corners)
    return jax.lax.collapse(functools.reduce(jnp.add, planes)[:, 1:] / len(corners), 0, 2)


class GridEncoder(nn.Module):
    """(batch, side, side, classes) -> (batch, parts, code_size). Every part's plane goes through the same layers."""

    arch: Architecture
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, masks: Planes | Labels) -> Codes:
        x = _halved_patches(masks, self.arch.classes).astype(self.dtype)
        for stage, width in enumerate(self.arch.widths[_PATCH_STAGES - 2 : -1]):
            x = einops.rearrange(x, "b (y i) (x j) c -> b y x (i j c)", i=2, j=2) if stage else x
            x = nn.relu(Conv(width // 2, 1, nn.initializers.he_normal(), name=f"merge_{stage}")(x))
        x = nn.relu(Conv(2 * x.shape[-1], 1, nn.initializers.he_normal(), name="mix")(x))
        cells = Conv(self.arch.code_size // self.arch.grid**2, 1, name="code")(x)
        return cells.reshape(len(masks), self.arch.parts, -1).astype(jnp.float32)


class GridDecoder(nn.Module):
    """(batch, parts, code_size) -> logits of (batch, side, side, classes)."""

    arch: Architecture
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, codes: Codes, train: bool = False) -> Logits:
        """Training takes the logits at half the side, where the loss costs a quarter."""
        arch, (coarsest, *finer) = self.arch, reversed(self.arch.widths[1:])
        cells = einops.rearrange(codes, "b part (y x c) -> b y x (part c)", y=arch.grid, x=arch.grid)
        x = Conv(coarsest, 1, name="seed")(cells.astype(self.dtype))
        for block in range(_COARSE_BLOCKS):
            x = AttentionBlock(name=f"attend_{block}")(ResidualBlock(name=f"coarse_{block}")(x))
        for stage, width in enumerate(finer):
            x = convolution.interleave(Conv(4 * width, 1, name=f"up_{stage}")(x))
            x = ResidualBlock(name=f"fine_{stage}")(x)
        logits = convolution.interleave(Conv(4 * arch.classes, 1, name="head")(rms_norm(x)))
        shape = len(codes), arch.resolution, arch.resolution, arch.classes
        return logits if train else jax.image.resize(logits, shape, "linear")


class GridNet(FrankenMaskNet):
    def setup(self) -> None:
        self.encoder = GridEncoder(self.arch, self.dtype)  # type: ignore[assignment]
        self.transformer = Transformer(self.arch, self.dtype)
        self.decoder = GridDecoder(self.arch, self.dtype)  # type: ignore[assignment]
