"""Training examples that are swaps and blends, and whose right answer is known.

Reconstruction alone lets the hole in the skin give away the nose. So a face first gets a partner's parts, and its own
are moved to where the partner's were. Swapping them back must restore the face. For a blend, the parts are bent two
opposite ways, and the face lies between. Two people's hair differs by more than a bend, so it has a lesson of its own.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from face_core.data.augment import Mask
from face_core.nn.filters import blurred
from face_core.parts import FACE

_FEATURES = "nose", "eyes", "brows", "mouth"  # These are put at the centre of the part that they replace.
_WORN = "hair", "hat", "ears", "earring", "necklace", "neck", "cloth"  # These move with the head.
_PIECES = [FACE.select(piece) for piece in ("glasses", "nose", "l_eye", "r_eye", "l_brow", "r_brow", "mouth")]
_FEATURE_LABELS, _SKIN, _HAIR, _HAT = sum(_PIECES, ()), *map(np.uint8, map(FACE.names.index, ("skin", "hair", "hat")))
_ODDS = dict.fromkeys(_FEATURES, 0.7) | dict.fromkeys(_WORN, 0.05) | {"hair": 0.35, "glasses": 0.3, "hat": 0.3}
_SKIN_ODDS = 0.1  # Taking a skin is the same as giving it every other part.
_HAIR_ODDS, _WHOLE_ODDS = 0.5, 0.3  # Of a blend being between two heads of hair; of its mixing every code.
_HAIR_CELLS = 64
# Standard deviations, as shares of the side, set by eye so that lessons differ about as two faces do.
_MISFIT_SHIFT, _MISFIT_SCALE, _FEATURE_BEND, _MIDDLE_BEND, _CORNER_BEND = 0.008, 0.03, 0.012, 0.04, 0.35


class Edit(NamedTuple):
    target: Mask
    donor: Mask
    shares: Float[Array, " parts"]  # Of the donor, in each part's code.


def _plane(mask: Mask, labels: tuple[int, ...]) -> Bool[Array, "side side"]:
    return functools.reduce(jnp.logical_or, (mask == label for label in labels))


def _offset(start: Mask, end: Mask, labels: tuple[int, ...]) -> Float[Array, "2"]:
    """From a part's centre in one mask to that in the other, or zero if either lacks it. Every other pixel will do."""
    regions = _plane(jax.lax.optimization_barrier(jnp.stack([start, end])[:, ::2, ::2]), labels).astype(jnp.float32)
    counts = jnp.stack([regions.sum(2), regions.sum(1)], 1)
    centres = (counts * jnp.arange(0, len(start), 2)).sum(2) / counts.sum(2)
    return jnp.nan_to_num(centres[1] - centres[0])


def _shifted(mask: Mask, shift: Array) -> Mask:
    margin = len(mask) // 4
    return jax.lax.dynamic_slice(jnp.pad(mask, margin, "edge"), margin - jnp.round(shift).astype(int), mask.shape)


def _bent(mask: Mask, flow: Float[Array, "2 side side"]) -> Mask:
    down, across = jnp.round(jnp.indices(mask.shape) + flow).astype(int).clip(0, len(mask) - 1)
    return mask.ravel()[down * len(mask) + across]


def _random_flow(key: PRNGKeyArray, side: int) -> Float[Array, "2 side side"]:
    """Small bends all over, and large ones away from the middle, where hair and clothes vary most."""
    fine_key, coarse_key, strength_key = jax.random.split(key, 3)
    fine, coarse = (
        jax.image.resize(jax.random.normal(key, (2, knots, knots)), (2, side, side), "cubic")
        for key, knots in ((fine_key, 12), (coarse_key, 3))
    )
    reach = np.interp(np.square(np.indices((side, side)) / side - 0.5).sum(0), (0, 0.5), (_MIDDLE_BEND, _CORNER_BEND))
    return side * (_FEATURE_BEND * fine + jax.random.uniform(strength_key) * reach * coarse)


def _misfit(mask: Mask, key: PRNGKeyArray) -> Mask:
    shift, scale = jax.random.normal(key, (2, 2, 1, 1))
    return _bent(
        mask, _MISFIT_SCALE * scale * (jnp.indices(mask.shape) - len(mask) / 2) + _MISFIT_SHIFT * shift * len(mask)
    )


