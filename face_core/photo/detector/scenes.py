"""Composes the detector's training scenes from aligned faces, whose crops are therefore known exactly.

A scene is a pile of layers. Clutter is photos with their features cut out, so that hair, skin and the seams of a
collage are never signs of a face. Backdrops show what else is not one, such as pets and wheels.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import ndimage
from jaxtyping import Array, PRNGKeyArray

from face_core import sketches
from face_core.data.colours import Photo, degraded, graded
from face_core.nn.filters import blurred, grown, smooth_noise, spread
from face_core.parts import FACE
from face_core.photo.detector.model import CELL, USUAL_RADIUS, cell_centres

CLUTTER, FACES = 3, 5  # Layers in a scene. One more piece of clutter lies in front.
LAYERS = CLUTTER + FACES + 1
_RADII = 11 / 256, 170 / 256  # Of a face's crop, as shares of the scene's side.
_CLUTTER_RADII, _BACKDROP_RADII = (30 / 256, 400 / 256), (80 / 256, 300 / 256)
_UPRIGHT_SHARE, _UPRIGHT_TURN = 0.55, 0.45
_FACE_SHARE, _DRAWN_SHARE, _CUT_OUT_SHARE, _BACKDROP_SHARE = 0.7, 0.15, 0.6, 0.75
_MOST_SQUEEZE = 0.3  # A few faces are narrowed, as profiles are. More would leave a crop's size in doubt.
_CORE = 0.16  # Of a crop's radius. Cells this near its centre must find it, and those twice as near may.
_FEATURES = np.array(FACE.select_distinct(["eyes", "brows", "nose", "mouth", "glasses"]))


class Portrait(NamedTuple):
    photo: Photo
    mask: Array
    sketch: Array


class Targets(NamedTuple):
    """For each cell. The `share`s of a face's cells add up to 1, so a small face counts as much as a large one."""

    share: Array
    is_empty: Array
    is_drawn: Array
    framing: Array


def _picture(portrait: Portrait, is_drawn: Array, key: PRNGKeyArray) -> Photo:
    """The photo, or on paper, its traced strokes, the outlines of its parts, or both, with or without shading."""
    grade_key, draw_key = jax.random.split(key)
    kind, detail, nib, darkness, shading, paper = jax.random.uniform(draw_key, (6,))
    strokes = (portrait.sketch <= (0.2 + 0.8 * detail) * sketches.INK) & (kind < 0.65)
    lines = blurred(strokes | (sketches.outline(portrait.mask) == 0) & (kind > 0.4), 0.4 + nib)
    shade = (3 * shading - 2).clip(0) * (portrait.mask > 0) * (0.3 - portrait.photo.mean(-1)).clip(0) / 1.5
    ink = ((0.8 + 3 * darkness) * lines + shade).clip(0, 1)
    drawing = (2 - 0.6 * paper**2) * (1 - ink[..., None]) - 1
    return graded(jnp.where(is_drawn, drawing, portrait.photo), grade_key, 0.7)


def _zigzag(x: Array) -> Array:
    """Folds a line into the range from -1 to 1, as two facing mirrors do."""
    return 4 * jnp.abs((x + 1) / 4 - jnp.round((x + 1) / 4)) - 1


def _placed(layer: Array, centre: Array, axis: Array, stretch: Array) -> tuple[Array, Array]:
    """Lays a picture over a crop of the scene, and reflects it beyond. Also returns each pixel's place in the crop."""
    side = len(layer)
    y, x = jnp.indices((side, side)) + 0.5
    places = (x + 1j * y - centre) / axis
    places = places.real * stretch + 1j * places.imag
    layer = blurred(layer, 0.4 * (side / 2 / jnp.abs(axis) - 1).clip(0) ** 0.9)  # Against aliasing.
    rows_and_columns = [((_zigzag(part) + 1) * side / 2 - 0.5).clip(0, side - 1) for part in (places.imag, places.real)]
    sampled = jax.vmap(lambda plane: ndimage.map_coordinates(plane, rows_and_columns, 1, "nearest"), -1, -1)(layer)
    return jax.lax.optimization_barrier((sampled, places))  # Or XLA samples again for each reader.


