"""Runs a trained network on any number of masks, with few compilations and a cache of their codes."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from face_core.io import batching, images
from face_core.io.masks import plane
from face_core.nn import precision
from face_core.nn.layers import to_labels
from face_core.photo import regions
from face_core.runtime.caches import LRUCache
from fm_jax import editing, fast
from fm_jax.editing import enlarge
from fm_jax.networks import Net

_CACHE_BYTES = 64 << 20
_LEEWAY = 2 / 256  # Of the side. Two drawings of the same outline differ by less.


@jax.jit(static_argnums=0)
def _encode(network: Net, params: Any, labels: jax.Array) -> jax.Array:
    with precision.matmul_precision(network.dtype):
        return fast.bind(network, {"params": params}).encode(labels)


@jax.jit(static_argnums=0)
def _decode(network: Net, params: Any, codes: jax.Array) -> tuple[jax.Array, jax.Array]:
    with precision.matmul_precision(network.dtype):
        logits = fast.bind(network, {"params": params}).decode(codes)
    return logits, to_labels(logits)


def _only_edits(drawn: np.ndarray, unedited: np.ndarray, mask: np.ndarray, replaced: np.ndarray) -> np.ndarray:
    """`mask`, with the new drawing around the replaced parts and wherever else the edit has changed it."""
    labels, leeway = np.flatnonzero(replaced) + 1, _LEEWAY * len(mask)
    touched = plane(drawn, labels) | plane(mask, labels) | regions.thick(drawn != unedited, leeway)
    return np.where(regions.grown(touched, leeway), drawn, mask)


class Runner:
    _groups = staticmethod(batching.groups)
    keeps_untouched = False

    def __init__(self, network: Net, params: Any) -> None:
        self.network, dtype_of_matrices = network, network.dtype

        def convert(path: Any, value: np.ndarray) -> np.ndarray:
            is_multiplied = value.ndim > 1 and not {"positions", "shapes"} & {step.key for step in (path[0], path[-1])}
            return np.asarray(value, dtype_of_matrices if is_multiplied else np.float32)

        self._device_params = jax.device_put(jax.tree.map_with_path(convert, params))
        self.params = self._device_params if dtype_of_matrices == np.float32 else params  # Saving must not round them.
        face_bytes = network.arch.resolution**2 + 4 * math.prod(network.arch.code_shape)
        self._cached_codes = LRUCache[np.ndarray](max(1, _CACHE_BYTES // face_bytes))

    def _map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(map(function, items))

    def _encode_group(self, group: tuple[np.ndarray, int]) -> np.ndarray:
        return np.asarray(_encode(self.network, self._device_params, group[0]))[: group[1]]

    def encode_each(self, batches: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        return [self.encode(masks) for masks in batches]

    def encode(self, masks: Sequence[np.ndarray]) -> np.ndarray:
        side = self.network.arch.resolution
        keys = [images.resize_labels(mask, side, side).tobytes() for mask in masks]
        known = {key: codes for key in dict.fromkeys(keys) if (codes := self._cached_codes.get(key)) is not None}
        new = [key for key in dict.fromkeys(keys) if key not in known]
        labels = [np.frombuffer(key, np.uint8).reshape(side, side) for key in new]
        results = itertools.chain(*self._map(self._encode_group, list(self._groups(labels))))
        known |= {key: self._cached_codes.put(key, codes) for key, codes in zip(new, results, strict=True)}
        return np.stack([known[key] for key in keys])

    def mix(self, target: np.ndarray, donor: np.ndarray, share: np.ndarray) -> np.ndarray:
        return editing.mix(target, donor, share)

    def blank(self, like: np.ndarray) -> np.ndarray:
        """The codes of a face with no parts, to put those of `like` on."""
        return self.encode([np.zeros((1, 1), np.uint8)])

    def draw(self, codes: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
        """Decodes each row of codes to a mask of its own (height, width)."""
        masks: list[np.ndarray] = []
        for batch, count in self._groups(codes):
            logits, labels = _decode(self.network, self._device_params, batch)
            for row, mask in enumerate(np.asarray(labels)[:count]):
                if (shape := shapes[len(masks)]) != mask.shape:
                    mask = enlarge.labels_at(np.asarray(logits)[row], mask, *shape)
                masks.append(mask)
        return masks

    def redraw(
        self, edited: np.ndarray, before: np.ndarray, masks: Sequence[np.ndarray], replaced: np.ndarray
    ) -> list[np.ndarray]:
        """Draws edits of `masks`, whose codes were `before`. The paper's network draws the whole face again."""
        drawn = self.draw(edited, [masks[row % len(masks)].shape for row in range(len(edited))])
        if not self.keeps_untouched:
            return drawn
        unedited = self.draw(before, [mask.shape for mask in masks])
        replaced = np.broadcast_to(replaced, edited.shape[:2])
        return list(map(_only_edits, drawn, itertools.cycle(unedited), itertools.cycle(masks), replaced))

    def logits(self, codes: np.ndarray) -> np.ndarray:
        batches = self._groups(codes)
        rows = [np.asarray(_decode(self.network, self._device_params, batch)[0])[:count] for batch, count in batches]
        return np.concatenate(rows, dtype=np.float32)
