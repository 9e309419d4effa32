"""The public face of the attribute classifier."""

from typing import Any

import jax
import numpy as np

from face_core import batching, bundle, images, sharding
from face_core.classifier.model import KIND, Network
from face_core.files import PathLike


@jax.jit(static_argnums=0)
def _logits(network: Network, params: Any, photos: jax.Array) -> jax.Array:
    with sharding.matmul_precision(network.dtype):
        return network.logits(params, photos)


class Classifier:
    """Says which attributes an aligned face has."""

    def __init__(self, stored: bundle.Bundle, dtype: str = "auto") -> None:
        self.description, self.attributes = stored.description, tuple(stored.description["attributes"])
        self._network = Network(len(self.attributes), dtype=sharding.compute_dtype(dtype), **self.description["model"])
        params = stored.networks.get(KIND, {})
        bundle.check_weights(params, jax.eval_shape(self._network.first_weights, jax.random.key(0)), "The classifier")
        self._params = jax.device_put(jax.tree.map(lambda value: np.asarray(value, np.float32), params))

    @classmethod
    def load(cls, path: PathLike, dtype: str = "auto") -> "Classifier":
        """Opens an export or a workdir."""
        return cls(bundle.load(path, KIND), dtype)

    def save(self, path: PathLike, half: bool = False) -> None:
        bundle.Bundle(self.description, {KIND: self._params}).save(path, half)

    def __call__(self, photo: Any) -> np.ndarray:
        """Returns a logit for each of `attributes`, above zero where the face has it. Takes one photo or a batch."""
        given, side = batching.pictures(photo, "The photo"), self._network.resolution
        photos = [images.square(images.open_any(item, name), side) for item, name in zip(*given[:2], strict=True)]
        results = [(_logits(self._network, self._params, group), count) for group, count in batching.groups(photos)]
        logits = np.concatenate([np.asarray(values)[:count] for values, count in results])
        return logits if given.batched else logits[0]