def _random_crop(key: PRNGKeyArray, side: int, radii: tuple[float, float], upright_share: float) -> tuple[Array, Array]:
    x, y, size, is_upright, turn = jax.random.uniform(key, (5,))
    turn = (2 * turn - 1) * jnp.where(is_upright < upright_share, _UPRIGHT_TURN, np.pi)
    return side * (x + 1j * y), side * radii[0] * (radii[1] / radii[0]) ** size * jnp.exp(1j * turn)


def _clutter(portrait: Portrait, is_drawn: Array, cover: Array, key: PRNGKeyArray) -> tuple[Photo, Array]:
    """Returns colours and their opacity, over about the share `cover` of the scene."""
    picture_key, crop_key, patch_key, draw_key = jax.random.split(key, 4)
    side, (margin, stretch, stripes, hue) = len(portrait.mask), jax.random.uniform(draw_key, (4,))
    is_kept = ~grown(jnp.isin(portrait.mask, _FEATURES), (6 + 24 * margin) * side / 256)
    picture = _picture(portrait, is_drawn, picture_key)
    picture = jnp.where((hue < 0.25) & ~is_drawn, picture[..., ::-1], picture)
    crop = _random_crop(crop_key, side, _CLUTTER_RADII, 0.5)
    layer, places = _placed(jnp.dstack([picture, is_kept]), *crop, jnp.exp(2 * stretch - 1))
    bars = _zigzag((1 + 20 * stripes) * places.real) + _zigzag(10 * stripes * margin * places.imag)
    patches = jnp.where(stripes < 0.3, bars / 2, smooth_noise(patch_key, side, 5)[..., 0])
    return layer[..., :3], layer[..., 3] * (20 * (2 * cover - 1 - patches)).clip(0, 1)


def _face(portrait: Portrait, is_drawn: Array, crop: tuple[Array, Array], key: PRNGKeyArray) -> tuple[Photo, Array]:
    """Returns colours and their opacity. A ragged edge hides the photo's own frame, which would give the crop away."""
    picture_key, edge_key, draw_key = jax.random.split(key, 3)
    side, (cut_out, stretch, reach, softness, x, y, flip) = len(portrait.mask), jax.random.uniform(draw_key, (7,))
    opacity = jnp.where(cut_out < _CUT_OUT_SHARE, blurred(portrait.mask > 0, 0.7), 1)
    layer = jnp.dstack([_picture(portrait, is_drawn, picture_key), opacity, smooth_noise(edge_key, side, 4)])
    layer, places = _placed(layer, *crop, jnp.where(flip < 0.5, -1, 1) * jnp.exp(_MOST_SQUEEZE * stretch**8))
    distance = jnp.abs(places - 0.3 * (x - 0.5) - 0.3j * y) + 0.12 * layer[..., 4]
    return layer[..., :3], layer[..., 3] * ((0.8 + 0.45 * reach - distance) / (0.01 + 0.25 * softness**2)).clip(0, 1)


def _backdrop(photo: Photo, key: PRNGKeyArray) -> Photo:
    """Fills the scene. Its subject stays near the middle, where a pet's face is about as large as a person's."""
    grade_key, crop_key = jax.random.split(key)
    centre, axis = _random_crop(crop_key, side := len(photo), _BACKDROP_RADII, _UPRIGHT_SHARE)
    return _placed(graded(photo, grade_key, 0.7), side * (0.25 + 0.25j) + centre / 2, axis, jnp.ones(()))[0]


