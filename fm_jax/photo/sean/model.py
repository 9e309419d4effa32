"""SEAN's style encoder and generator (Zhu et al., 2020): https://arxiv.org/abs/1911.12861."""

import math
from collections.abc import Sequence
from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

from face_core.errors import InputError
from face_core.nn import Labels, Maps, convolution
from face_core.nn.layers import instance_norm, leaky_relu
from fm_jax.photo.sean.layers import STATISTICS, Block, Conv, Noise, Styles, bias, weights

KIND = "renderer"
# Each block's width, in multiples of the narrowest, and how many of the mask's pixels lie along one of its own.
BLOCKS = (16, 32), (16, 16), (16, 16), (8, 8), (4, 4), (2, 2), (1, 1)
_COARSEST = BLOCKS[0][1]


def one_hot(labels: Labels, step: int, classes: int, dtype: DTypeLike) -> Maps:
    """Shrinks as PyTorch's nearest does, which takes each cell's first pixel."""
    return jax.nn.one_hot(labels[:, ::step, ::step], classes, dtype=dtype)


def draw_noise(key: PRNGKeyArray, shape: tuple[int, ...]) -> list[Noise]:
    """For masks of this shape, a map for each norm of each block."""
    batch, height, width = shape
    shapes = [(3, height // step, width // step, 1) for _, step in BLOCKS]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    pieces = jnp.split(jax.random.normal(key, (batch, ends[-1])), ends[:-1], 1)  # A device draws its own rows.
    return [piece.reshape(batch, *shape) for piece, shape in zip(pieces, shapes, strict=True)]


class StyleEncoder(nn.Module):
    """Pools a style for each region. A bias before an instance norm does nothing, so only the last layer has one."""

    width: int
    style_size: int

    @nn.compact
    def __call__(self, photos: Maps, regions: Maps) -> Styles:
        def activate(x: Maps) -> Maps:
            return leaky_relu(instance_norm(x))

        x = convolution.pad(photos, 1, 1, "reflect")
        x = activate(convolution.general(x, weights(self, 3, 3, self.width, "conv_0"), stride=1, padding=0))
        for stage in 1, 2:
            kernel = weights(self, 3, x.shape[-1], 2 * x.shape[-1], f"conv_{stage}")
            x = activate(convolution.strided(x, kernel, 1))
        x = activate(convolution.transposed()(x, weights(self, 3, x.shape[-1], 2 * x.shape[-1], "conv_3"))[:, 1:, 1:])
        x = self.reflected_conv(x, weights(self, 3, x.shape[-1], self.style_size, "conv_4"))
        x = jnp.tanh(x + bias(self, self.style_size).astype(x.dtype))
        regions = jax.lax.collapse(regions, 1, 3).mT
        sums = jnp.matmul(regions, jax.lax.collapse(x, 1, 3), preferred_element_type=jnp.float32)
        return sums / jnp.maximum(1, regions.sum(-1, jnp.float32, keepdims=True))

    def reflected_conv(self, x: Maps, kernel: Array) -> Maps:
        return convolution.native(convolution.pad(x, 1, 1, "reflect"), kernel)


class SeanNet(nn.Module):
    """The defaults are the released checkpoint's. Pictures are from -1 to 1."""

    classes: int = 19
    resolution: int = 256
    width: int = 64
    hidden: int = 128
    encoder_width: int = 32
    style_size: int = 512
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.encoder = StyleEncoder(self.encoder_width, self.style_size)
        self.input = Conv(BLOCKS[0][0] * self.width)
        self.blocks = [Block(multiple * self.width, self.hidden) for multiple, _ in BLOCKS]
        self.output = Conv(3)

    def __call__(
        self, photos: Maps, labels: Labels, noise: Sequence[Noise], train: bool = False
    ) -> tuple[Maps, Styles]:
        styles = self.encode(photos, labels)
        return self.draw(labels, styles, noise, train), styles

    def encode(self, photos: Maps, labels: Labels) -> Styles:
        """A part that a face lacks has a style of zeros."""
        return self.encoder(photos.astype(self.dtype), one_hot(labels, 2, self.classes, self.dtype))

    def draw(self, labels: Labels, styles: Styles, noise: Sequence[Noise], train: bool = False) -> Maps:
        """The generator of Figure 4. Its last block takes no style."""
        x = self.input(one_hot(labels, _COARSEST, self.classes, self.dtype))
        for block, (_, step), maps in zip(self.blocks, BLOCKS, noise, strict=True):
            larger = labels.shape[1] // step // x.shape[1]
            x = einops.repeat(x, "b y x c -> b (y i) (x j) c", i=larger, j=larger)
            x = block(x, maps, one_hot(labels, step, self.classes, self.dtype), styles if step > 1 else None, train)
        return jnp.tanh(self.output(leaky_relu(x))).astype(jnp.float32)

    @nn.nowrap
    def sizes(self) -> dict[str, int]:
        names = "resolution", "width", "hidden", "encoder_width", "style_size"
        return {name: getattr(self, name) for name in names}

    @nn.nowrap
    def first_weights(self, key: PRNGKeyArray) -> dict[str, Any]:
        """`params`, `batch_stats` and the mean `styles`, which are zeros for a part that was never seen."""
        # At 32 px the first block sees one corner pixel, the same in every face, and batch norm divides by nothing.
        if self.resolution <= _COARSEST or self.resolution % _COARSEST:
            raise InputError(f"model.resolution must be a multiple of {_COARSEST} from 64, not {self.resolution}.")
        labels = jnp.zeros((1, _COARSEST, _COARSEST), jnp.uint8)
        inputs = jnp.zeros((*labels.shape, 3)), labels, draw_noise(key, labels.shape)
        variables = self.init(key, *inputs, mutable=["params", STATISTICS])
        return {**variables, "styles": {"mean": jnp.zeros((self.classes, self.style_size))}}


def has_style(styles: Array | np.ndarray) -> Any:
    return (styles != 0).any(-1, keepdims=True)
