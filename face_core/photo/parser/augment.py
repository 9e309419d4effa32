"""Moves a photo and its mask together, and changes the photo's colours, as cameras and rough crops do."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import ndimage
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from face_core.data.augment import flip
from face_core.data.colours import Photo, degraded
from face_core.nn import filters
from face_core.parts import FACE
from face_core.photo.face import CANVAS, SIDE

Places = Float[Array, "2 side side"]
_ROUGH_SHARE, _ROUGHNESS = 0.1, 3.0  # Some photos are cropped by hand.
_WIDE_SHARE = 0.2  # These are seen as a face's canvas is.
_TURN, _ZOOM, _STRETCH, _SHIFT = 0.12, 0.1, 0.05, 0.04
_NEIGHBOUR_SHARE, _FRONT_SHARE = 0.4, 0.4
_NEAREST, _NEIGHBOUR_RANGE = 0.4, 0.3  # From one face's centre to the other's, in sides. At the first, cheeks touch.
_HEAD_SHAPE = np.array([1.2, 1])
_AROUND_FACE = np.array(FACE.select_distinct(["hair", "hat", "cloth", "neck", "necklace", "ears", "earring"]))


def _places(change: Array, side: int, is_wide: Array) -> Places:
    """Where each new pixel's centre lies in the old frame, from 0 to 1."""
    turn, zoom, stretch, down, across = change * np.array([_TURN, _ZOOM, _STRETCH, _SHIFT, _SHIFT])
    y, x = ((np.indices((side, side)) + 0.5) / side - 0.5) * jnp.where(is_wide, CANVAS / SIDE, 1)
    y, x = y * jnp.exp(zoom + stretch), x * jnp.exp(zoom - stretch)
    cos, sin = jnp.cos(turn), jnp.sin(turn)
    return jnp.stack([cos * y + sin * x + down, cos * x - sin * y + across]) + 0.5


def _sample(picture: Array, places: Places, order: int) -> Array:
    """Beyond its frame, the picture is reflected."""
    places = 1 - jnp.abs(1 - jnp.abs(places))
    return ndimage.map_coordinates(picture, list(places * len(picture) - 0.5), order, "nearest")


def _moved(photo: Photo, places: Places) -> Photo:
    return jax.vmap(_sample, (-1, None, None), -1)(photo, places, 1)


def _is_inside(places: Places) -> Array:
    return ((places >= 0) & (places <= 1)).all(0)


def _neighbour(mask: Array, other_mask: Array, places: Places, key: PRNGKeyArray) -> tuple[Places, Array]:
    """Now and then another person stands behind this one, or before all but their face.

    Returns the `places` in the other's frame, and at which of them the other shows.
    """
    chance, depth, side, distance, height, zoom = jax.random.uniform(key, (6,))
    bearing = jnp.array([jnp.sin(2 * height - 1), jnp.sign(side - 0.5) * jnp.cos(2 * height - 1)]) * _HEAD_SHAPE
    centre = 0.5 + bearing * (_NEAREST + _NEIGHBOUR_RANGE * distance)
    theirs, ours = (places - centre[:, None, None]) * jnp.exp(0.5 * zoom - 0.25) + 0.5, _sample(mask, places, 0)
    is_there = (_sample(other_mask, theirs, 0) > 0) & _is_inside(theirs) & (chance < _NEIGHBOUR_SHARE)
    return theirs, is_there & ((ours == 0) | (depth < _FRONT_SHARE) & jnp.isin(ours, _AROUND_FACE))


def augment(
    photo: Photo,
    mask: UInt8[Array, "size size"],
    key: PRNGKeyArray,
    mirrored: np.ndarray,
    other: tuple[Photo, Array] | None = None,
) -> tuple[Photo, UInt8[Array, "half half"], Bool[Array, "half half"]]:
    """Returns the photo, its labels at half its side, and which of those are known. The `other` is background."""
    draw_key, change_key, neighbour_key, colour_key = jax.random.split(key, 4)
    is_flipped, is_rough, is_wide = jax.random.uniform(draw_key, (3,)) < np.array([0.5, _ROUGH_SHARE, _WIDE_SHARE])
    photo, mask = jnp.where(is_flipped, photo[:, ::-1], photo), jnp.where(is_flipped, flip(mask, mirrored), mask)
    change = jnp.where(is_rough, _ROUGHNESS, 1) * jax.random.uniform(change_key, (5,), minval=-1)
    fine, coarse = (_places(change, len(photo) // step, is_wide) for step in (1, 2))
    moved, labels, is_known = _moved(photo, fine), _sample(mask, coarse, 0), _is_inside(coarse)
    if other:
        (theirs, shows), (_, is_other) = (_neighbour(mask, other[1], at, neighbour_key) for at in (fine, coarse))
        moved += filters.blurred(shows, 0.8)[..., None] * (_moved(other[0], theirs) - moved)
        labels = jnp.where(is_other, 0, labels)
        # Reflected hair counts too, or all that the margin ever showed would be background.
        is_known |= (labels == 0) | jnp.isin(labels, _AROUND_FACE)
    return degraded(jax.lax.optimization_barrier(moved), colour_key), labels, is_known
