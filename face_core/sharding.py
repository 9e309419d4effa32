"""Chooses devices and spreads batches over them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from face_core.errors import InputError, check_choice

DATA_AXIS = "data"
WHOLE = PartitionSpec()
BY_ROWS = PartitionSpec(DATA_AXIS)


def make_mesh(wanted: str = "auto") -> Mesh:
    """A mesh of all devices. Asking for a platform that JAX would not use is an error."""
    check_choice("platform", wanted, ("auto", "cpu", "gpu", "tpu"))
    try:
        found = jax.default_backend()
    except (RuntimeError, AssertionError) as error:  # JAX_PLATFORMS names a back end that cannot start.
        raise InputError(f"JAX cannot start the platform in JAX_PLATFORMS. {error}") from error
    if wanted == "cpu" and found != "cpu":
        raise InputError(f"platform is cpu, but JAX has started on the {found}. Set JAX_PLATFORMS=cpu.")
    if wanted not in ("auto", found):
        extra = "cuda13" if wanted == "gpu" else "tpu"
        raise InputError(f"platform is {wanted}, but JAX finds only a {found}. Try: pip install 'jax[{extra}]'")
    return jax.make_mesh((jax.device_count(),), (DATA_AXIS,), axis_types=(AxisType.Auto,))


def compute_dtype(name: str = "auto") -> DTypeLike:
    """`auto` is bfloat16 on accelerators and float32 on a CPU."""
    check_choice("dtype", name, ("auto", "float32", "bfloat16"))
    if name == "auto":
        name = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(name)


def matmul_precision(dtype: DTypeLike) -> Any:
    """A context in which float32 means float32: accelerators otherwise multiply with fewer bits."""
    return jax.default_matmul_precision("highest" if dtype == jnp.float32 else "default")


def on_each_shard(function: Callable[..., Any], out_specs: PartitionSpec) -> Callable[..., Any]:
    """Runs `function(whole, rows)` on each device's own rows, so that nothing in it gathers across devices."""
    return jax.shard_map(function, in_specs=(WHOLE, BY_ROWS), out_specs=out_specs, check_vma=False)


def shard_rows(batch: Any, mesh: Mesh) -> Any:
    return jax.device_put(batch, NamedSharding(mesh, BY_ROWS))
