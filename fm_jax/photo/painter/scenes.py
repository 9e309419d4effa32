"""What the painter is shown of one edit, in training and in use alike. Lengths are pixels of a 256 px crop."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import ndimage
from jaxtyping import Array, Float, PRNGKeyArray, UInt8

from face_core.data.colours import Photo
from face_core.nn.filters import Length, Region, blurred, grown, shrunk
from face_core.parts import FACE

Mask = UInt8[Array, "side side"]
Shares = Float[Array, "side side"]
FEATURES = "nose", "eyes", "brows", "mouth"
UNCOVERED = "ears", "neck", "eyes", "brows"  # Where a swap of hair bares these, the donor's are a hint.
_STRAYS_ON_BACKDROP, _STRAYS_ELSEWHERE = 7, 3  # How far a removed part's loose hairs and blur go past its label.
_FRINGE = 2  # Of a borrowed part: its strands, with the donor's backdrop between them.
_SHADOW_SIGMA, _STRANDS_SIGMA, _CHEEK_SIGMA = 8, 20, 20
_CROWN, _STRAND_LENGTH, _STRANDS_PER_RADIAN = 0.7, 0.086, 80  # The first two are shares of the crop.
RIM = 5  # Of a pair of glasses. What lies inside it shows the eyes.


class Portrait(NamedTuple):
    photo: Photo
    labels: Mask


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


def mean_colour(photo: Photo, region: Region) -> Float[Array, "3"]:
    return (photo * region[..., None]).sum((0, 1)) / (region.sum() + 1e-3)


def strand_noise(key: PRNGKeyArray, side: int, crop_share: Length = 1.0, fineness: float = 1.0) -> Shares:
    """Normal noise in streaks that fan out from above the middle of a picture, as hair does from the crown."""
    y, x = jnp.indices((side, side)) - side / 2
    y += _CROWN * crop_share * side
    places = fineness * jnp.stack(
        [jnp.hypot(y, x) / (crop_share * side * _STRAND_LENGTH), (jnp.arctan2(x, y) + jnp.pi) * _STRANDS_PER_RADIAN]
    )
    table = jax.random.normal(key, (64, 1024))
    thin, thick = (ndimage.map_coordinates(table, list(places / n), 1, "mirror") for n in (1, 3))
    return thin + thick


def with_ragged_ends(labels: Mask, is_drawn: Region, strands: Shares) -> Mask:
    """Where hair is drawn down to the skin, the lighter strands end sooner. A mask's own edge is a blunt cut."""
    is_gap = (
        is_drawn
        & plane(labels, "hair")
        & (blurred(plane(labels, "skin", "brows"), 7) > 0.42 - 0.2 * strands.clip(max=1.8))
    )
    return jnp.where(is_gap, jnp.uint8(FACE.names.index("skin")), labels)


def cheeks(labels: Mask) -> Shares:
    """The skin that folds when the mouth opens."""
    near = (25 * blurred(plane(labels, "mouth"), _CHEEK_SIGMA) - 0.3).clip(0, 1)
    return near * (2 * blurred(plane(labels, "skin", "nose", "mouth"), 2) - 1).clip(0)


def reach(labels: Mask, hole: Region, moves_cheeks: Array) -> Shares:
    """1 in the hole, and fading to exactly 0 where shadows and strands end. Eyes that show stay the person's own."""
    strands = 2.5 * blurred(hole, _STRANDS_SIGMA) * blurred(plane(labels, "background", "cloth"), 3)
    near = (4 * jnp.maximum(blurred(hole, _SHADOW_SIGMA), strands) - 0.1).clip(0, 1)
    near = jnp.maximum(near, moves_cheeks * cheeks(labels))
    return jnp.maximum(hole, near * (1 - 2 * blurred(plane(labels, "eyes"), 1.5)).clip(0))
