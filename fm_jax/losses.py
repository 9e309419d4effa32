"""Training losses on class logits."""

import functools

import einops
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from face_core.nn import Labels, distances
from face_core.parts import BARE_HEAD
from fm_jax.model import Logits, Planes


def holes(probabilities: Planes, true: Planes) -> Float[Array, ""]:
    """The cost of taking the face for background, which a renderer would draw as a bite out of it."""
    return -(true[..., BARE_HEAD.start : BARE_HEAD.stop].sum(-1) * jnp.log(1 + 1e-6 - probabilities[..., 0])).mean()


def reconstruction(
    logits: Logits, labels: Labels, dice_weight: float = 0.0, hole_weight: float = 0.0
) -> Float[Array, ""]:
    """The paper's loss is the mean cross-entropy over pixels. It has neither further term.

    Logits may be coarser than the labels. Each then learns the classes' shares of its pixels.
    """
    logits, (side, classes) = logits.astype(jnp.float32), logits.shape[-2:]
    corners = einops.rearrange(labels, "b (y i) (x j) -> (i j) b y x", y=side, x=side)
    true = functools.reduce(jnp.add, (jax.nn.one_hot(corner, classes) for corner in corners)) / len(corners)
    loss, probabilities = optax.softmax_cross_entropy(logits, true).mean(), jnp.exp(jax.nn.log_softmax(logits))
    if dice_weight:
        loss += dice_weight * distances.dice(probabilities, true, (1, 2)).mean()
    if hole_weight:
        loss += hole_weight * holes(probabilities, true)
    return loss
