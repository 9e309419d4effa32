"""The painter's network. It mixes the photo, the hint and a smooth fill, relights the mix, and adds what is missing."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import PRNGKeyArray

from face_core.data.colours import Photo
from face_core.nn import Maps, filters
from face_core.parts import FACE
from fm_jax.photo.painter import repair
from fm_jax.photo.painter.scenes import Scene, plane
from fm_jax.photo.painter.unet import UNet

KIND, REPAIR, FIELDS = "painter", "repair", ("image", "mask")
_WIDEST_REPAIR = 8
_FIRST_TRUST = 3.0  # The logit by which given pixels start ahead of the fill.


class Painting(NamedTuple):
    """Each gain says how much of its source's fine detail is in the picture, so that a larger copy can add its own."""

    picture: Maps
    photo_gain: Maps
    hint_gain: Maps


def smooth_fill(scene: Scene) -> Photo:
    """Each kind of surface, spread from its nearest known pixels. Features and accessories get the skin's colour."""
    fill = filters.spread(scene.photo, plane(scene.labels, "skin", "nose", "neck", "ears") & ~scene.hole)
    known = jnp.where(scene.hole[..., None], scene.hint, scene.photo)
    for parts, takes_hint in (["background"], False), (["mouth"], False), (["hair", "hat"], True), (["cloth"], True):
        surface = plane(scene.labels, *parts)
        colours = filters.spread(known, surface & (~scene.hole | scene.is_hinted & takes_hint))
        fill = jnp.where(surface[..., None], colours, fill)
    return fill


class PainterNet(nn.Module):
    """Takes a batch of scenes, and (batch, side, side, 1) of normal noise to make texture from."""

    width: int = 32
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, scene: Scene, noise: Maps) -> Painting:
        is_kept, is_hinted, reach = ~scene.hole[..., None], scene.is_hinted[..., None], scene.reach[..., None]
        photo, hint, fill = scene.photo * is_kept, scene.hint * is_hinted, jax.vmap(smooth_fill)(scene)
        given = 2 * photo, 2 * hint, 2 * fill, is_kept, is_hinted, reach, noise, jax.nn.one_hot(scene.labels, len(FACE))
        widths = self.width // 2, *(self.width * times for times in (2, 3, 4, 6))
        outputs = UNet(8, widths, (1, 1, 2, 3), name="unet")(jnp.concatenate([x.astype(self.dtype) for x in given], -1))
        trust, log_gain, added = jnp.split(outputs, [2, 5], -1)
        odds = jnp.exp((trust + _FIRST_TRUST).clip(-20, 20)) * jnp.concatenate([is_kept, is_hinted], -1)
        gain = reach * jnp.exp(jnp.tanh(log_gain)) / (1 + odds.sum(-1, keepdims=True))
        photo_gain, hint_gain = gain * odds[..., :1] + (1 - reach), gain * odds[..., 1:]
        light = photo_gain * (photo + 1) + hint_gain * (hint + 1) + gain * (fill + 1) + reach * added
        return Painting(light - 1, photo_gain, hint_gain)


def networks(width: int, dtype: DTypeLike = jnp.float32) -> tuple[PainterNet, repair.RepairNet]:
    return PainterNet(width, dtype), repair.RepairNet(min(width // 2, _WIDEST_REPAIR), dtype)


def first_weights(width: int, key: PRNGKeyArray) -> dict[str, Any]:
    (painter, repairer), (painter_key, repair_key) = networks(width), jax.random.split(key)
    colours, region, labels = jnp.zeros((1, 16, 16, 3)), jnp.zeros((1, 16, 16), bool), jnp.zeros((1, 16, 16), "uint8")
    scene = Scene(colours, region, colours, region, labels, colours[..., 0])
    planes = jax.vmap(repair.planes)(repair.Draft(labels, region, region, region))
    return {
        KIND: painter.init(painter_key, scene, colours[..., :1], mutable="params")["params"],
        REPAIR: repairer.init(repair_key, planes, mutable="params")["params"],
    }
