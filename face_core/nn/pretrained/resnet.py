"""ResNet-18's trunk. Its batch norms are fixed scales and biases, so a result does not depend on the batch."""

import re
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, PRNGKeyArray

from face_core.errors import InputError
from face_core.io import bundle
from face_core.nn import Maps, convolution
from face_core.nn.pretrained import weights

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
    """Takes pictures from -1 to 1. ResNet-18 has the default sizes. No gradient reaches the `frozen` first maps."""

    width: int = 64
    stages: int = 4
    frozen: int = 0

    def __call__(self, pictures: Maps) -> Float[Array, "batch features"]:
        return self.maps(pictures)[-1].mean((1, 2), dtype=jnp.float32)

    @nn.compact
    def maps(self, pictures: Maps) -> list[Maps]:
        """The features of the stem and of each stage, at 1/2, 1/4 and so on of the picture's side."""
        maps: list[Maps] = []

        def keep(x: Maps) -> Maps:
            maps.append(jax.lax.stop_gradient(x) if len(maps) < self.frozen else x)
            return maps[-1]

        x = (((pictures + 1) / 2 - _MEAN) / _DEVIATION).astype(pictures.dtype)
        x = keep(nn.relu(_Conv(self.width, 7, halve=True, name="conv1")(x)))
        x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1)] * 2)
        for stage in range(self.stages):
            for block in 0, 1:
                name, width, halve = f"layer{stage + 1}_{block}", self.width << stage, stage > 0 and block == 0
                inner = _Conv(width, 3, name=f"{name}_conv2")(nn.relu(_Conv(width, 3, halve, name=f"{name}_conv1")(x)))
                x = nn.relu(inner + (_Conv(width, 1, halve, name=f"{name}_downsample_0")(x) if halve else x))
            x = keep(x)
        return maps

    @nn.nowrap
    def first_weights(self, key: PRNGKeyArray) -> Any:
        return self.init(key, jnp.zeros((1, 32, 32, 3)))["params"]


def load(source: str, width: int = 64, stages: int = 4) -> dict[str, Any]:
    """Reads torchvision's or timm's weights, with each batch norm's statistics folded in."""
    state, flat = weights.load(source), dict[tuple[str, str], np.ndarray]()
    dropped = tuple(f"layer{stage + 1}." for stage in range(stages, 4))
    for conv in (key.removesuffix(".weight") for key in state if state[key].ndim == 4 and not key.startswith(dropped)):
        norm = re.sub(r"downsample\.0", "downsample.1", conv.replace("conv", "bn"))
        try:
            scale, bias = weights.norm(state, norm, 1e-5)
        except KeyError as error:
            raise InputError(f"{source} is not a ResNet in torchvision's layout: it lacks {error}.") from None
        layer = {"kernel": weights.kernel(state[f"{conv}.weight"]), "scale": scale, "bias": bias}
        flat |= {(conv.replace(".", "_"), leaf): value for leaf, value in layer.items()}
    trunk = traverse_util.unflatten_dict(flat)
    bundle.check_weights(trunk, ResNet(width, stages).first_weights, source)
    return trunk


def with_unit_filters(trunk: dict[str, Any]) -> dict[str, Any]:
    """The same function, with each filter's length moved into its scale, so that one rate suits any weights."""
    lengths = {name: np.sqrt((layer["kernel"] ** 2).sum((0, 1, 2))) + 1e-8 for name, layer in trunk.items()}
    return {
        name: layer | {"kernel": layer["kernel"] / lengths[name], "scale": layer["scale"] * lengths[name]}
        for name, layer in trunk.items()
    }
