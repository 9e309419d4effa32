"""The models that the studio runs."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import fm_jax
import s2f_jax
from face_app import models
from face_core import InputError
from face_core.io import PathLike, buckets

_FLAGS = {"frankenmask": "-m", "s2fgan": "-m", "parser": "--parser", "painter": "--renderer", "renderer": "--renderer"}


@dataclasses.dataclass(frozen=True)
class Models:
    """There is no `editor` for a FrankenMask whose classes no parser knows. It then edits masks alone."""

    fm: "fm_jax.FrankenMask"
    editor: "fm_jax.PhotoEditor | None"
    parser: "fm_jax.Parser"
    s2f: "s2f_jax.S2FGAN"
    paths: dict[str, str]
    dtype: str

    @classmethod
    def load(cls, given: Sequence[PathLike] = (), dtype: str = "auto", label_order: str = "auto") -> Self:
        """Each model takes the place of the shipped one of its kind."""
        loaded: dict[str, Any] = {}
        paths: dict[str, str] = {}
        for path in map(buckets.locate, given):
            kind = (model := models.load(path, dtype)).description["kind"]
            if kind not in _FLAGS or kind in loaded:
                raise InputError(f"{path} holds a {kind}. The studio takes at most one each of: {', '.join(_FLAGS)}.")
            loaded[kind] = model
            paths[kind] = str(path.resolve() if path.exists() and not buckets.is_remote(path) else path)
        fm = loaded.get("frankenmask") or fm_jax.FrankenMask.load(dtype=dtype)
        fm.label_order = label_order
        parser = loaded.get("parser") or fm_jax.Parser.load(dtype=dtype)
        if loaded.keys() >= {"painter", "renderer"}:
            raise InputError("The studio takes a painter or SEAN, not both.")
        renderer = loaded.get("painter") or loaded.get("renderer")
        takes_photos = fm.classes == parser.classes or "parser" in loaded or renderer
        editor = fm_jax.PhotoEditor(fm, parser, renderer) if takes_photos else None
        return cls(fm, editor, parser, loaded.get("s2fgan") or s2f_jax.S2FGAN.load(dtype=dtype), paths, dtype)

    def flags(self, *kinds: str) -> list[str]:
        """What a command needs to run the same models."""
        words = [word for kind in kinds if kind in self.paths for word in (_FLAGS[kind], self.paths[kind])]
        if "frankenmask" in kinds and self.fm.label_order != "auto":
            words += ["--label-order", self.fm.label_order]
        return words + ([] if self.dtype == "auto" else ["--dtype", self.dtype])
