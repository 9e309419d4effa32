"""Blurs and resamples one picture on the device. Lengths are in pixels, and may be traced."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

Length = Array | float
Region = Bool[Array, "side side"]
_TWO_SIGMAS = 0.023  # What a blurred edge has fallen to there.
_SPREAD_CELL = 4
_SPREAD_WEIGHTS = {1.2: 1.0, 3.5: 0.05, 10.0: 2e-3, 40.0: 1e-4}  # By each blur's width in cells: the nearest wins.


def blurred(picture: Array, sigma: Length) -> Array:
    """A Gaussian blur of a square plane or picture, as two matrix products."""
    places = jnp.arange(len(picture))
    window = jnp.exp(-jnp.minimum(0.5 * jnp.square((places[:, None] - places) / (sigma + 1e-3)), 30))
    window /= window.sum(1, keepdims=True)
    return jnp.einsum("Yy,Xx,yx...->YX...", window, window, picture.astype(jnp.float32))


def blurred_within(picture: Float[Array, "side side 3"], region: Region, sigma: Length) -> Float[Array, "side side 3"]:
    """A blur that takes colours from the region alone."""
    return blurred(picture * region[..., None], sigma) / (blurred(region, sigma)[..., None] + 1e-4)


def grown(region: Region, pixels: Length) -> Region:
    """Wide shapes grow by `pixels`, and specks by less."""
    return region | (blurred(region, pixels / 2) > _TWO_SIGMAS)


def shrunk(region: Region, pixels: Length) -> Region:
    return ~grown(~region, pixels)


def spread(picture: Float[Array, "side side 3"], known: Region) -> Float[Array, "side side 3"]:
    """Spreads the known colours smoothly over the whole picture. If none is known, it is zero."""
    weighted = jnp.dstack([picture, jnp.ones(known.shape)]) * known[..., None]
    cells = jax.image.resize(weighted, (len(known) // _SPREAD_CELL,) * 2 + (4,), "linear")
    sums = jnp.stack([weight * blurred(cells, sigma) for sigma, weight in _SPREAD_WEIGHTS.items()]).sum(0)
    return jax.image.resize(sums[..., :3] / (sums[..., 3:] + 1e-9), picture.shape, "linear")


def smooth_noise(key: PRNGKeyArray, side: int, cells: int, channels: int = 1) -> Float[Array, "side side channels"]:
    """From about -1 to 1, with `cells` independent values along each side."""
    coarse = jax.random.uniform(key, (cells, cells, channels), minval=-1)
    return jax.image.resize(coarse, (side, side, channels), "cubic")
