"""FrankenMask: swap and blend the parts of face masks, and of photos."""

from typing import TYPE_CHECKING

from face_core import lazy

if TYPE_CHECKING:
    from fm_jax.api import FrankenMask
    from fm_jax.parser.api import Parser
    from fm_jax.photos import PhotoEditor
    from fm_jax.renderer.sean.api import Renderer
    from fm_jax.tables.api import report, write_masks
    from fm_jax.training import train

__all__ = ["FrankenMask", "Parser", "PhotoEditor", "Renderer", "report", "train", "write_masks"]
__getattr__ = lazy.names(
    __name__,
    {
        "FrankenMask": "api",
        "Parser": "parser.api",
        "PhotoEditor": "photos",
        "Renderer": "renderer.sean.api",
        "report": "tables.api",
        "train": "training",
        "write_masks": "tables.api",
    },
)
