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
_STRAND_CONTRAST = 0.2  # A network is slow to find out that noise can be hair, so the fill starts out so.
_LEEWAY = 2.5  # Times a backdrop's mean deviation from its smooth fill.
_SKIN_SMOOTHING = 0.75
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


def calmed(scene: Scene, picture: Photo) -> Photo:
    """The critic wants texture everywhere, which shows as ripples on a plain wall and blotches on a bared forehead.

    So a backdrop changes by no more than its own roughness, new skin is smoothed, and new hair keeps the old one's hue.
    """
    fill, is_drawn_hair = smooth_fill(scene), plane(scene.labels, "hair") & scene.hole & ~scene.is_hinted
    tinted = (fill + 1) * (picture + 1).sum(-1, keepdims=True) / ((fill + 1).sum(-1, keepdims=True) + 1e-3) - 1
    picture += ((2 * filters.blurred(is_drawn_hair, 2) - 1).clip(0) * scene.hole)[..., None] * (tinted - picture)
    is_skin = plane(scene.labels, "skin")
    bared = (5 * filters.blurred(is_skin, 2) - 4).clip(0) * filters.blurred(scene.hole, 1) * scene.hole
    picture += _SKIN_SMOOTHING * bared[..., None] * (filters.blurred_within(picture, is_skin, 3) - picture)
    is_backdrop = plane(scene.labels, "background")
    limit = _LEEWAY * filters.spread(jnp.abs(scene.photo - fill), is_backdrop & ~scene.hole) + 1e-4
    plain = jnp.where(scene.hole[..., None], fill, scene.photo)
    share = (4 * filters.blurred(is_backdrop, 1) - 3).clip(0)[..., None] * (is_backdrop & ~scene.hole).any()
    return picture + share * (plain + limit * jnp.tanh((picture - plain) / limit) - picture)


class PainterNet(nn.Module):
    """Takes a batch of scenes, and (batch, side, side, 1) of `strand_noise` to make texture from."""

    width: int = 32
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, scene: Scene, noise: Maps) -> Painting:
        is_kept, is_hinted, reach = ~scene.hole[..., None], scene.is_hinted[..., None], scene.reach[..., None]
        photo, hint, fill = scene.photo * is_kept, scene.hint * is_hinted, jax.vmap(smooth_fill)(scene)
        fill += _STRAND_CONTRAST * plane(scene.labels, "hair")[..., None] * noise * (fill + 1)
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
