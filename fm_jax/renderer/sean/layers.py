"""SEAN's layers. Kernels arrive with their spectral norm divided out."""

from typing import Any, NamedTuple

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from face_core import convolution
from face_core.convolution import Kernel, Maps
from face_core.layers import derived, leaky_relu
from fm_jax.renderer.sean.windows import CHUNK, Distinct

Styles = Float[Array, "batch classes style"]
STATISTICS = "batch_stats"
Noise = Float[Array, "batch norms side side 1"]
_GENTLE = nn.initializers.variance_scaling(0.25, "fan_in", "normal")


class Condition(NamedTuple):
    """What the blocks at one side read."""

    windows: Float[Array, "batch side side windows"]  # The one-hot mask's 3x3 window at each pixel.
    styles: Styles | None
    distinct: Distinct | None = None  # With these, for one example, `windows` is a column of the distinct ones.


def weights(module: nn.Module, taps: int, inputs: int, outputs: int, name: str = "kernel") -> Kernel:
    return module.param(name, _GENTLE, (taps, taps, inputs, outputs))


def bias(module: nn.Module, outputs: int, name: str = "bias") -> Array:
    return module.param(name, nn.initializers.zeros, (outputs,))


def conv3x3(module: nn.Module, x: Maps, kernel: Kernel) -> Maps:
    form = convolution.form3x3(x)
    return form.apply(x, derived(module, "prepared", form.prepare(kernel).astype(x.dtype)))


class Conv(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        return conv3x3(self, x, weights(self, 3, x.shape[-1], self.outputs)) + bias(self, self.outputs).astype(x.dtype)


def convolve_painted(windows: Maps, styles: Styles, kernel: Kernel) -> Maps:
    """A 3x3 convolution of the map that holds each region's style.

    That map is the one-hot mask times the styles, so the styles fold into the kernel and the mask is convolved.
    """
    rows = einops.repeat(styles, "b classes s -> 9 (b classes) s")  # Or XLA would transpose the far larger kernel.
    folded = rows @ jax.lax.collapse(kernel, 0, 2)
    folded = einops.rearrange(folded, "taps (b classes) o -> b (taps classes) o", b=len(styles))
    return (jax.lax.collapse(windows, 1, 3) @ folded.astype(windows.dtype)).reshape(*windows.shape[:3], -1)


def convolve_distinct(table: Maps, kernel: Kernel, centre: Maps, distinct: Distinct) -> Maps:
    """A 3x3 convolution of the map that `table` holds for each small window, plus the map that `centre` holds."""

    def look_up(rows: Array, numbers: Any) -> Array:
        return rows.at[numbers].get(mode="promise_in_bounds")

    table, centre = table[0, :, 0].at[0].set(0), centre[0, :, 0]

    def add_chunk(number: Array, rows: Array) -> Array:
        large = jax.lax.dynamic_slice_in_dim(jnp.asarray(distinct.large), number * CHUNK, CHUNK)
        chunk = convolution.pointwise(jax.lax.collapse(look_up(table, large), 1), kernel) + look_up(centre, large[:, 4])
        return jax.lax.dynamic_update_slice_in_dim(rows, chunk, number * CHUNK, 0)

    blank = jnp.zeros((len(distinct.large), kernel.shape[-1]), table.dtype)
    rows = jax.lax.fori_loop(0, distinct.chunks, add_chunk, blank)
    return look_up(rows, distinct.pixels)[None]


class Norm(nn.Module):
    """Region-adaptive normalisation. Kernels give gamma's channels and then beta's."""

    hidden: int
    training: bool

    @nn.compact
    def __call__(self, x: Maps, noise: Maps, condition: Condition) -> Maps:
        channels = x.shape[-1]
        x += (noise * bias(self, channels, "noise_scale")).astype(x.dtype)
        norm = nn.BatchNorm(momentum=0.9, dtype=x.dtype, use_bias=False, use_scale=False, name="norm")
        x = norm(x, use_running_average=not self.training)
        gamma, beta = jnp.split(self._modulation(2 * channels, condition), 2, -1)
        return x * (1 + gamma) + beta

    def _modulation(self, outputs: int, condition: Condition) -> Maps:
        windows, styles, distinct = condition
        dtype, classes = windows.dtype, windows.shape[-1] // 9
        hidden = convolution.pointwise(windows, weights(self, 3, classes, self.hidden, "hidden_kernel"))
        hidden = nn.relu(hidden + bias(self, self.hidden, "hidden_bias").astype(dtype))
        kernel, rest = weights(self, 3, self.hidden, outputs, "mask_kernel"), bias(self, outputs, "mask_bias")
        if styles is not None:
            size, share = styles.shape[-1], nn.sigmoid(bias(self, 2, "blend")).repeat(outputs // 2)
            dense = self.param("class_kernels", nn.initializers.he_normal(batch_axis=0), (classes, size, size))
            styles = (styles.swapaxes(0, 1) @ dense).swapaxes(0, 1)
            styles = nn.relu(styles + self.param("class_biases", nn.initializers.zeros, (classes, size)))
            painted = convolve_painted(windows, styles, weights(self, 3, size, outputs, "style_kernel"))
            rest = share * (painted + bias(self, outputs, "style_bias")) + (1 - share) * rest
            kernel *= 1 - share
        rest = jnp.broadcast_to(rest.astype(dtype), (*hidden.shape[:3], outputs))
        if distinct is None:
            return conv3x3(self, hidden, kernel) + rest
        return convolve_distinct(hidden, kernel, rest, distinct)


class Block(nn.Module):
    outputs: int
    hidden: int
    training: bool

    @nn.compact
    def __call__(self, x: Maps, noise: Noise, condition: Condition) -> Maps:
        def norm(x: Maps, number: int, name: str) -> Maps:
            return Norm(self.hidden, self.training, name=name)(x, noise[:, number], condition)

        inner = Conv(min(x.shape[-1], self.outputs), name="conv_0")(leaky_relu(norm(x, 0, "norm_0")))
        inner = Conv(self.outputs, name="conv_1")(leaky_relu(norm(inner, 1, "norm_1")))
        if x.shape[-1] != self.outputs:
            x = convolution.pointwise(norm(x, 2, "norm_s"), weights(self, 1, x.shape[-1], self.outputs, "shortcut"))
        return x + inner