def _bare_head(mask: Mask, like: Mask) -> Mask:
    """`mask` without features, moved sideways to where the head of `like` is. Alignment has set its height."""
    shift = _offset(mask, like, (int(_SKIN), *_FEATURE_LABELS)) * np.array([0, 1])
    return _shifted(jnp.where(_plane(mask, _FEATURE_LABELS), _SKIN, mask), shift)


def _with_features(head: Mask, source: Mask, like: Mask, is_chosen: Bool[Array, " classes"]) -> Mask:
    """Pastes the chosen features of `source` on `head`, centred where `like` has them."""
    for labels in _PIECES:
        moved = _shifted(source, _offset(source, like, labels))
        head = jnp.where(_plane(moved, labels) & is_chosen[labels[0]], moved, head)
    return head


def _choose(key: PRNGKeyArray) -> Bool[Array, " classes"]:
    key, skin_key = jax.random.split(key)
    draws = jax.random.bernoulli(key, np.array(list(_ODDS.values()))) | jax.random.bernoulli(skin_key, _SKIN_ODDS)
    members = np.array([np.isin(range(len(FACE)), FACE.select(part)) for part in _ODDS])
    return (draws[:, None] & members).any(0)


def _distance(region: Bool[Array, "cells cells"]) -> Float[Array, "cells cells"]:
    """To the region, and at most half the side. Squared distances add, so each axis takes one pass."""
    gaps = np.square(np.subtract.outer(*[np.arange(len(region), dtype=np.float32)] * 2))
    in_columns = (jnp.where(region, 0, len(region) ** 2 / 4)[:, None] + gaps[..., None]).min(0)
    return jnp.sqrt((in_columns[..., None] + gaps).min(1))


def _with_hair_between(start: Mask, end: Mask, share: Array) -> Mask:
    """For two masks that differ in their hair. Mixing signed distances moves its outline from one to the other."""
    step = max(1, len(start) // _HAIR_CELLS)
    regions = (mask[step // 2 :: step, step // 2 :: step] == _HAIR for mask in (start, end))
    before, after = (_distance(~hair) - _distance(hair) for hair in regions)
    is_hair = jax.image.resize(blurred(before + share * (after - before), 1), start.shape, "linear") > 0
    return jnp.where(is_hair & ((start == _HAIR) | (end == _HAIR)), _HAIR, jnp.where(end == _HAIR, start, end))


def _dressed(face: Mask, old: Mask, is_chosen: Bool[Array, " classes"]) -> Mask:
    """`face` with the chosen parts of `old`, whose head also shows through where a worn part goes."""
    head, is_worn = _bare_head(old, face), is_chosen & ~np.isin(range(len(FACE)), _FEATURE_LABELS)
    stripped = jnp.where(is_worn[face], head, jnp.where(is_chosen[face], _SKIN, face))
    return jnp.where(is_worn[head], head, _with_features(stripped, old, face, is_chosen))


def crossed(face: Mask, partner: Mask, key: PRNGKeyArray, swap_share: float, blend_share: float) -> tuple[Edit, Mask]:
    """A swap or a blend, with those probabilities, or else a reconstruction, and its right answer."""
    kind_key, choice_key, flow_key, misfit_key = jax.random.split(key, 4)
    kind, share, whole = jax.random.uniform(kind_key, (3,))
    is_blend, is_of_hair = kind < blend_share, kind < _HAIR_ODDS * blend_share
    is_chosen = jnp.where(is_of_hair, np.arange(len(FACE)) == _HAIR, _choose(choice_key))
    is_chosen &= kind < blend_share + swap_share
    share, is_bent = jnp.where(is_blend, share, 1), is_blend & ~is_of_hair
    flow = is_bent * _random_flow(flow_key, len(face))
    old, new = jnp.where(is_bent, _bent(face, -share * flow), partner), _bent(face, (1 - share) * flow)
    target = _dressed(face, old, is_chosen)
    donor = _with_features(_misfit(_bare_head(new, partner), misfit_key), new, partner, is_chosen)
    donor = jnp.where((donor == _HAT) & ~is_chosen[_HAT] & (partner == _HAIR), _HAIR, donor)  # A kept hat hides it.
    of_parts, of_faces = Edit(target, donor, share * is_chosen[1:]), Edit(jnp.where(is_bent, old, target), new, share)
    edit = jax.tree.map(functools.partial(jnp.where, is_blend & (whole < _WHOLE_ODDS)), of_faces, of_parts)
    return edit, jnp.where(is_of_hair, _with_hair_between(target, face, share), face)
