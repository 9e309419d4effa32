"""FrankenMask (Fontanini et al., 2023) and the paper's ablations.

Every network has the same two halves: `encode` gives one code for each part, editing mixes those
codes, and `decode` turns them into class logits.
"""

import dataclasses
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, PRNGKeyArray

from face_core.errors import InputError, check_choice
from face_core.layers import leaky_relu
from fm_jax import cells, layers
from fm_jax.encoder import Labels, PartEncoder, plain_stages
from fm_jax.transformer import Codes, Transformer

KIND = "frankenmask"
Logits = Float[Array, "batch side side classes"]


@dataclasses.dataclass(frozen=True)
class Architecture:
    """A network's sizes. The defaults are the paper's."""

    network: str = "frankenmask"
    classes: int = 19
    resolution: int = 256
    stages: int = 7
    width: int = 32
    max_width: int = 2048
    min_decoder_width: int = 1
    code_size: int = 512
    transformer_layers: int = 6
    heads: int = 8
    feed_forward: int = 2048
    dropout: float = 0.1
    positions: str = "sinusoid"
    typical_parts: float = 12.4
    typical_outline: float = 35.0

    def __post_init__(self) -> None:
        check_choice("model.network", self.network, _NETWORKS)
        check_choice("model.positions", self.positions, ("sinusoid", "learned"))
        for name in "stages", "width", "max_width", "code_size", "heads", "feed_forward":
            if getattr(self, name) < 1:
                raise InputError(f"model.{name} must be 1 or more, not {getattr(self, name)}.")
        if self.transformer_layers < 0 or not 0 <= self.dropout < 1:
            raise InputError("model.transformer_layers must be 0 or more, and model.dropout from 0 to under 1.")
        if self.resolution % 2**self.stages or self.resolution < max(16, 2 << self.stages):
            raise InputError(
                f"With {self.stages} stages, model.resolution must be a multiple of {2**self.stages} "
                f"and at least {max(16, 2 << self.stages)}, not {self.resolution}."
            )
        if self.transformer_layers and self.code_size % self.heads:
            raise InputError(f"model.code_size ({self.code_size}) must be a multiple of model.heads ({self.heads}).")
        if not 1 <= self.parts <= cells.MAX_PARTS:
            raise InputError(f"FrankenMask takes 2 to {cells.MAX_PARTS + 1} classes, not {self.classes}.")

    @property
    def parts(self) -> int:
        return self.classes - 1

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(min(self.width << stage, self.max_width) for stage in range(self.stages))

    @property
    def code_shape(self) -> tuple[int, int]:
        return self.parts, self.code_size if self.network == "frankenmask" else self.resolution**2

    def first_weights(self, key: PRNGKeyArray) -> dict[str, Any]:
        blank = jnp.zeros((1, self.resolution, self.resolution), jnp.uint8)
        return dict(self.build().init(key, blank).get("params", {}))

    def build(self, dtype: DTypeLike = jnp.float32) -> "Network":
        return _NETWORKS[self.network](self, dtype)


def with_background(parts: Float[Array, "*pixels parts"]) -> Float[Array, "*pixels classes"]:
    """Background's logit is 1 where the parts' logits sum to 0 or less, else 0."""
    return jnp.concatenate([(parts.sum(-1, keepdims=True) <= 0).astype(parts.dtype), parts], -1)


def to_labels(logits: Logits) -> Labels:
    """The argmax, unrolled: on a CPU that is several times faster over so short an axis."""
    best, labels = logits[..., 0], jnp.zeros(logits.shape[:-1], jnp.uint8)
    for label in range(1, logits.shape[-1]):
        best, labels = jnp.maximum(best, logits[..., label]), jnp.where(logits[..., label] > best, label, labels)
    return labels


