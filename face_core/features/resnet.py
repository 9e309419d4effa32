"""ResNet-18's trunk. Its batch norms are fixed scales and biases, so a result does not depend on the batch."""

import re
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float

from face_core import convolution
from face_core.convolution import Maps
from face_core.errors import InputError
from face_core.features import weights

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


class _Conv(nn.Module):
    outputs: int
    taps: int
    halve: bool = False

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.taps, self.taps, x.shape[-1], self.outputs))
        kernel *= self.param("scale", nn.initializers.ones, (self.outputs,))
        x = convolution.strided(x, kernel, self.taps // 2) if self.halve else convolution.conv3x3(x, kernel)
        return x + self.param("bias", nn.initializers.zeros, (self.outputs,)).astype(x.dtype)


class ResNet(nn.Module):
    """Returns the pooled features of pictures from -1 to 1. ResNet-18 has the default sizes."""

    width: int = 64
    stages: int = 4

    @nn.compact
    def __call__(self, pictures: Maps) -> Float[Array, "batch features"]:
        x = (((pictures + 1) / 2 - _MEAN) / _DEVIATION).astype(pictures.dtype)
        x = nn.max_pool(nn.relu(_Conv(self.width, 7, halve=True, name="conv1")(x)), (3, 3), (2, 2), [(1, 1)] * 2)
        for stage in range(self.stages):
            for block in 0, 1:
                name, width, halve = f"layer{stage + 1}_{block}", self.width << stage, stage > 0 and block == 0
                inner = _Conv(width, 3, name=f"{name}_conv2")(nn.relu(_Conv(width, 3, halve, name=f"{name}_conv1")(x)))
                x = nn.relu(inner + (_Conv(width, 1, halve, name=f"{name}_downsample_0")(x) if halve else x))
        return x.mean((1, 2), dtype=jnp.float32)


def load(source: str) -> dict[str, Any]:
    """Reads torchvision's or timm's weights, with each batch norm's statistics folded in."""
    state, flat = weights.load(source), dict[tuple[str, str], np.ndarray]()
    for conv in (key.removesuffix(".weight") for key, value in state.items() if value.ndim == 4):
        norm = re.sub(r"downsample\.0", "downsample.1", conv.replace("conv", "bn"))
        try:
            scale = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"].astype(np.float32) + 1e-5)
            bias = state[f"{norm}.bias"] - scale * state[f"{norm}.running_mean"]
        except KeyError as error:
            raise InputError(f"{source} is not a ResNet in torchvision's layout: it lacks {error}.") from None
        layer = {"kernel": weights.kernel(state[f"{conv}.weight"]), "scale": scale, "bias": bias}
        flat |= {(conv.replace(".", "_"), leaf): value for leaf, value in layer.items()}
    return traverse_util.unflatten_dict(flat)
