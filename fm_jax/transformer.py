"""The transformer that lets each part's code adapt to the others."""

import math

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, PRNGKeyArray

from fm_jax import layers

Codes = Float[Array, "batch parts code"]


def sinusoids(parts: int, code_size: int) -> Float[np.ndarray, "parts code"]:
    """The fixed position code: sines in the even columns, cosines in the odd ones."""
    columns = np.arange(code_size)
    angles = np.arange(parts)[:, None] / 10000 ** (columns // 2 * 2 / code_size)
    return np.where(columns % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


class TransformerLayer(nn.Module):
    """A post-norm layer. `gates` are the dropout factors of its four sites."""

    heads: int
    feed_forward: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Codes, gates: list[Array] | None) -> Codes:
        size = x.shape[-1]

        def drop(values: Array, site: int) -> Array:
            return values if gates is None else values * gates[site].reshape(values.shape).astype(values.dtype)

        def norm(values: Array, name: str) -> Array:
            return nn.LayerNorm(layers.EPSILON, use_fast_variance=False, name=name)(values)

        qkv = nn.Dense(3 * size, dtype=self.dtype, kernel_init=nn.initializers.xavier_uniform(), name="qkv")(x)
        query, key, value = einops.rearrange(qkv, "b p (three h d) -> three b h p d", three=3, h=self.heads)
        scores = jnp.matmul(query, key.mT, preferred_element_type=jnp.float32) / math.sqrt(query.shape[-1])
        attended = einops.rearrange(drop(nn.softmax(scores), 0).astype(self.dtype) @ value, "b h p d -> b p (h d)")
        output = nn.Dense(size, dtype=self.dtype, kernel_init=layers.uniform_by_fan_in(size), name="output")
        x = norm(x + drop(output(attended), 1), "attention_norm")
        hidden = drop(nn.relu(layers.dense(size, self.feed_forward, self.dtype, "expand")(x)), 2)
        return norm(x + drop(layers.dense(self.feed_forward, size, self.dtype, "shrink")(hidden), 3), "output_norm")


class Transformer(nn.Module):
    depth: int
    heads: int
    feed_forward: int
    dropout: float
    learned_positions: bool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, codes: Codes, dropout_keys: PRNGKeyArray | None = None) -> Codes:
        """Dropout takes a key for each example, so that it does not depend on how a batch is divided."""
        _, parts, size = codes.shape
        if self.learned_positions:
            x = codes + self.param("positions", nn.initializers.zeros, (parts, size))
        else:
            x = codes + sinusoids(parts, size)
        gates: list = [None] * self.depth
        if dropout_keys is not None and self.dropout:
            ends = np.cumsum([self.heads * parts, size, self.feed_forward, size]) * parts
            kept = jax.vmap(lambda key: jax.random.bernoulli(key, 1 - self.dropout, (self.depth, ends[-1])))
            kept_by_layer = jax.lax.optimization_barrier(kept(dropout_keys)).swapaxes(0, 1)
            gates = [jnp.split(layer / (1 - self.dropout), ends[:-1], -1) for layer in kept_by_layer]
        for index in range(self.depth):
            x = TransformerLayer(self.heads, self.feed_forward, self.dtype, name=f"layer_{index}")(x, gates[index])
        return x
