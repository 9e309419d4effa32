"""Training losses on class logits."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fm_jax.encoder import Labels
from fm_jax.model import Logits


def _log_probabilities(logits: Logits) -> Logits:
    return jax.nn.log_softmax(logits.astype(jnp.float32))


def _is_true(labels: Labels, logits: Logits) -> Array:
    return labels[..., None] == jnp.arange(logits.shape[-1], dtype=labels.dtype)


def cross_entropy(logits: Logits, labels: Labels) -> Float[Array, ""]:
    """The paper's loss: the mean over pixels."""
    return -jnp.where(_is_true(labels, logits), _log_probabilities(logits), 0).sum(-1).mean()


def dice(logits: Logits, labels: Labels) -> Float[Array, ""]:
    """One minus each mask's soft Dice score, over its classes. An eye counts here as much as the hair."""
    predicted, true = jnp.exp(_log_probabilities(logits)), _is_true(labels, logits)
    overlap, total = jnp.where(true, predicted, 0).sum((1, 2)), (predicted + true).sum((1, 2))
    return 1 - ((2 * overlap + 1) / (total + 1)).mean()
