"""FrankenMask (Fontanini et al., 2023): https://doi.org/10.1016/j.patrec.2023.10.010.

One encoder maps each part of a mask to a code, a transformer adapts the codes to one another, and a decoder draws the
whole mask from them. Editing mixes two faces' codes before the transformer. `fast/` has quicker forms of these layers.
"""

import math
from collections.abc import Callable, Sequence

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from face_core.nn import Labels, Maps, convolution
from face_core.nn.layers import EPSILON, instance_norm, leaky_relu
from fm_jax.architecture import MAX_PACKED_PARTS, Architecture

Planes = Float[Array, "batch side side classes"]  # A one-hot or soft mask, background first.
Logits = Planes
Codes = Float[Array, "batch parts code"]
Kernel = Float[Array, "outputs taps taps inputs"]


def to_planes(masks: Planes | Labels, classes: int) -> Planes:
    return jax.nn.one_hot(masks, classes) if masks.ndim == 3 else masks


def uniform(fan_in: int) -> Callable[..., Array]:
    """PyTorch's default initialiser, for weights and biases alike."""
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(key, shape, dtype, -1, 1) / math.sqrt(fan_in)


def dense(x: Array, outputs: int, dtype: DTypeLike, name: str) -> Array:
    init = uniform(x.shape[-1])
    return nn.Dense(outputs, dtype=dtype, kernel_init=init, bias_init=init, name=name)(x)


def downsampling_kernels(module: nn.Module, channels: int, widths: Sequence[int]) -> list[Kernel]:
    sizes = enumerate(zip((channels, *widths), widths, strict=False))
    return [module.param(f"conv_{i}", uniform(16 * inputs), (outputs, 4, 4, inputs)) for i, (inputs, outputs) in sizes]


def downsample(x: Maps, kernels: Sequence[Kernel]) -> Float[Array, "batch features"]:
    """Each stage is a 4x4 convolution of stride 2, instance norm and leaky ReLU. The norm would cancel a bias."""
    for kernel in kernels:
        x = leaky_relu(instance_norm(convolution.general(x, kernel, stride=2, padding=1, layout="OHWI")))
    return x.reshape(len(x), -1)


class Encoder(nn.Module):
    """The part encoder: (batch, side, side, classes) -> (batch, parts, code_size). It leaves the background out."""

    arch: Architecture = Architecture()
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, masks: Planes | Labels) -> Codes:
        if self.arch.parts > MAX_PACKED_PARTS:  # `fast/` packs only class ids.
            masks = to_planes(masks, self.arch.classes)
        features = self.features(masks, downsampling_kernels(self, 1, self.arch.widths))
        codes = dense(features, self.arch.code_size, self.dtype, "code")
        return codes.reshape(len(masks), self.arch.parts, -1).astype(jnp.float32)

    def features(self, masks: Planes | Labels, kernels: Sequence[Kernel]) -> Float[Array, "batch*parts features"]:
        """Every part's plane goes through the same convolutions."""
        planes = einops.rearrange(to_planes(masks, self.arch.classes)[..., 1:], "b y x part -> (b part) y x 1")
        # An empty plane's features are zero anyway, but each norm would multiply its gradient by 316.
        return downsample(planes.astype(self.dtype), kernels) * planes.any((1, 2))


