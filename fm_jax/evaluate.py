"""Scores a model on test masks: reconstructions at the size at which the data is stored, and swaps at 256 px."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from face_core import images, parallel
from face_core.data import batches
from face_core.data.dataset import Batch, Dataset
from face_core.data.held_out import HeldOut
from face_core.errors import InputError, InputNotice
from face_core.files import PathLike
from face_core.masks import Named
from face_core.metrics import segmentation
from fm_jax import swap_benchmark, swap_scores

if TYPE_CHECKING:
    from fm_jax.api import FrankenMask
    from fm_jax.parser.api import Parser

PARSED, _POSED = ("mask", "image"), ("mask", "pose")
_MOST_SWAPPED, _MOST_PROBED = 2000, 1500  # Faces.


def check_classes(model: "FrankenMask | Parser", test: HeldOut) -> None:
    if test.data.classes != model.classes:
        ours, theirs = ", ".join(model.classes.names), ", ".join(test.data.classes.names)
        raise InputError(f"The model's classes ({ours}) are not the data's ({theirs}).")


def held_out(model: "FrankenMask | Parser", path: PathLike | None, split: str | None) -> HeldOut:
    test = HeldOut.open(path, split, model, "frankenmask")
    check_classes(model, test)
    test.refuse_seen(model.description, "this model")
    return test


def _mask_scores(test: HeldOut, fields: Sequence[str], predict: Callable[[Batch], np.ndarray]) -> dict[str, Any]:
    data, rows = test.data, test.rows(fields)

    def count(batch: Batch) -> np.ndarray:
        return np.asarray(segmentation.confusion(batch["mask"], predict(batch), len(data.classes))).sum(0, np.int64)

    matrix = functools.reduce(np.add, batches.shared_map(count, data, rows, fields, "Evaluating"))
    protocol = {"data": data.name, "split": test.split, "masks": len(rows), "size": data.size}
    return protocol | segmentation.scores(matrix, data.classes.names)


def reconstruction(model: "FrankenMask", test: HeldOut) -> dict[str, Any]:
    return _mask_scores(test, ["mask"], lambda batch: model.reconstruct([Named("", own) for own in batch["mask"]]))


def parsing(parser: "Parser", test: HeldOut) -> dict[str, Any]:
    threads = parallel.Compiling()
    return _mask_scores(
        test, PARSED, lambda batch: np.stack(threads.each("parse", parser.as_framed, list(batch["image"])))
    )


def _masks_and_yaws(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    side = swap_scores.SIDE
    read = [
        (images.resize_labels(batch["mask"], side, side), batch["pose"][:, 0])
        for batch in batches.with_progress(data, rows, _POSED, "Reading")
    ]
    masks, yaws = map(np.concatenate, zip(*read, strict=True))
    return masks, yaws


def swaps_lack(test: HeldOut) -> str:
    data = test.data
    sides = set(data.is_test(test.split, test.split_seed)[data.has["mask"] & data.has["pose"]])
    is_ready = data.classes.is_face and len(sides) == 2
    return "" if is_ready else "the 19 face classes, and a pose for training and test faces."


def swaps(model: "FrankenMask", test: HeldOut) -> dict[str, Any]:
    """The probes learn from training faces."""
    if lack := swaps_lack(test):
        return {"skipped": f"that needs {lack}"}

    def swap(target: np.ndarray, part: str, donor: np.ndarray) -> np.ndarray:
        return model.swap(Named("", target), **{part: Named("", donor)})

    training_rows, _ = test.data.rows(_POSED, test.split, test.split_seed)
    masks, yaws = _masks_and_yaws(test.data, training_rows[:_MOST_PROBED])
    shapes = {part: np.stack([swap_scores.centred(mask, part) for mask in masks]) for part in swap_benchmark.PROBED}
    probes = {part: swap_scores.Probe.fit(own, yaws) for part, own in shapes.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)  # A donor's mouth may be shut.
        return swap_benchmark.run(swap, *_masks_and_yaws(test.data, test.rows(_POSED, _MOST_SWAPPED)), probes)
