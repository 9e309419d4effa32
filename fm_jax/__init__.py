"""FrankenMask: swap and blend the parts of face masks."""

from typing import TYPE_CHECKING

from face_core import lazy

if TYPE_CHECKING:
    from fm_jax.api import FrankenMask
    from fm_jax.task import train

__all__ = ["FrankenMask", "train"]
__getattr__ = lazy.names(__name__, {"FrankenMask": "api", "train": "task"})
