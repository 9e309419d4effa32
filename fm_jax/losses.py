"""Training losses on class logits."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fm_jax.encoder import Labels
from fm_jax.model import Logits


def cross_entropy(logits: Logits, labels: Labels) -> Float[Array, ""]:
    """The paper's loss: the mean over pixels."""
    wide = logits.astype(jnp.float32)
    right = jnp.where(labels[..., None] == jnp.arange(logits.shape[-1]), wide, 0).sum(-1)
    return (jax.nn.logsumexp(wide, -1) - right).mean()


def dice(logits: Logits, labels: Labels) -> Float[Array, ""]:
    """One minus each mask's soft Dice score, over its classes. An eye counts here as much as the hair."""
    predicted = jax.nn.softmax(logits.astype(jnp.float32))
    true = jax.nn.one_hot(labels, logits.shape[-1])
    overlap, total = (predicted * true).sum((1, 2)), (predicted + true).sum((1, 2))
    return 1 - ((2 * overlap + 1) / (total + 1)).mean()
