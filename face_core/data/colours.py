"""Changes a photo's colours as cameras, lamps and old prints do."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from face_core.nn import filters

Photo = Float[Array, "side side 3"]  # From -1 to 1.
_LUMA, _SEPIA = np.float32([0.3, 0.59, 0.11]), np.float32([0.12, 0, -0.2])
_MONOCHROME_SHARE = 0.15
_DEGRADED_SHARES, _MOST_BLUR, _MOST_GRAIN = np.array([0.8, 0.25, 0.25]), 0.01, 0.1


def graded(photo: Photo, key: PRNGKeyArray, strength: Array | float = 1.0) -> Photo:
    """Draws an exposure, a gamma, a haze, a saturation and a cast. At a `strength` of 0, nothing changes."""
    exposure, gamma, haze, saturation, kind, tone, *cast = jax.random.uniform(key, (9,), minval=-1)
    is_monochrome, light = (kind + 1) / 2 < _MONOCHROME_SHARE, (photo + 1) / 2
    grey = (light * _LUMA).sum(-1, keepdims=True)
    light = grey + jnp.where(is_monochrome, 0, 1 + 0.35 * saturation) * (light - grey)
    tint = jnp.where(is_monochrome, tone.clip(0) * _SEPIA, 0.12 * jnp.stack(cast))
    light = light.clip(1e-3) ** jnp.exp(0.3 * gamma) * jnp.exp(0.35 * exposure - 0.15 + tint)
    light += 0.15 * haze.clip(0) * (0.7 - light)
    return photo + strength * (2 * light.clip(0, 1) - 1 - photo)


def degraded(photo: Photo, key: PRNGKeyArray) -> Photo:
    """Now and then another tone, a blur, or grain."""
    grade_key, grain_key, draw_key = jax.random.split(key, 3)
    grade, blur, grain = (1 - jax.random.uniform(draw_key, (3,)) / _DEGRADED_SHARES).clip(0)
    photo = filters.blurred(graded(photo, grade_key, (3 * grade).clip(max=1)), _MOST_BLUR * len(photo) * blur)
    return photo + _MOST_GRAIN * grain * jax.random.normal(grain_key, photo.shape)