def sinusoids(parts: int, code_size: int) -> Float[np.ndarray, "parts code"]:
    """The positional encoding of Vaswani et al. (2017), section 3.5."""
    columns = np.arange(code_size)
    angles = np.arange(parts)[:, None] / 10000 ** (columns // 2 * 2 / code_size)
    return np.where(columns % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


class TransformerLayer(nn.Module):
    """A post-norm layer: Vaswani et al., equation 1 (attention) and equation 2 (feed-forward)."""

    arch: Architecture
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Codes, train: bool) -> Codes:
        size, drop = self.arch.code_size, nn.Dropout(self.arch.dropout, deterministic=not train)
        qkv = nn.Dense(3 * size, dtype=self.dtype, kernel_init=nn.initializers.xavier_uniform(), name="qkv")(x)
        query, key, value = einops.rearrange(qkv, "... p (three h d) -> three ... h p d", three=3, h=self.arch.heads)
        scores = jnp.matmul(query, key.mT, preferred_element_type=jnp.float32) / math.sqrt(query.shape[-1])
        attended = einops.rearrange(drop(nn.softmax(scores)).astype(self.dtype) @ value, "... h p d -> ... p (h d)")
        x += drop(nn.Dense(size, dtype=self.dtype, kernel_init=uniform(size), name="output")(attended))
        x = nn.LayerNorm(EPSILON, use_fast_variance=False, name="attention_norm")(x)
        hidden = drop(nn.relu(dense(x, self.arch.feed_forward, self.dtype, "expand")))
        x += drop(dense(hidden, size, self.dtype, "shrink"))
        return nn.LayerNorm(EPSILON, use_fast_variance=False, name="output_norm")(x)


class Transformer(nn.Module):
    """Adapts each code to the others: (..., parts, code_size) -> the same. With `train`, it needs a dropout key."""

    arch: Architecture = Architecture()
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, codes: Codes, train: bool = False) -> Codes:
        if not self.arch.transformer_layers:  # The paper's ablation.
            return codes
        shape, is_learned = codes.shape[-2:], self.arch.positions == "learned"
        x = codes + (self.param("positions", nn.initializers.zeros, shape) if is_learned else sinusoids(*shape))
        for index in range(self.arch.transformer_layers):
            x = TransformerLayer(self.arch, self.dtype, name=f"layer_{index}")(x, train)
        return x


class Decoder(nn.Module):
    """Draws the concatenated codes: (batch, parts, code_size) -> logits of (batch, side, side, classes)."""

    arch: Architecture = Architecture()
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, codes: Codes, train: bool = False) -> Logits:
        arch, flat = self.arch, codes.reshape(len(codes), -1).astype(self.dtype)
        widths = [*(max(width, arch.min_decoder_width) for width in reversed(arch.widths)), arch.parts]
        side, init = arch.grid, uniform(flat.shape[-1])
        kernel = self.param("seed_kernel", init, (side * side * widths[0], flat.shape[-1])).astype(self.dtype)
        x = nn.relu(self.project(flat, kernel) + self.param("seed_bias", init, kernel.shape[:1]))
        x = x.astype(self.dtype).reshape(len(codes), side, side, -1)
        for stage, outputs in enumerate(widths[1:]):
            init = uniform(9 * widths[stage])
            x = self.upsample(x, self.param(f"conv_{stage}", init, (outputs, 3, 3, widths[stage])))
            if stage < arch.stages - 1:
                x = leaky_relu(instance_norm(x))
        parts = x + self.param("bias", init, (arch.parts,))
        background = parts.sum(-1, keepdims=True) <= 0  # The authors' hard logit of 0 or 1, which has no gradient.
        return jnp.concatenate([background.astype(parts.dtype), parts], -1)

    def project(self, flat: Array, kernel: Float[Array, "outputs inputs"]) -> Array:
        return flat @ kernel.T

    def upsample(self, x: Maps, kernel: Kernel) -> Maps:
        """Nearest-neighbour doubling, edge padding and a 3x3 convolution."""
        return convolution.native(convolution.pad(x.repeat(2, 1).repeat(2, 2), 1, 1, "edge"), kernel, layout="OHWI")


class FrankenMaskNet(nn.Module):
    """The whole network: planes of (batch, side, side, classes), or class ids, -> logits of the planes' shape."""

    arch: Architecture = Architecture()
    dtype: DTypeLike = jnp.float32

    def setup(self) -> None:
        self.encoder = Encoder(self.arch, self.dtype)
        self.transformer = Transformer(self.arch, self.dtype)
        self.decoder = Decoder(self.arch, self.dtype)

    def encode(self, masks: Planes | Labels) -> Codes:
        return self.encoder(masks)

    def decode(self, codes: Codes, train: bool = False) -> Logits:
        return self.decoder(self.transformer(codes, train))

    def __call__(self, masks: Planes | Labels, train: bool = False) -> Logits:
        return self.decode(self.encode(masks), train)
