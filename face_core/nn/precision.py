"""The number formats that networks compute in."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from face_core.errors import check_choice


def compute_dtype(name: str = "auto") -> DTypeLike:
    """`auto` is bfloat16 on accelerators and float32 on a CPU."""
    check_choice("dtype", name, ("auto", "float32", "bfloat16"))
    if name == "auto":
        name = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(name)


def matmul_precision(dtype: DTypeLike) -> Any:
    """A context in which float32 means float32: accelerators otherwise multiply with fewer bits.

    A CPU never does, and asking it for the highest precision makes its matrix-vector products five times slower.
    """
    is_rounded = dtype == jnp.float32 and jax.default_backend() != "cpu"
    return jax.default_matmul_precision("highest" if is_rounded else "default")
