"""What a run of any FrankenMask network reports: reconstruction scores, and a picture of swaps."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from face_core.metrics import segmentation
from face_core.parts import Classes
from face_core.training.task import DeviceBatch, Metrics, TrainState
from fm_jax import augment, editing
from fm_jax.model import KIND, Network

_PREVIEWED_FACE_PARTS = ("hair", "nose", "mouth", "eyes")


def previewed_parts(classes: Classes) -> tuple[str, ...]:
    return _PREVIEWED_FACE_PARTS if classes.is_face else classes.names[1:5]


def monitors(network: Network, classes: Classes) -> tuple[Any, Any, Any, tuple[str, ...]]:
    """A task's `measure`, `summarize`, `preview` and `preview_titles`."""
    arch = network.arch

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        labels = augment.resize(batch["mask"], arch.resolution)
        trained = network.using(state.weights(KIND))
        predicted = trained.labels(trained.encode(labels))
        return {"confusion": segmentation.confusion(labels, predicted, len(classes))}

    def summarize(totals: dict[str, np.ndarray]) -> dict[str, float]:
        scores = segmentation.scores(totals["confusion"], classes.names)
        return {name: scores[name] for name in ("pixel_accuracy", "miou", "l1")}

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        trained = network.using(state.weights(KIND))
        labels = augment.resize(batch["mask"], arch.resolution)
        codes = trained.encode(labels)
        weights = [editing.part_weights(classes, [part]) for part in previewed_parts(classes)]
        edits = jnp.concatenate([codes, *(editing.mix(codes, jnp.roll(codes, 1, 0), share) for share in weights)])
        drawn = jnp.split(trained.labels(edits), 1 + len(weights))
        return [
            jnp.asarray(classes.palette())[masks] for masks in (labels, drawn[0], jnp.roll(labels, 1, 0), *drawn[1:])
        ]

    titles = ("target", "reconstruction", "donor", *(f"donor's {part}" for part in previewed_parts(classes)))
    return measure, summarize, preview, titles
