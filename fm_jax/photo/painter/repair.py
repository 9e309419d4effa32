"""Turns a head and a roughly placed piece of hair into a plausible mask, with its ears, neck and shoulders."""

from typing import NamedTuple

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from face_core.nn import Maps
from face_core.nn.filters import Length, Region, grown
from face_core.nn.layers import to_labels
from face_core.parts import FACE
from fm_jax.photo.painter.scenes import FEATURES, Mask, plane
from fm_jax.photo.painter.unet import UNet

_LEEWAY = 14  # Pixels around the old and the new hair in which the network decides what lies beside the face.
_ACCESSORIES = "hat", "earring", "necklace", "glasses"


class Draft(NamedTuple):
    """`labels` are wrong where hair was `removed`. The new `hair` is known only where the donor's photo `is_seen`."""

    labels: Mask
    removed: Region
    hair: Region
    is_seen: Region


def planes(draft: Draft, leeway: Length = _LEEWAY) -> Float[Array, "half half channels"]:
    """The network's input, at half the draft's side. It is zero where nothing is known, as outside a photo."""
    unsure, is_head = draft.removed | draft.hair, plane(draft.labels, "skin", "ears", "glasses", "hat", *FEATURES)
    hidden = jnp.where(is_head, grown(unsure, 2), grown(unsure, leeway) | ~draft.is_seen)
    known = jax.nn.one_hot(draft.labels, len(FACE)) * ~hidden[..., None]
    stacked = jnp.dstack([known, draft.hair & draft.is_seen, ~draft.hair & draft.is_seen])
    return einops.reduce(stacked, "(y 2) (x 2) c -> y x c", "mean")


class RepairNet(nn.Module):
    """A batch of `planes` -> logits of the classes, at the same side."""

    width: int = 8
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, planes: Maps) -> Maps:
        widths = tuple(self.width * times for times in (3, 4, 6, 8))
        # The offset keeps an unknown region from being all zeros, where a norm's gradient is huge.
        return UNet(len(FACE), widths, (1, 1, 3), name="unet")(2 * planes.astype(self.dtype) - 0.1)


def repaired(draft: Draft, logits: Float[Array, "half half classes"]) -> Mask:
    """The network places the hair, and says what the old hair hid. What showed stays, and so does a hat.

    It adds no accessory, nor clothes where none show, since nothing would give their colour.
    """
    logits, classes = jax.image.resize(logits, (*draft.labels.shape, len(FACE)), "linear"), jnp.arange(len(FACE))
    is_barred = plane(classes, *_ACCESSORIES) | plane(classes, "cloth") & ~plane(draft.labels, "cloth").any()
    guessed = to_labels(jnp.where(is_barred, -jnp.inf, logits))
    is_hair = plane(guessed, "hair") & plane(to_labels(logits), "hair") & ~plane(draft.labels, "hat")
    return jnp.where(draft.removed | is_hair, guessed, draft.labels)
