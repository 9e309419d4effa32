"""The studio: a local page for editing faces."""

from typing import TYPE_CHECKING

from face_core import lazy

if TYPE_CHECKING:
    from face_app.studio.colab import show

__all__ = ["show"]
__getattr__ = lazy.names(__name__, {"show": "colab"})
