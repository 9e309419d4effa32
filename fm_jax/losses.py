"""Training losses on class logits."""

import functools

import einops
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from face_core.nn import Labels, distances
from fm_jax.model import Logits


def reconstruction(logits: Logits, labels: Labels, dice_weight: float = 0.0) -> Float[Array, ""]:
    """The paper's loss is the mean cross-entropy over pixels. It has no Dice term.

    Logits may be coarser than the labels. Each then learns the classes' shares of its pixels.
    """
    logits, (side, classes) = logits.astype(jnp.float32), logits.shape[-2:]
    corners = einops.rearrange(labels, "b (y i) (x j) -> (i j) b y x", y=side, x=side)
    true = functools.reduce(jnp.add, (jax.nn.one_hot(corner, classes) for corner in corners)) / len(corners)
    loss = optax.softmax_cross_entropy(logits, true).mean()
    if dice_weight:
        loss += dice_weight * distances.dice(jnp.exp(jax.nn.log_softmax(logits)), true, (1, 2)).mean()
    return loss
