"""Opens a model of any kind."""

from pathlib import Path
from typing import Any

import fm_jax
import s2f_jax
from face_core import classifier
from face_core.errors import check_choice
from face_core.io import bundle

_SHIPPED = {
    "compact": (fm_jax, "FrankenMask"),
    "detector": (fm_jax, "Detector"),
    "frankenmask": (fm_jax, "FrankenMask"),
    "painter": (fm_jax, "Painter"),
    "parser": (fm_jax, "Parser"),
    "s2fgan": (s2f_jax, "S2FGAN"),
}


def load(path: Path, dtype: str = "auto") -> Any:
    """A model's name stands for its shipped weights, unless there is such a folder."""
    if str(path) in _SHIPPED and not path.exists():
        return getattr(*_SHIPPED[str(path)]).load(path, dtype)
    classes = _SHIPPED | {"classifier": (classifier, "Classifier"), "renderer": (fm_jax, "Renderer")}
    stored = bundle.load(path)
    check_choice(f"The kind of {path}", kind := stored.description.get("kind", ""), classes)
    return getattr(*classes[kind])(stored, dtype)


def load_renderer(path: Path, dtype: str = "auto") -> Any:
    """The warp, a painter or SEAN."""
    if str(path) == "warp":
        return fm_jax.WarpRenderer()
    model = load(path, dtype)
    check_choice(f"The kind of the renderer {path}", model.kind, ("painter", "renderer"))
    return model
