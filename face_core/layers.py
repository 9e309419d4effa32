"""What the layers of several models share."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

DERIVED = "derived"


def leaky_relu(x: Array) -> Array:
    return jnp.where(x > 0, x, 0.2 * x)


def derived(module: nn.Module, name: str, value: Array) -> Array:
    """A value that depends on weights alone. Inference computes it once, and keeps it in the `derived` collection."""
    if module.has_variable(DERIVED, name) or module.is_mutable_collection(DERIVED):
        return module.variable(DERIVED, name, lambda: value).value
    return value
