"""The paper's two ablations, and the choice among all of FrankenMask's networks."""

from collections.abc import Mapping
from typing import Any

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from face_core.nn import Labels, precision
from fm_jax import model
from fm_jax.architecture import Architecture
from fm_jax.compact.network import NAME, CompactArchitecture, CompactNet
from fm_jax.grid.network import GridNet
from fm_jax.model import Codes, FrankenMaskNet, Logits, Planes

Net = FrankenMaskNet | CompactNet


class HardSwap(FrankenMaskNet):
    """No weights: a part's code is its own plane, and later classes paint over earlier ones."""

    def encode(self, masks: Planes | Labels) -> Codes:
        return einops.rearrange(model.to_planes(masks, self.arch.classes)[..., 1:], "b y x part -> b part (y x)")

    def decode(self, codes: Codes, train: bool = False) -> Logits:
        labels = ((codes >= 0.5) * jnp.arange(1, self.arch.classes)[:, None]).max(1)
        return jax.nn.one_hot(labels.reshape(len(codes), self.arch.resolution, -1), self.arch.classes)


class Autoencoder(HardSwap):
    """Redraws the hard-swapped mask through one code for the whole face."""

    @nn.compact
    def decode(self, codes: Codes, train: bool = False) -> Logits:
        kernels = model.downsampling_kernels(self, self.arch.parts, self.arch.widths)
        features = model.downsample(super().decode(codes)[..., 1:].astype(self.dtype), kernels)
        return self.decoder(model.dense(features, self.arch.code_size, self.dtype, "code"))


def build(sizes: Mapping[str, Any], dtype: str = "auto") -> Net:
    """The network for a config's or an export's `model` fields."""
    if sizes.get("network") == NAME:
        return CompactNet(CompactArchitecture(**sizes), precision.compute_dtype(dtype))
    arch, kinds = Architecture(**sizes), {"grid": GridNet, "autoencoder": Autoencoder, "hard_swap": HardSwap}
    return kinds.get(arch.network, FrankenMaskNet)(arch, precision.compute_dtype(dtype))


def first_weights(net: Net, key: PRNGKeyArray) -> dict[str, Any]:
    blank = jnp.zeros((1, net.arch.resolution, net.arch.resolution), jnp.uint8)
    return dict(net.init(key, blank, method="read" if isinstance(net, CompactNet) else None).get("params", {}))
