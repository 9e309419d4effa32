"""Runs trained networks on any number of rows, with few compilations."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from face_core import batching, bundle, compiling, parallel, pictures, precision
from s2f_jax import refine
from s2f_jax.model import Architecture, Networks, to_ink

# Each job's convolutional network, if it has one, and what it computes.
_JOBS: dict[str, tuple[str | None, Callable[..., jax.Array]]] = {
    "encode_sketch": ("sketch_encoder", lambda networks, sketches: networks.encode_sketch(to_ink(sketches))),
    "encode_photo": (
        "photo_encoder",
        lambda networks, photos: networks.encode_photo(pictures.to_signed(photos, networks.arch.resolution)),
    ),
    "decode": ("generator", lambda networks, codes, colours: pictures.to_bytes(networks.draw(codes, colours))),
    "edit": (None, Networks.edit),
    "scores": (None, Networks.scores),
    "refine": (None, lambda networks, codes, share: refine.refine(codes, networks.params["centres"]["codes"], share)),
}
_SMALL_NETWORKS = "directions", "mapping", "centres"


@compiling.program(static=3)
def _run(job: str, arch: Architecture, dtype: DTypeLike, weights: tuple[Any, Any], *rows: jax.Array) -> jax.Array:
    with precision.matmul_precision(dtype if _JOBS[job][0] else np.float32):
        return _JOBS[job][1](Networks(arch, dtype, *weights), *rows)


@compiling.program(static=3)
def _derive(name: str, arch: Architecture, dtype: DTypeLike, params: Any) -> Any:
    with precision.matmul_precision(np.float32):
        return Networks(arch, dtype, params).derive(name)


class Runner:
    """A network goes to the device when it is first used."""

    def __init__(self, arch: Architecture, params: dict[str, Any], dtype: str) -> None:
        self.arch, self.params, self.dtype = arch, params, precision.compute_dtype(dtype)
        self._weights, self._threads = functools.cache(self._load), parallel.Compiling()

    def _load(self, name: str | None) -> tuple[Any, Any]:
        wanted = {
            other: params
            for other, params in self.params.items()
            if other in ((name, "directions") if name else _SMALL_NETWORKS)
        }
        params = jax.device_put(bundle.in_float32(wanted))
        return params, {name: _derive(name, self.arch, self.dtype, params)} if name else {}

    def __call__(self, job: str, *columns: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Each column has a row for every result."""
        weights = self._weights(_JOBS[job][0])

        def run(groups: Sequence[tuple[np.ndarray, int]]) -> np.ndarray:
            return np.asarray(_run(job, self.arch, self.dtype, weights, *(rows for rows, _ in groups)))[: groups[0][1]]

        on_cpu = 1 if _JOBS[job][0] else 8  # Faces side by side are quicker there than a batch, and compile once.
        batches = list(zip(*(batching.groups(column, on_cpu) for column in columns), strict=True))
        return np.concatenate(self._threads.each((job, len(batches[0][0][0])), run, batches))
