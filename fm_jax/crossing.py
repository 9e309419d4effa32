"""Training examples whose parts come from two masks, as in a swap, and whose right answer is a real mask.

Reconstruction alone lets the hole in the skin give away the nose. So a face first gets a partner's parts, and its own
are moved to where the partner's were. Swapping them back must restore the face.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from face_core.data.augment import Mask
from face_core.parts import FACE

_FEATURES = "nose", "eyes", "brows", "mouth"  # These are put at the centre of the part that they replace.
_WORN = "hair", "hat", "glasses", "ears", "earring", "necklace", "neck", "cloth"  # These stay about where they are.
_PIECES = [FACE.select(piece) for piece in ("nose", "l_eye", "r_eye", "l_brow", "r_brow", "mouth")]
_ODDS = dict.fromkeys(_FEATURES, 0.6) | dict.fromkeys(_WORN, 0.08) | {"hair": 0.3, "glasses": 0.3, "hat": 0.3}
_MISFIT = 0.015  # How far a worn part lies from its place, as a share of the side.
_SKIN = np.uint8(FACE.names.index("skin"))


def _plane(mask: Mask, labels: tuple[int, ...]) -> Bool[Array, "side side"]:
    return jnp.stack([mask == label for label in labels]).any(0)


def _centre(region: Bool[Array, "side side"]) -> Float[Array, "2"]:
    """NaN if the region is empty."""
    counts = jnp.stack([region.sum(1), region.sum(0)])
    return (counts * jnp.arange(len(region))).sum(1) / counts.sum(1)


def _shifted(mask: Mask, shift: Array) -> Mask:
    margin = len(mask) // 4
    return jax.lax.dynamic_slice(jnp.pad(mask, margin, "edge"), margin - jnp.round(shift).astype(int), mask.shape)


def _choose(key: PRNGKeyArray) -> Bool[Array, " classes"]:
    draws = jax.random.uniform(key, (len(_ODDS),)) < np.array(list(_ODDS.values()))
    members = np.array([np.isin(range(len(FACE)), FACE.select(part)) for part in _ODDS])
    return (draws[:, None] & members).any(0)


def crossed(face: Mask, partner: Mask, key: PRNGKeyArray, share: float) -> Bool[Array, "side side classes"]:
    """The planes to encode. With the probability `share`, some parts of `face` are swapped away and back."""
    share_key, choice_key, misfit_key = jax.random.split(key, 3)
    is_swapped = _choose(choice_key) & jax.random.bernoulli(share_key, share)
    features = sum(_PIECES, ())
    is_worn = is_swapped & ~np.isin(range(len(FACE)), features)

    # The partner shows through where a worn part goes, though it gives no second nose.
    beneath = jnp.where(_plane(partner, features), _SKIN, partner)
    target = jnp.where(is_worn[face], beneath, jnp.where(is_swapped[face], _SKIN, face))
    donor = _shifted(face, _MISFIT * len(face) * jax.random.normal(misfit_key, (2,)))
    donor *= is_worn[donor]
    for labels in _PIECES:
        shift = jnp.nan_to_num(_centre(_plane(partner, labels)) - _centre(_plane(face, labels)))
        ours, theirs = _shifted(face, shift), _shifted(partner, -shift)
        donor = jnp.where(_plane(ours, labels) & is_swapped[labels[0]], ours, donor)
        target = jnp.where(_plane(theirs, labels) & is_swapped[labels[0]], theirs, target)
    target = jnp.where(is_worn[partner], partner, target)
    return jnp.where(is_swapped, donor[..., None], target[..., None]) == np.arange(len(FACE), dtype=np.uint8)
