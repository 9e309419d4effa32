"""What every model that users load has in common."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import jax

from face_core.errors import InputError
from face_core.io import PathLike, bundle


class StoredModel:
    """`description` records the model's kind and sizes, and the classes, attributes and data of its training."""

    kind: ClassVar[str]
    shipped: ClassVar[Path | None] = None
    shipped_by_name: ClassVar[Mapping[str, Path]] = {}  # For a kind that ships several. Otherwise the kind is the name.
    without_weights: ClassVar[str] = "No weights of this kind are shipped. Name a workdir or an export."

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        self._stored, self.description, self.dtype = stored, stored.description, dtype

    @classmethod
    def load(cls, path: PathLike | None = None, dtype: str = "auto", *options: Any, **named: Any) -> Self:
        """Opens a model and returns it. Further arguments go to the class, such as `label_order`.

        Args:
            path: An export, a workdir, or the name of shipped weights. None gives the default ones.
            dtype: "float32", "bfloat16", or "auto", which is bfloat16 on a GPU or TPU.
        """
        return cls(cls.open(path), dtype, *options, **named)

    @classmethod
    def open(cls, path: PathLike | None) -> bundle.Bundle:
        """Returns what `path` stores, as `load` takes it. A folder wins over shipped weights of the same name."""
        if path is not None and (str(path) not in (cls.kind, *cls.shipped_by_name) or Path(path).exists()):
            return bundle.load(path, cls.kind)
        if (folder := cls.shipped_by_name.get(str(path), cls.shipped)) is None:
            raise InputError(cls.without_weights)
        return bundle.load(folder)._replace(is_checked=True)

    def digest(self) -> str:
        """Changes with the weights."""
        return hashlib.sha256(b"".join(map(bytes, jax.tree.leaves(self._stored.networks)))).hexdigest()[:16]

    def save(self, path: PathLike, half: bool = False) -> None:
        """Writes `config.json` and `weights.safetensors` into the folder `path`, in float16 if `half`."""
        self._stored.save(path, half)
