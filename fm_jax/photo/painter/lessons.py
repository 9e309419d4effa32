"""Makes the painter's training examples from pairs of faces.

A *restoration* damages a face as if it had been edited from the other, so the right answer is known. A *swap* really
gives it the other's hair, and only the critic can say what is right.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from face_core.data.colours import Photo, graded
from face_core.nn.filters import blurred, grown, shrunk, smooth_noise, spread
from face_core.parts import FACE
from fm_jax.photo.painter import damage, scenes
from fm_jax.photo.painter.repair import Draft
from fm_jax.photo.painter.scenes import Mask, Portrait, Scene, Shares, plane

BORROWED, DRAWN, RESHAPED, KEPT, ANY = range(5)
# How often a part is borrowed from a donor, is drawn from nothing, and is drawn only where its shape has changed.
_EDITS = {
    "hair": (0.55, 0.03, 0.36),
    "hat": (0.5, 0.1, 0.1),
    "glasses": (0.2, 0.7, 0),
    "inner_mouth": (0.2, 0.4, 0),
    "lips": (0, 0.04, 0.1),
    "eyes": (0, 0.04, 0),
    "brows": (0, 0.05, 0.05),
    "nose": (0, 0.02, 0),
    "ears": (0.15, 0.05, 0.1),
    "earring": (0.3, 0.1, 0),
    "necklace": (0.3, 0.1, 0),
    "neck": (0, 0, 0.05),
    "cloth": (0.08, 0.02, 0.05),
}
_GRADED_SHARE, _SUNGLASSES_SHARE, _PLAIN_SHARE = 0.3, 0.25, 0.3
_CUT_SHARE, _DEEPEST_CUT = 0.15, 0.2  # For each edge of the donor's frame.
_STRAY_SHARE, _BLIND_SHARE = 0.4, 0.3  # Of drafts with hair that is not the head's, and with patches that are hidden.
_LENT_SHARE = 0.7  # Of lessons in which what hair hid is partly hinted.
_FOLD_WEIGHT = 5  # Left to the critic, cheeks get blotches. The mean fold looks better.
_MISFIT = 0.045  # The farthest that placed hair lies from the real, as a share of the side.


class Lesson(NamedTuple):
    """`real` is a real photo for the critic. The painting should match `wanted`, as far as that is `certain`."""

    scene: Scene
    real: Photo
    wanted: Photo
    certain: Shares


def partners(labels: Array) -> Array:
    """For each face of a batch, the row of another that is turned about as far. Aligned hair then roughly fits."""
    columns = jnp.linspace(-1, 1, labels.shape[-1])
    nose, skin = (
        (part * columns).sum((1, 2)) / (1 + part.sum((1, 2))) for part in (plane(labels, "nose"), labels == 1)
    )
    order = jnp.argsort(nose - skin)
    return order[(jnp.argsort(order) ^ 1) % len(order)]


def draft(face: Portrait, other: Portrait, is_swap: Array, key: PRNGKeyArray) -> Draft:
    """The other's hair as it lies, or the face's own, bent out of place. Some is cut off, and some is stray."""
    cut_key, bend_key, size_key, patch_key, draw_key = jax.random.split(key, 5)
    side, ours, theirs = len(face.labels), plane(face.labels, "hair"), plane(other.labels, "hair")
    is_cut, depth = jax.random.uniform(cut_key, (2, 2, 2, 1, 1))
    (first, last), places = side * _DEEPEST_CUT * depth * (is_cut < _CUT_SHARE), jnp.indices((side, side))
    is_seen = ((places >= first) & (places < side - last)).all(0)
    bend = smooth_noise(bend_key, side, 3, 2) + 0.5 * smooth_noise(jax.random.fold_in(bend_key, 1), side, 8, 2)
    moves = jax.random.uniform(size_key) * _MISFIT * side * jnp.moveaxis(bend, -1, 0)
    bent = ours[tuple(jnp.round(places + moves).astype(int).clip(0, side - 1))]
    (strays, blind), patches = jax.random.uniform(draw_key, (2,)), smooth_noise(patch_key, side, 7, 2)
    bent |= (patches[..., 0] > 0.7) & (strays < _STRAY_SHARE) & ~grown(face.labels > 0, 8)
    is_seen &= (patches[..., 1] < 0.75) | (blind > _BLIND_SHARE)
    return Draft(face.labels, ours | theirs & ~is_swap, jnp.where(is_swap, theirs, bent) & is_seen, is_seen)


def _choose_edits(key: PRNGKeyArray) -> Array:
    """For each class: `BORROWED`, `DRAWN`, `RESHAPED` or `KEPT`."""
    limits, owners = np.zeros((len(FACE), 3)), np.zeros(len(FACE), int)
    for index, (part, shares) in enumerate(_EDITS.items()):
        limits[list(FACE.select(part))], owners[list(FACE.select(part))] = np.cumsum(shares), index
    return (jax.random.uniform(key, (len(_EDITS),))[owners, None] >= limits).sum(-1)


def _grade(photo: Photo, key: PRNGKeyArray) -> Photo:
    """A hint keeps its own colours, so the painter learns to carry a photo's tone over to it."""
    return graded(photo, key, jax.random.bernoulli(jax.random.fold_in(key, 1), _GRADED_SHARE))


