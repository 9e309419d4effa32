"""What a run of S2FGAN reports: scores on test sketches, and a picture of sliders."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array

from face_core import pictures
from face_core.features import distances
from face_core.training.task import DeviceBatch, Metrics, TrainState
from s2f_jax.model import Architecture, Networks, to_ink

PREVIEWED_SHIFTS = -2, 2
_PREVIEWED_ATTRIBUTES = 4
_PREVIEW_SIDE = 128


def _previewed(attributes: tuple[str, ...]) -> list[str]:
    clearest = [name for name in ("smiling", "male", "young", "eyeglasses") if name in attributes]
    return list(dict.fromkeys([*clearest, *attributes]))[:_PREVIEWED_ATTRIBUTES]


def monitors(arch: Architecture, dtype: DTypeLike, columns: np.ndarray) -> tuple[Any, Any, Any, tuple[str, ...]]:
    """A task's `measure`, `summarize`, `preview` and `preview_titles`. `columns` are the model's among the data's."""
    using = functools.partial(Networks, arch, dtype)

    def measure(state: TrainState, batch: DeviceBatch) -> Metrics:
        networks = using(state.ema)
        codes = networks.encode_sketch(to_ink(batch["sketch"]))
        return {
            "faces": jnp.ones(len(codes)),
            "sketch_to_photo_l1": distances.l1(
                networks.draw(codes), pictures.to_signed(batch["image"], arch.resolution)
            ),
            "score_accuracy": (networks.scores(codes) * batch["attributes"][:, columns] > 0).mean(-1),
        }

    def summarize(totals: dict[str, np.ndarray]) -> dict[str, float]:
        return {name: float(total / totals["faces"]) for name, total in totals.items() if name != "faces"}

    moves = [(name, shift) for name in _previewed(arch.attributes) for shift in PREVIEWED_SHIFTS]
    has_photo_encoder = arch.variant != "ndis"

    def preview(state: TrainState, batch: DeviceBatch) -> list[Array]:
        networks, photos = using(state.ema), pictures.to_signed(batch["image"], arch.resolution)
        ink = to_ink(batch["sketch"])
        codes = networks.encode_sketch(ink)
        shifts = jnp.array(
            [[shift * (name == other) for other in arch.attributes] for name, shift in moves], np.float32
        )
        edited = networks.edit(jnp.tile(codes, (len(moves), 1)), shifts.repeat(len(codes), 0))
        every = jnp.concatenate([*([networks.encode_photo(photos)] if has_photo_encoder else []), codes, edited])
        drawn = list(jax.lax.map(networks.draw, every.reshape(-1, *codes.shape)))
        side = max(_PREVIEW_SIDE, arch.resolution)
        lines = (2 * jax.image.resize(ink, (len(ink), side, side), "linear")).clip(0, 1)
        paper = 1 - 2 * lines[..., None].repeat(3, -1)
        shown = [photos, *drawn[:has_photo_encoder], paper, *drawn[has_photo_encoder:]]
        return [pictures.to_bytes(jax.image.resize(column, paper.shape, "cubic")) for column in shown]

    titles = (
        "photo",
        *["from the photo"] * has_photo_encoder,
        "sketch",
        "from the sketch",
        *(f"{name} {shift:+}" for name, shift in moves),
    )
    return measure, summarize, preview, titles
