"""Layers that several networks use."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from face_core.nn import Kernel, Labels, Maps, convolution
from face_core.nn.convolution import Form

DERIVED = "derived"
EPSILON = 1e-5


def leaky_relu(x: Array) -> Array:
    return jnp.where(x > 0, x, 0.2 * x)


def instance_norm(x: Maps) -> Maps:
    centred = x - x.mean((1, 2), keepdims=True, dtype=jnp.float32)
    return (centred * lax.rsqrt(jnp.square(centred).mean((1, 2), keepdims=True) + EPSILON)).astype(x.dtype)


def rms_norm(x: Array) -> Array:
    """Over each pixel's channels."""
    return x * lax.rsqrt(jnp.square(x.astype(jnp.float32)).mean(-1, keepdims=True) + EPSILON).astype(x.dtype)


def to_labels(logits: Float[Array, "batch side side classes"]) -> Labels:
    """The argmax, unrolled: on a CPU that is several times faster over so short an axis."""
    best, labels = logits[..., 0], jnp.zeros(logits.shape[:-1], jnp.uint8)
    for label in range(1, logits.shape[-1]):
        best, labels = jnp.maximum(best, logits[..., label]), jnp.where(logits[..., label] > best, label, labels)
    return labels


def keeps_derived(module: nn.Module, name: str = "prepared") -> bool:
    return module.has_variable(DERIVED, name) or module.is_mutable_collection(DERIVED)


def derived(module: nn.Module, name: str, compute: Callable[[], Array]) -> Array:
    """A value that depends on weights alone. Inference computes it once, and keeps it in the `derived` collection."""
    return module.variable(DERIVED, name, compute).value if keeps_derived(module, name) else compute()


def convolve(module: nn.Module, x: Maps, kernel: Kernel, form: Form | None = None) -> Maps:
    """A zero-padded 1x1 or 3x3 convolution, or another `form`. The prepared kernel is one of the module's `derived`."""
    form = form or (convolution.form3x3(x) if len(kernel) == 3 else Form(convolution.pointwise))
    return form.apply(x, derived(module, "prepared", lambda: form.prepare(kernel).astype(x.dtype)))


class Conv(nn.Module):
    outputs: int
    taps: int = 3
    kernel_init: Callable[..., Array] = nn.initializers.lecun_normal()

    @nn.compact
    def __call__(self, x: Maps) -> Maps:
        x = convolve(self, x, self.param("kernel", self.kernel_init, (self.taps, self.taps, x.shape[-1], self.outputs)))
        return x + self.param("bias", nn.initializers.zeros, (self.outputs,)).astype(x.dtype)
