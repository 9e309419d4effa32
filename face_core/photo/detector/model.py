"""ResNet-18's first two stages under a small U-Net. Each cell of its output says how the face there is framed."""

from typing import Any, NamedTuple

import einops
import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

from face_core.nn import Maps, convolution
from face_core.nn.layers import Conv, rms_norm
from face_core.nn.pretrained.resnet import ResNet

KIND, FIELDS = "detector", ("image", "mask", "sketch")
STAGES = 2
CELL, SIDE_STEP = 8, 32
USUAL_RADIUS = 40  # Pixels. A crop's radius is half its side, and about the width of its face.
_PRIOR_LOGIT = -5  # Few cells hold a face.


class Cells(NamedTuple):
    """Two logits, and a crop: the way to its centre in radii (2), its log radius (1), and its unit axis (2)."""

    is_face: Array
    is_drawn: Array
    framing: Array


def cell_centres(height: int, width: int) -> np.ndarray:
    """As x + iy, in a picture of this size."""
    y, x = (np.indices((height // CELL, width // CELL)) + 0.5) * CELL
    return x + 1j * y


class _Block(nn.Module):
    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        return x + Conv(x.shape[-1], name="conv")(nn.relu(rms_norm(x)))


class DetectorNet(nn.Module):
    """Takes pictures from -1 to 1, whose sides are multiples of `SIDE_STEP`."""

    width: int = 64
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: Maps) -> Cells:
        x, skips = ResNet(self.width, STAGES, name="trunk").maps(pictures.astype(self.dtype))[-1], []
        for level, depth in enumerate((2, 4)):
            skips.append(x := rms_norm(x))
            x = einops.rearrange(x, "b (y i) (x j) c -> b y x (i j c)", i=2, j=2)
            x = Conv(3 * self.width // 2, 1, name=f"down_{level}")(x)
            for block in range(depth):
                x = _Block(name=f"encode_{level}_{block}")(x)
        for level in 1, 0:
            x = convolution.interleave(Conv(4 * self.width, 1, name=f"up_{level}")(rms_norm(x)))
            x += Conv(self.width, 1, name=f"skip_{level}")(skips[level])
            for block in range(2):
                x = _Block(name=f"decode_{level}_{block}")(x)
        outputs = Conv(7, 1, name="head")(nn.relu(rms_norm(x))).astype(jnp.float32)
        return Cells(outputs[..., 0] + _PRIOR_LOGIT, outputs[..., 1], outputs[..., 2:])

    @nn.nowrap
    def first_weights(self, key: PRNGKeyArray) -> Any:
        return self.init(key, jnp.zeros((1, SIDE_STEP, SIDE_STEP, 3)), mutable="params")["params"]
