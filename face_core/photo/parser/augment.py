"""Moves a photo and its mask together, and changes its surroundings and colours, as life and cameras do."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import ndimage
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from face_core.data.augment import flip
from face_core.data.colours import Photo, degraded
from face_core.nn import filters
from face_core.parts import FACE

Places = Float[Array, "2 side side"]
_ROUGH_SHARE, _ROUGHNESS = 0.1, 3.0  # Some photos are cropped by hand.
_WIDE_SHARE = 0.3
_FACE_REACH, _CHIN_REACH = 0.28, 0.43  # From the centre, in sides.
_TURN, _ZOOM, _STRETCH, _SHIFT = 0.12, 0.1, 0.05, 0.04
_NEIGHBOUR_SHARE, _FRONT_SHARE, _THING_SHARE = 0.3, 0.4, 0.12
_BACKDROP_SHARE, _WIDEST_REFLECTED = 0.2, 1.5  # A wider view would show the face's reflection.
_NEAREST, _NEIGHBOUR_RANGE = 0.4, 0.3  # From one face's centre to the other's, in sides. At the first, cheeks touch.
_HEAD_SHAPE = np.array([1.2, 1])
_AROUND_FACE = np.array(FACE.select_distinct(["hair", "hat", "cloth", "neck", "necklace", "ears", "earring"]))


def _places(change: Array, side: int, width: Array) -> Places:
    """Where each new pixel's centre lies in the old frame, which runs from 0 to 1, in a view of this `width`."""
    turn, zoom, stretch, down, across = change * np.array([_TURN, _ZOOM, _STRETCH, _SHIFT, _SHIFT])
    y, x = ((np.indices((side, side)) + 0.5) / side - 0.5) * width
    y, x = y * jnp.exp(zoom + stretch), x * jnp.exp(zoom - stretch)
    cos, sin = jnp.cos(turn), jnp.sin(turn)
    return jnp.stack([cos * y + sin * x + down, cos * x - sin * y + across]) + 0.5


def _spread(places: Places, width: Array, draws: Float[Array, "2"]) -> Places:
    """Stretches what lies around the face, since no aligned photo shows large hair. It goes farthest below."""
    offsets = places - 0.5
    radius = jnp.cbrt((jnp.abs(offsets) ** 3).sum(0)) + 1e-6  # Between a circle and the frame's square.
    is_below = (offsets[0] / radius).clip(0)
    knee = _FACE_REACH + (_CHIN_REACH - _FACE_REACH) * jnp.maximum(draws[0], is_below)
    beyond, reach = (radius - knee).clip(0), draws[1] ** (1 - 0.7 * is_below)
    return places - offsets / radius * beyond * (1 - (0.5 - knee) / (width**reach / 2 - knee))


def _sample(picture: Array, places: Places, order: int) -> Array:
    """Beyond its frame, the picture is reflected."""
    places = 1 - jnp.abs(1 - jnp.abs(places))
    return ndimage.map_coordinates(picture, list(places * len(picture) - 0.5), order, "nearest")


def _moved(photo: Photo, places: Places) -> Photo:
    return jax.vmap(_sample, (-1, None, None), -1)(photo, places, 1)


def _is_inside(places: Places) -> Array:
    return ((places >= 0) & (places <= 1)).all(0)


def _is_past_head(places: Places) -> Array:
    """Below the frame, or beyond an arch over it. Hair that the frame cuts is rounded off there."""
    y, x = places
    return jnp.hypot(0.9 * (y - 0.5).clip(max=0), 0.85 * (x - 0.5)) > 0.5 * (y < 1)


