"""What an edit leaves behind in a photo, put there on purpose so that the painter learns to undo it."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from face_core.data.colours import Photo
from face_core.nn.filters import Region, blurred, blurred_within, grown, shrunk, smooth_noise, spread
from fm_jax.photo.painter import scenes
from fm_jax.photo.painter.scenes import Mask, Portrait, Shares, plane

_STRAND_WIDTH = 0.45  # Pixels.


def in_other_light(photo: Photo, strength: Array, key: PRNGKeyArray) -> Photo:
    cast_key, shading_key = jax.random.split(key)
    log_gain = 0.07 * jax.random.normal(cast_key, (3,)) + 0.3 * smooth_noise(shading_key, len(photo), 2)
    return ((photo + 1) * jnp.exp(strength[..., None] * log_gain) - 1).clip(-1, 1)


def on_other_backdrop(photo: Photo, part: Region, backdrop: Photo) -> Photo:
    """Near the outline, a pixel's place between the part's colour and its backdrop's says how much shows through."""
    front, back, depth = spread(photo, shrunk(part, 3)), spread(photo, ~grown(part, 2)), blurred(part, 4)
    along, contrast = (((front - back) * (colours - back)).sum(-1) for colours in (photo, front))
    matte = ((along + 0.1 * blurred(part, 1)) / (contrast + 0.1)).clip((5 * depth - 4).clip(0), (3 * depth).clip(0, 1))
    return (photo + (1 - matte[..., None]) * (backdrop - back)).clip(-1, 1)


def on_plain_backdrop(face: Portrait, amount: Array) -> Photo:
    """A studio's wall shows every stray hair and ripple, and few of the data's photos have one."""
    backdrop = shrunk(plane(face.labels, "background"), 3)
    share = amount * (2 * blurred(backdrop, 2) - 1).clip(0)[..., None]
    return face.photo + share * (blurred_within(face.photo, backdrop, 10) - face.photo)


def _loose_hairs(side: int, key: PRNGKeyArray) -> Shares:
    """Thin curves, in patches: where a smooth noise crosses zero."""
    curve_key, patch_key = jax.random.split(key)
    height = jax.image.resize(jax.random.normal(curve_key, (side // 40 + 2, side // 10)), (side, side), "cubic")
    distance = height / (jnp.hypot(*jnp.gradient(height)) + 1e-6)
    return jnp.exp(-jnp.square(distance / _STRAND_WIDTH).clip(max=30)) * smooth_noise(patch_key, side, 8)[..., 0].clip(
        0
    )


def with_traces(face: Portrait, other: Portrait, removed: Region, key: PRNGKeyArray) -> Photo:
    """Adds the shadow and the loose strands that a part of the `other` leaves around where it was `removed`."""
    draw_key, hair_key = jax.random.split(key)
    shadow, frizz, width, loose = jax.random.uniform(draw_key, (4,))
    photo = (face.photo + 1) * (1 - shadow * blurred(removed, 3 + 5 * width)[..., None]) - 1
    backdrop, hair = plane(other.labels, "background"), plane(other.labels, "hair")
    near = (6 * blurred(removed, 3 + 9 * width)).clip(0, 1) * backdrop
    photo += (1.5 * frizz).clip(0, 1) * near[..., None] * (other.photo - spread(other.photo, backdrop))
    around = (10 * blurred(removed & hair, 8 + 12 * width)).clip(0, 1) * plane(face.labels, "background", "cloth")
    opacity = (2 * loose - 0.5).clip(0) * around * _loose_hairs(len(photo), hair_key)
    return photo + opacity.clip(0, 1)[..., None] * (scenes.mean_colour(other.photo, hair) - photo)


def fold_zone(labels: Mask) -> Shares:
    """The cheeks, beside and above the mouth. The lip and the chin between them look alike on a straight face."""
    mouth = blurred(plane(labels, "mouth"), 3)
    beside = (2 - 2.2 * mouth.sum(0) / (mouth.sum(0).max() + 1e-3)).clip(0, 1)
    above = (5 - 5 * mouth.sum(1).cumsum() / (mouth.sum() + 1e-3)).clip(0, 1)[:, None]
    inside = (5 * blurred(plane(labels, "skin", *scenes.FEATURES), 4) - 3.5).clip(0, 1)
    return scenes.cheeks(labels) * beside * above * inside * plane(labels, "skin")


def with_and_without_folds(face: Portrait, other: Portrait, zone: Shares) -> tuple[Photo, Photo]:
    """A photo, and the same with flat cheeks.

    The cheeks' own fine detail would give the folds away. So both get the other's instead, as a texture to leave alone.
    """
    skin, their_skin = plane(face.labels, "skin"), shrunk(plane(other.labels, "skin"), 3)
    texture = their_skin[..., None] * (other.photo - blurred_within(other.photo, their_skin, 1.5))
    folded, flat = (blurred_within(face.photo, skin, sigma) + texture - face.photo for sigma in (1.2, 12))
    return face.photo + zone[..., None] * folded, face.photo + zone[..., None] * flat
