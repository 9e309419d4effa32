"""FrankenMask: swap and blend the parts of face masks."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fm_jax.api import FrankenMask
    from fm_jax.task import train

__all__ = ["FrankenMask", "train"]
_HOMES = {"FrankenMask": "fm_jax.api", "train": "fm_jax.task"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that editing does not wait for the training libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