def _neighbour(ours: Array, other_mask: Array, places: Places, key: PRNGKeyArray) -> tuple[Places, Array]:
    """Now and then another person stands behind the one whose labels are `ours`, or before all but their face.

    Returns the `places` in the other's frame, and at which of them the other shows.
    """
    chance, depth, side, distance, height, zoom = jax.random.uniform(key, (6,))
    bearing = jnp.array([jnp.sin(2 * height - 1), jnp.sign(side - 0.5) * jnp.cos(2 * height - 1)]) * _HEAD_SHAPE
    centre = 0.5 + bearing * (_NEAREST + _NEIGHBOUR_RANGE * distance)
    theirs = (places - centre[:, None, None]) * jnp.exp(0.5 * zoom - 0.25) + 0.5
    is_there = (_sample(other_mask, theirs, 0) > 0) & _is_inside(theirs) & (chance < _NEIGHBOUR_SHARE)
    return theirs, is_there & ((ours == 0) | (depth < _FRONT_SHARE) & jnp.isin(ours, _AROUND_FACE))


def _thing(side: int, key: PRNGKeyArray) -> Bool[Array, "side side"]:
    """Now and then a blob, where something is held before the lower part of the person."""
    chance, down, across, radius = jax.random.uniform(key, (4,))
    y, x = (np.indices((side, side)) + 0.5) / side
    ragged = jnp.hypot(0.6 * (y - 0.7 - 0.4 * down), x - across) + 0.05 * filters.smooth_noise(key, side, 6)[..., 0]
    return (ragged < 0.05 + 0.1 * radius) & (chance < _THING_SHARE)


def _over(photo: Photo, layer: Photo, region: Array) -> Photo:
    return photo + filters.blurred(region, 0.8)[..., None] * (layer - photo)


def augment(
    photo: Photo,
    mask: UInt8[Array, "size size"],
    key: PRNGKeyArray,
    mirrored: np.ndarray,
    other: tuple[Photo, Array] | None = None,
    backdrop: Photo | None = None,
    widest: float = 1,
) -> tuple[Photo, UInt8[Array, "half half"], Bool[Array, "half half"]]:
    """Returns the photo, its labels at half its side, and which of those are known. The `other` is background.

    Some views are up to `widest` times as wide as the photo, for following hair beyond a crop.
    """
    draw_key, change_key, spread_key, neighbour_key, thing_key, colour_key = jax.random.split(key, 6)
    flipped, rough, wide, behind = jax.random.uniform(draw_key, (4,))
    photo, mask = jnp.where(flipped < 0.5, photo[:, ::-1], photo), jnp.where(flipped < 0.5, flip(mask, mirrored), mask)
    change = jnp.where(rough < _ROUGH_SHARE, _ROUGHNESS, 1) * jax.random.uniform(change_key, (5,), minval=-1)
    width = widest ** (1 - wide / _WIDE_SHARE).clip(0)
    fine, coarse = (_places(change, len(photo) // step, width) for step in (1, 2))
    fine_source, coarse_source = (_spread(at, width, jax.random.uniform(spread_key, (2,))) for at in (fine, coarse))
    moved, labels = _moved(photo, fine_source), _sample(mask, coarse_source, 0)
    fine_labels, is_known = _sample(mask, fine_source, 0), _is_inside(coarse_source)
    if backdrop is not None:
        is_replaced = (behind < _BACKDROP_SHARE) | (width > _WIDEST_REFLECTED)
        fine_labels, labels = (
            jnp.where(is_replaced & _is_past_head(at), 0, plane)
            for plane, at in ((fine_labels, fine_source), (labels, coarse_source))
        )
        moved = _over(moved, backdrop, (fine_labels == 0) & is_replaced | _thing(len(photo), thing_key))
        labels = jnp.where(_thing(len(labels), thing_key), 0, labels)
    if other:
        theirs, shows = _neighbour(fine_labels, other[1], fine, neighbour_key)
        moved = _over(moved, _moved(other[0], theirs), shows)
        labels = jnp.where(_neighbour(labels, other[1], coarse, neighbour_key)[1], 0, labels)
        # Reflected hair counts too, or all that the margin ever showed would be background.
        is_known |= (labels == 0) | jnp.isin(labels, _AROUND_FACE)
    return degraded(jax.lax.optimization_barrier(moved), colour_key), labels, is_known
