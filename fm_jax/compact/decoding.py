"""From codes to each layer's field at every pixel."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fm_jax.compact import codes, fields, fitting, stack
from fm_jax.compact.anatomy import EYES, FEATURES, SIDE, SKIN, ids
from fm_jax.compact.fields import Field

# In cells. Halos keep clear of their part's own edge, and lips overlap a little so that no crack opens.
_GROWTH = {"back_hair": -0.3, "sky": -0.8, "l_lip": 0.1}
_MOUTH, _LOWER_LIP = ids("mouth", "l_lip") - 1
_FLARE, _HAT_FLOOR = 0.2, 150


def _faded(field: Field, presence: Array) -> Field:
    """A part that is only partly there has melted from its edge."""
    return field - (1 - presence) * (field.max() + 0.5).clip(0)


def layers(rows: Float[Array, "parts size"], shapes: dict[str, Array]) -> dict[str, Array]:
    parts = codes.unpack(rows)
    planes: dict[str, Array] = {}
    for name, (fitted, boxes) in fitting.fit(parts, shapes).groups.items():
        group = stack.GROUPS[name]
        growth = np.array([_GROWTH.get(layer.name, 0) for layer in group], np.float32)[:, None, None]
        drawn = fields.draw(jax.vmap(_faded)(fitted, parts.presence[stack.rows(group)]) + growth, boxes)
        planes |= {layer.name: plane for layer, plane in zip(group, drawn, strict=True)}

    # The sky reaches lower away from the hat, so that big hair slopes out from under it.
    rows_down = np.arange(SIDE, dtype=np.float32)[:, None]
    planes["sky"] += _FLARE * (-planes["hat"]).clip(0, 20) - ((rows_down - _HAT_FLOOR) / 8).clip(0)

    # Between lips that are shut, the mouth behind them only fills cracks, and does so as lip.
    is_shut = (parts.shown[_MOUTH] < 0.01) & (parts.presence[_LOWER_LIP] > 0)
    planes["l_lip"] = jnp.maximum(planes["l_lip"], jnp.where(is_shut, planes["mouth"], -jnp.inf))

    # Only the nose may stand out from the face.
    on_face = jnp.where(parts.presence[SKIN - 1] > 0.5, planes["skin"] + 0.5, jnp.inf)
    planes |= {name: jnp.minimum(planes[name], on_face) for name in FEATURES if name != "nose"}
    for cover, row in zip(stack.EYE_COVERS, ids(*stack.EYE_COVERS) - 1, strict=True):
        for eye, hides in zip(EYES, parts.hides[row], strict=True):
            planes[eye] = jnp.minimum(planes[eye], jnp.where(hides > 0.5, -planes[cover], jnp.inf))
    return planes
