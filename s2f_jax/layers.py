"""StyleGAN2's layers. Weights are stored at unit variance and scaled at each use: the equalised learning rate."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from face_core import convolution
from face_core.convolution import Form, Kernel, Maps
from face_core.layers import derived, leaky_relu
from s2f_jax import resample

Codes = Float[Array, "batch code"]


def activate(x: Array) -> Array:
    return math.sqrt(2) * leaky_relu(x)


def pixel_norm(x: Codes) -> Codes:
    return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-8)


class Dense(nn.Module):
    """`rate` multiplies the learning rate."""

    outputs: int
    rate: float = 1.0
    first_bias: float = 0.0
    deviation: float = 1.0

    @nn.compact
    def __call__(self, x: Codes) -> Codes:
        kernel = self.param("kernel", nn.initializers.normal(self.deviation / self.rate), (x.shape[-1], self.outputs))
        bias = self.param("bias", nn.initializers.constant(self.first_bias), (self.outputs,))
        return self.rate * (x @ kernel / math.sqrt(x.shape[-1]) + bias)


def _kernel(module: nn.Module, taps: int, inputs: int, outputs: int) -> Kernel:
    kernel = module.param("kernel", nn.initializers.normal(1.0), (taps, taps, inputs, outputs))
    return kernel / math.sqrt(taps**2 * inputs)


def _convolve(module: nn.Module, x: Maps, kernel: Kernel, resampling: Callable[[Maps, Kernel], Form] | None) -> Maps:
    if resampling:
        form = resampling(x, kernel)
    else:
        form = convolution.form3x3(x) if len(kernel) == 3 else Form(convolution.pointwise)
    return form.apply(x, derived(module, "kernel", form.prepare(kernel).astype(x.dtype)))


class Conv(nn.Module):
    """A convolution, with a bias and the activation unless it is `linear`."""

    outputs: int
    taps: int = 3
    downsample: bool = False
    linear: bool = False

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        kernel = _kernel(self, self.taps, x.shape[-1], self.outputs)
        x = _convolve(self, x, kernel, resample.downsampling if self.downsample else None)
        if self.linear:
            return x
        return activate(x + self.param("bias", nn.initializers.zeros, (self.outputs,)).astype(x.dtype))


class ResidualBlock(nn.Module):
    outputs: int
    downsample: bool = True

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        inner = Conv(self.outputs, 3, self.downsample, name="second")(Conv(x.shape[-1], name="first")(x))
        return (inner + Conv(self.outputs, 1, self.downsample, linear=True, name="shortcut")(x)) / math.sqrt(2)


class StyledConv(nn.Module):
    """A modulated and demodulated 3x3 convolution. Scaling the maps, not the kernel, lets one kernel serve a batch."""

    outputs: int
    upsample: bool = False

    @nn.compact
    def __call__(self, x: Maps, codes: Codes) -> Maps:
        kernel = _kernel(self, 3, x.shape[-1], self.outputs)
        styles = Dense(x.shape[-1], first_bias=1.0, name="style")(codes)
        energy = derived(self, "energy", jnp.square(kernel).sum((0, 1)))
        demodulation = lax.rsqrt(jnp.square(styles) @ energy + 1e-8)
        x = x * styles[:, None, None].astype(x.dtype)
        x = _convolve(self, x, kernel, resample.upsampling if self.upsample else None)
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        return activate(x * demodulation[:, None, None].astype(x.dtype) + bias.astype(x.dtype))


class ToRGB(nn.Module):
    """A modulated 1x1 convolution to a float32 picture."""

    @nn.compact
    def __call__(self, x: Maps, codes: Codes) -> Maps:
        kernels = (
            Dense(x.shape[-1], first_bias=1.0, name="style")(codes)[..., None] * _kernel(self, 1, x.shape[-1], 3)[0]
        )
        colours = jnp.einsum("byxi,bio->byxo", x, kernels.astype(x.dtype))
        return colours.astype(jnp.float32) + self.param("bias", nn.initializers.zeros, (3,))
