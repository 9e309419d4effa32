"""SEAN's style encoder and generator."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

from face_core import convolution
from face_core.convolution import Maps
from face_core.errors import InputError
from face_core.layers import leaky_relu
from fm_jax.encoder import Labels
from fm_jax.layers import instance_norm
from fm_jax.renderer.sean.layers import STATISTICS, Block, Condition, Conv, Noise, Styles, bias, conv3x3, weights
from fm_jax.renderer.sean.windows import Distinct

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


def transposed_conv(x: Maps, kernel: Array) -> Maps:
    """PyTorch's 3x3 of stride 2, padding 1 and output padding 1, as four convolutions at the low resolution."""
    taps = {0: [(1, 0)], 1: [(2, 0), (0, 1)]}  # By the output's parity: a tap, and the offset of the pixel it meets.
    padded, (_, height, width, _) = convolution.pad(x, 0, 1), x.shape
    phases = []
    for rows, columns in ((taps[i], taps[j]) for i in taps for j in taps):
        views = [padded[:, y : y + height, x : x + width] for _, y in rows for _, x in columns]
        matrix = jnp.stack([kernel[i, j] for i, _ in rows for j, _ in columns])
        phases.append(convolution.pointwise(jnp.concatenate(views, -1), matrix))
    return einops.rearrange(phases, "(i j) b y x c -> b (y i) (x j) c", i=2)


class StyleEncoder(nn.Module):
    """A bias before an instance norm does nothing, so only the last layer has one."""

    width: int
    style_size: int

    @nn.compact
    def __call__(self, photos: Maps, regions: Maps) -> Styles:
        def activate(x: Maps) -> Maps:
            return leaky_relu(instance_norm(x))

        x = activate(
            convolution.general(
                convolution.pad(photos, 1, 1, "reflect"), weights(self, 3, 3, self.width, "conv_0"), 1, 0
            )
        )
        for stage in 1, 2:
            kernel = weights(self, 3, x.shape[-1], 2 * x.shape[-1], f"conv_{stage}")
            x = activate(convolution.strided(x, kernel, 1))
        x = activate(transposed_conv(x, weights(self, 3, x.shape[-1], 2 * x.shape[-1], "conv_3")))
        # Padded on to a side that suits the tiled convolution.
        side, kernel = x.shape[1], weights(self, 3, x.shape[-1], self.style_size, "conv_4")
        x = conv3x3(self, convolution.pad(convolution.pad(x, 1, 1, "reflect"), 0, 6), kernel)[
            :, 1 : side + 1, 1 : side + 1
        ]
        x = jnp.tanh(x + bias(self, self.style_size).astype(x.dtype))
        regions = jax.lax.collapse(regions, 1, 3).mT
        sums = jnp.matmul(regions, jax.lax.collapse(x, 1, 3), preferred_element_type=jnp.float32)
        return sums / jnp.maximum(1, regions.sum(-1, jnp.float32, keepdims=True))


class Network(nn.Module):
    """The defaults are the released checkpoint's. Pictures are from -1 to 1."""

    classes: int = 19
    resolution: int = 256
    width: int = 64
    hidden: int = 128
    encoder_width: int = 32
    style_size: int = 512
    dtype: DTypeLike = jnp.float32
    training: bool = False

    def setup(self) -> None:
        self.encoder = StyleEncoder(self.encoder_width, self.style_size)
        self.input = Conv(BLOCKS[0][0] * self.width)
        self.blocks = [Block(multiple * self.width, self.hidden, self.training) for multiple, _ in BLOCKS]
        self.output = Conv(3)

    def __call__(self, photos: Maps, labels: Labels, noise: Sequence[Noise]) -> tuple[Maps, Styles]:
        styles = self.encode(photos, labels)
        return self.draw(labels, styles, noise), styles

    def encode(self, photos: Maps, labels: Labels) -> Styles:
        """A part that a face lacks has a style of zeros."""
        return self.encoder(photos.astype(self.dtype), one_hot(labels, 2, self.classes, self.dtype))

    def draw(self, labels: Labels, styles: Styles, noise: Sequence[Noise], tables: Mapping[int, Distinct] = {}) -> Maps:
        """`tables` holds a single mask's distinct windows. They change only the speed."""
        x = self.input(one_hot(labels, _COARSEST, self.classes, self.dtype))
        for block, (_, step), own_noise in zip(self.blocks, BLOCKS, noise, strict=True):
            if distinct := tables.get(step):
                windows = jax.nn.one_hot(distinct.small, self.classes, dtype=self.dtype).reshape(
                    1, -1, 1, 9 * self.classes
                )
            else:
                windows = convolution.patches(one_hot(labels, step, self.classes, self.dtype), 3, 1, 1)
            larger = labels.shape[1] // step // x.shape[1]
            x = einops.repeat(x, "b y x c -> b (y i) (x j) c", i=larger, j=larger)
            x = block(x, own_noise, Condition(windows, styles if step > 1 else None, distinct))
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
        variables = self.init(
            key, jnp.zeros((*labels.shape, 3)), labels, draw_noise(key, labels.shape), mutable=["params", STATISTICS]
        )
        return {**variables, "styles": {"mean": jnp.zeros((self.classes, self.style_size))}}


def has_style(styles: Array | np.ndarray) -> Any:
    return (styles != 0).any(-1, keepdims=True)