class Decoder(nn.Module):
    arch: Architecture
    dtype: DTypeLike

    @nn.compact
    def __call__(self, codes: Codes) -> Logits:
        widths = (*(max(width, self.arch.min_decoder_width) for width in self.arch.widths[::-1]), self.arch.parts)
        side = self.arch.resolution >> self.arch.stages
        flat = codes.reshape(len(codes), -1)
        init = layers.uniform_by_fan_in(flat.shape[-1])
        kernel = self.param("seed_kernel", init, (side * side * widths[0], flat.shape[-1])).astype(self.dtype)
        x = layers.wide_matmul(flat.astype(self.dtype), kernel) + self.param("seed_bias", init, kernel.shape[:1])
        x = nn.relu(x).astype(self.dtype).reshape(len(codes), side, side, -1)
        for stage, outputs in enumerate(widths[1:]):
            init = layers.uniform_by_fan_in(9 * widths[stage])
            x = layers.upsampling_conv(x, self.param(f"conv_{stage}", init, (outputs, 3, 3, widths[stage])))
            if stage < self.arch.stages - 1:  # The norm would cancel a bias.
                x = leaky_relu(layers.instance_norm(x))
        return with_background(x + self.param("bias", init, (self.arch.parts,)))


class Network(nn.Module):
    arch: Any
    dtype: DTypeLike

    def encode(self, labels: Labels) -> Codes:
        raise NotImplementedError

    def decode(self, codes: Codes, dropout_keys: PRNGKeyArray | None = None) -> Logits:
        raise NotImplementedError

    def labels(self, codes: Codes) -> Labels:
        return to_labels(self.decode(codes))

    def __call__(self, labels: Labels, dropout_keys: PRNGKeyArray | None = None) -> Logits:
        return self.decode(self.encode(labels), dropout_keys)

    @nn.nowrap
    def using(self, params: Any) -> Self:
        return self.bind({"params": params})


class FrankenMaskNetwork(Network):
    def setup(self) -> None:
        arch = self.arch
        self.encoder = PartEncoder(
            arch.parts, arch.widths, arch.code_size, arch.typical_parts, arch.typical_outline, self.dtype
        )
        self.transformer = Transformer(
            arch.transformer_layers,
            arch.heads,
            arch.feed_forward,
            arch.dropout,
            arch.positions == "learned",
            self.dtype,
        )
        self.decoder = Decoder(arch, self.dtype)

    def encode(self, labels: Labels) -> Codes:
        return self.encoder(labels)

    def relate(self, codes: Codes, dropout_keys: PRNGKeyArray | None = None) -> Codes:
        return self.transformer(codes, dropout_keys) if self.arch.transformer_layers else codes

    def decode(self, codes: Codes, dropout_keys: PRNGKeyArray | None = None) -> Logits:
        return self.decoder(self.relate(codes, dropout_keys))


class HardSwap(Network):
    """The ablation with no network: a part's code is its own plane, and later classes paint over earlier ones."""

    def encode(self, labels: Labels) -> Codes:
        return jax.nn.one_hot(labels.reshape(len(labels), -1), self.arch.classes, axis=1)[:, 1:]

    def decode(self, codes: Codes, dropout_keys: PRNGKeyArray | None = None) -> Logits:
        labels = ((codes >= 0.5) * jnp.arange(1, self.arch.classes)[:, None]).max(1)
        return jax.nn.one_hot(labels.reshape(len(codes), self.arch.resolution, -1), self.arch.classes)


class Autoencoder(HardSwap):
    """The ablation that redraws the hard-swapped mask through one code for the whole face."""

    @nn.compact
    def decode(self, codes: Codes, dropout_keys: PRNGKeyArray | None = None) -> Logits:
        arch = self.arch
        kernels = layers.downsampling_kernels(self, arch.parts, arch.widths)
        features = plain_stages(super().decode(codes)[..., 1:].astype(self.dtype), kernels)
        code = layers.dense(features.shape[-1], arch.code_size, self.dtype, "code")(features)
        return Decoder(arch, self.dtype, name="decoder")(code[:, None])


_NETWORKS: dict[str, type[Network]] = {
    "frankenmask": FrankenMaskNetwork,
    "autoencoder": Autoencoder,
    "hard_swap": HardSwap,
}
