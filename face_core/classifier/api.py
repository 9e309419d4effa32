"""The public face of the attribute classifier."""

from typing import Any

import numpy as np

from face_core import batching, bundle, compiling, precision
from face_core.classifier.model import KIND, Network
from face_core.files import PathLike
from face_core.row_map import RowMap


class Classifier:
    """Says which attributes an aligned face has."""

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        self.description, self.attributes = stored.description, tuple(stored.description["attributes"])
        self._network = Network(len(self.attributes), dtype=precision.compute_dtype(dtype), **self.description["model"])
        self.resolution, params = self._network.resolution, stored.networks.get(KIND, {})
        bundle.check_weights(params, compiling.weight_shapes(self._network), "The classifier")
        self.params = bundle.in_float32(params)
        self._logits = RowMap(self._network.logits, self.params, on_cpu=4, dtype=self._network.dtype)

    @classmethod
    def load(cls, path: PathLike, dtype: str = "auto") -> "Classifier":
        """Opens an export or a workdir."""
        return cls(bundle.load(path, KIND), dtype)

    def save(self, path: PathLike, half: bool = False) -> None:
        bundle.Bundle(self.description, {KIND: self.params}).save(path, half)

    def __call__(self, photo: Any) -> np.ndarray:
        """Returns a logit for each of `attributes`, above zero where the face has it. Takes one photo or a batch."""
        photos, batched = batching.squares(photo, self.resolution)
        logits = self._logits(np.stack(photos))
        return logits if batched else logits[0]