def _targets(crop: tuple[Array, Array], is_drawn: Array, side: int) -> Targets:
    (centre, axis), radius = crop, jnp.abs(crop[1])
    way, unit = (centre - cell_centres(side, side)) / radius, axis / radius
    cores = jnp.abs(way) / jnp.maximum(_CORE, 0.75 * CELL / radius)
    framing = jnp.broadcast_arrays(way.real, way.imag, jnp.log(radius / USUAL_RADIUS), unit.real, unit.imag)
    share = (cores < 1) / (cores < 1).sum().clip(1)
    return Targets(share, cores > 2, jnp.full(way.shape, is_drawn), jnp.stack(framing, -1))


def compose(portraits: Portrait, key: PRNGKeyArray, backdrops: Photo | None = None) -> tuple[Photo, Targets]:
    """Takes a portrait for each of the `LAYERS`, and perhaps two backdrops: one to lie behind, and one as a decoy."""
    draw_key, noise_key, backdrop_key, *keys = jax.random.split(key, 3 + LAYERS)
    side, (drawn, cover, real, *draws) = portraits.mask.shape[1], jax.random.uniform(draw_key, (3 + LAYERS,))
    layers = [
        (jax.tree.map(lambda rows, row=row: rows[row], portraits), draws[row], keys[row]) for row in range(LAYERS)
    ]
    is_drawn, bottom = drawn < _DRAWN_SHARE, layers[0][0]

    scene = jnp.where(is_drawn, 1.0, spread(bottom.photo, bottom.mask == 0))
    for depth, (portrait, draw, key) in enumerate(layers[:CLUTTER]):
        share = jnp.where(is_drawn, 0.6 * cover, 0.5 * cover + 0.3 if depth else 2)
        colours, opacity = _clutter(portrait, is_drawn & (draw < 0.7), share, key)
        scene += opacity[..., None] * (colours - scene)
    if backdrops is not None:
        scene = jnp.where(~is_drawn & (real < _BACKDROP_SHARE), _backdrop(backdrops[0], backdrop_key), scene)

    crop_keys = jnp.stack([jax.random.fold_in(key, 1) for *_, key in layers[CLUTTER:-1]])
    centres, axes = jax.vmap(lambda key: _random_crop(key, side, _RADII, _UPRIGHT_SHARE))(crop_keys)
    order = jnp.argsort(-jnp.abs(axes))  # Large faces lie behind, or they would hide the rest.
    targets = _targets((jnp.array(-1e4j), jnp.array(1 + 0j)), is_drawn, side)
    for rank, (portrait, draw, key) in enumerate(layers[CLUTTER:-1]):
        crop = centres[order[rank]], axes[order[rank]]
        is_there, is_face = draw < _FACE_SHARE, jnp.array(True)
        if rank == 1 and backdrops is not None:  # Large enough to be told from a face.
            is_face = is_drawn | (draw < _FACE_SHARE / 2)
            portrait = portrait._replace(photo=jnp.where(is_face, portrait.photo, backdrops[1]))
        colours, opacity = _face(portrait, is_drawn, crop, key)
        scene += is_there * opacity[..., None] * (colours - scene)
        new = _targets(crop, is_drawn, side)
        is_new, is_hidden = (
            is_there & is_face & ~new.is_empty,
            is_there * opacity[CELL // 2 :: CELL, CELL // 2 :: CELL] > 0.5,
        )
        framing = jnp.where(is_new[..., None], new.framing, targets.framing)
        share = jnp.where(is_new, new.share, targets.share * ~is_hidden)
        targets = targets._replace(share=share, is_empty=targets.is_empty & ~is_new, framing=framing)

    portrait, draw, key = layers[-1]
    colours, opacity = _clutter(portrait, is_drawn, 0.4 * draw - 0.1, key)
    is_hidden = opacity[CELL // 2 :: CELL, CELL // 2 :: CELL] > 0.5
    scene = degraded(scene + opacity[..., None] * (colours - scene), noise_key)
    return scene, targets._replace(share=targets.share * ~is_hidden)
