"""What the painter is shown of one edit, in training and in use alike. Lengths are pixels of a 256 px crop."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from face_core.data.colours import Photo
from face_core.nn.filters import Length, Region, blurred, grown, shrunk
from face_core.parts import FACE

Mask = UInt8[Array, "side side"]
Shares = Float[Array, "side side"]
FEATURES = "nose", "eyes", "brows", "mouth"
UNCOVERED = "ears", "neck", "eyes", "brows"  # Where a swap of hair bares these, the donor's are a hint.
_STRAYS_ON_BACKDROP, _STRAYS_ELSEWHERE = 7, 3  # How far a removed part's loose hairs and blur go past its label.
_FRINGE = 2  # Of a borrowed part: its strands, with the donor's backdrop between them.
_SHADOW_SIGMA, _STRANDS_SIGMA, _CHEEK_SIGMA = 8, 13, 20
RIM = 5  # Of a pair of glasses. What lies inside it shows the eyes.


class Scene(NamedTuple):
    """The painter sees `photo` outside the `hole`, and `hint` where `is_hinted`. It draws `labels` within `reach`."""

    photo: Photo
    hole: Region
    hint: Photo
    is_hinted: Region
    labels: Mask
    reach: Shares


def plane(labels: Array, *parts: str) -> Array:
    ids = [label for part in parts for label in ((0,) if part == "background" else FACE.select(part))]
    return jnp.stack([labels == label for label in ids]).any(0)


def hole(labels: Mask, stale: Region, covered: Region, caution: Length = 1.0) -> Region:
    """What is `stale` in the photo, with its strays, and what a new part has `covered`. Features beside them stay."""
    wide, narrow = (grown(stale, caution * pixels) for pixels in (_STRAYS_ON_BACKDROP, _STRAYS_ELSEWHERE))
    around = jnp.where(plane(labels, "background", "cloth"), wide, narrow) | grown(covered, _FRINGE * caution)
    return stale | covered | around & ~plane(labels, "eyes", "lips")


def hinted(placed: Region, wanted: Region) -> Region:
    """Where a part that was `placed` from a donor is of use."""
    return grown(placed, _FRINGE) & grown(wanted, _FRINGE)


def lenses(labels: Mask, glasses: Region, rim: Length = RIM) -> Region:
    return glasses & shrunk(glasses | plane(labels, "eyes"), rim)


def cheeks(labels: Mask) -> Shares:
    """The skin that folds when the mouth opens."""
    near = (25 * blurred(plane(labels, "mouth"), _CHEEK_SIGMA) - 0.3).clip(0, 1)
    return near * (2 * blurred(plane(labels, "skin", "nose", "mouth"), 2) - 1).clip(0)


def reach(labels: Mask, hole: Region, moves_cheeks: Array) -> Shares:
    """1 in the hole, and fading to exactly 0 where shadows and strands end. Eyes that show stay the person's own."""
    strands = blurred(hole, _STRANDS_SIGMA) * blurred(plane(labels, "background", "cloth"), 3)
    near = (4 * jnp.maximum(blurred(hole, _SHADOW_SIGMA), strands) - 0.1).clip(0, 1)
    near = jnp.maximum(near, moves_cheeks * cheeks(labels))
    return jnp.maximum(hole, near * (1 - 2 * blurred(plane(labels, "eyes"), 1.5)).clip(0))