def restoration(face: Portrait, other: Portrait, rough: Draft, key: PRNGKeyArray, wanted: Array | int = ANY) -> Lesson:
    """`wanted` has each class's edit, where that is not left to chance."""
    edit_key, grade_key, light_key, trace_key, patch_key, draw_key = jax.random.split(key, 6)
    caution, relit, rim, dark, tint, lent, plain = jax.random.uniform(draw_key, (7,))
    face = face._replace(photo=damage.on_plain_backdrop(face, plain < _PLAIN_SHARE))
    edits = jnp.where(wanted == ANY, _choose_edits(edit_key), wanted)
    labels, moves_cheeks = face.labels, edits[FACE.names.index("mouth")] < RESHAPED
    cheeks = moves_cheeks * damage.fold_zone(labels)
    real, unsmiling = (_grade(photo, grade_key) for photo in damage.with_and_without_folds(face, other, cheeks))
    ours, theirs = edits[labels], edits[other.labels]
    patches = smooth_noise(patch_key, len(labels), 3, 2)
    is_changed = (labels != other.labels) & (patches[..., 0] > -0.3)
    covered, stale = ((edit < RESHAPED) | (edit == RESHAPED) & is_changed for edit in (ours, theirs))
    hole = scenes.hole(labels, stale, covered, 0.5 + 1.5 * caution**2)

    is_bared = grown(stale & plane(other.labels, "hair"), 3) & plane(labels, *scenes.UNCOVERED) & hole
    is_lent = is_bared & (lent < _LENT_SHARE) & (patches[..., 1] > -0.5)
    is_hair, is_borrowed = plane(labels, "hair"), (ours == BORROWED) | is_lent
    hint = damage.on_other_backdrop(face.photo, is_borrowed, spread(other.photo, theirs != BORROWED))
    hint = damage.in_other_light(hint, relit * jnp.where(is_hair, 0.6, 1.5), light_key)
    is_hinted = scenes.hinted(is_borrowed & (rough.hair | ~is_hair), is_borrowed)

    # Where glasses come or go without a donor, the eyes behind the lenses are a hint, unless those were dark.
    wears, wore = plane(labels, "glasses"), plane(other.labels, "glasses")
    lenses = scenes.lenses(labels, jnp.where(wears.any(), wears, wore), scenes.RIM + 3 * rim - 1)
    lenses &= (is_donorless := edits[FACE.names.index("glasses")] == DRAWN)
    frames = wears & ~lenses & is_donorless
    clearness = jnp.where(wears.any(), 1, jnp.where(dark < _SUNGLASSES_SHARE, 0.3 * tint, 1 - 0.2 * tint))
    glints = 0.4 * tint * ~wears.any() * (other.photo - blurred(other.photo, 3))
    hint = jnp.where(lenses[..., None], (real + 1) * clearness - 1 + glints, hint)
    hint = jnp.where(frames[..., None], scenes.mean_colour(real, frames), hint)

    reach = scenes.reach(labels, hole, moves_cheeks)
    damaged = damage.with_traces(Portrait(unsmiling, labels), other, stale, trace_key)
    scene = Scene(real + reach[..., None] * (damaged - real), hole, hint, is_hinted | lenses | frames, labels, reach)
    return Lesson(scene, real, real, 1 + _FOLD_WEIGHT * cheeks)


def swap(face: Portrait, other: Portrait, rough: Draft, labels: Mask, key: PRNGKeyArray) -> Lesson:
    """`labels` is the repaired draft."""
    real, is_hair = _grade(face.photo, key), plane(labels, "hair")
    hole = scenes.hole(labels, rough.removed, is_hair)
    reach = scenes.reach(labels, hole, jnp.array(False))
    scene = Scene(real, hole, other.photo, scenes.hinted(rough.hair, is_hair), labels, reach)
    wanted = jnp.where(hole[..., None], _grade(other.photo, key), real)
    is_kept = ~grown(hole, 2) * jnp.where(grown(rough.removed, 30), 0.2, 1)  # The old hair's strands may go.
    return Lesson(scene, real, wanted, is_kept + shrunk(rough.hair & is_hair, 5))
