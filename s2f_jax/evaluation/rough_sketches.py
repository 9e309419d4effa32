"""Table 2's inputs: the test sketches, roughened. A face's sketch depends on the seed and its row alone."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from face_core.data.held_out import HeldOut
from face_core.errors import InputError
from face_core.runtime.batch_map import BatchMap
from s2f_jax.encoder import to_ink
from s2f_jax.training import rough

FIELDS = "sketch", "image"


def _roughen(settings: tuple[Array, Array], sketches: Array, rows: Array) -> Array:
    seed, level = settings

    def one(sketch: Array, row: Array) -> Array:
        return rough.roughen(to_ink(sketch), jax.random.fold_in(jax.random.key(seed), row), level)

    return jnp.where(jax.vmap(one)(sketches, rows), 0, 255).astype(jnp.uint8)


def check(roughness: float) -> None:
    if not 0 <= roughness <= 1:
        raise InputError(f"The roughness must be from 0 to 1, not {roughness}.")


def roughener(test: HeldOut, roughness: float) -> BatchMap:
    """Takes a batch of sketches and their rows."""
    return BatchMap(_roughen, (test.seed, float(roughness)))
