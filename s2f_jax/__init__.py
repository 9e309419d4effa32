"""S2FGAN: sketch to face, with attribute sliders."""

from typing import TYPE_CHECKING

from face_core import lazy

if TYPE_CHECKING:
    from s2f_jax.api import S2FGAN
    from s2f_jax.tables.api import report
    from s2f_jax.task import train

__all__ = ["S2FGAN", "report", "train"]
__getattr__ = lazy.names(__name__, {"S2FGAN": "api", "report": "tables.api", "train": "task"})
