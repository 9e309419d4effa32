"""Scores a model on test masks: reconstructions at the size at which the data is stored, and swaps at 256 px."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from face_core import images
from face_core.data import batches, held_out
from face_core.data.dataset import Batch, Dataset
from face_core.errors import InputError, InputNotice
from face_core.files import PathLike
from face_core.metrics import segmentation
from fm_jax import swap_benchmark, swap_scores
from fm_jax.inference import Runner

_MOST_SWAPPED, _MOST_PROBED = 2000, 1500  # Faces.


def _masks_and_yaws(data: Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    side = swap_scores.SIDE
    read = [
        (images.resize_labels(batch["mask"], side, side), batch["pose"][:, 0])
        for batch in batches.with_progress(data, rows, ["mask", "pose"], "Reading")
    ]
    masks, yaws = map(np.concatenate, zip(*read, strict=True))
    return masks, yaws


def _swaps(swap: swap_benchmark.Swap, data: Dataset, test_rows: np.ndarray) -> dict[str, Any]:
    """The probes learn from the other faces."""
    posed = np.flatnonzero(data.has["mask"] & data.has["pose"])
    test_rows, other_rows = np.intersect1d(posed, test_rows), np.setdiff1d(posed, test_rows)
    if not data.classes.is_face or not len(test_rows) or not len(other_rows):
        return {"skipped": "that needs the 19 face classes, and a pose for training and test faces."}
    masks, yaws = _masks_and_yaws(data, other_rows[:_MOST_PROBED])
    shapes = {part: np.stack([swap_scores.centred(mask, part) for mask in masks]) for part in swap_benchmark.PROBED}
    probes = {part: swap_scores.Probe.fit(own, yaws) for part, own in shapes.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)  # A donor's mouth may be shut.
        return swap_benchmark.run(swap, *_masks_and_yaws(data, test_rows[:_MOST_SWAPPED]), probes)


def open_test_rows(
    description: dict[str, Any], fields: list[str], path: PathLike | None, split: str | None, resolution: int
) -> tuple[Dataset, str, np.ndarray]:
    trained_on = description["data"] or {}
    data = held_out.open_data(path, trained_on, resolution)
    if data.classes.names != tuple(description["classes"]):
        ours, theirs = ", ".join(description["classes"]), ", ".join(data.classes.names)
        raise InputError(f"The model's classes ({ours}) are not the data's ({theirs}).")
    return data, *held_out.rows(data, fields, trained_on, split, "frankenmask")


def mask_scores(
    data: Dataset, split: str, rows: np.ndarray, fields: list[str], predict: Callable[[Batch], np.ndarray]
) -> dict[str, Any]:
    matrix = np.zeros((len(data.classes),) * 2, np.int64)
    for batch in batches.with_progress(data, rows, fields, "Evaluating"):
        matrix += np.asarray(segmentation.confusion(batch["mask"], predict(batch), len(data.classes))).sum(0)
    protocol = {"data": data.name, "split": split, "masks": len(rows), "size": data.size}
    return protocol | segmentation.scores(matrix, data.classes.names)


def evaluate(
    runner: Runner,
    description: dict[str, Any],
    path: PathLike | None,
    split: str | None,
    swap: swap_benchmark.Swap | None,
) -> dict[str, Any]:
    def reconstruct(batch: Batch) -> np.ndarray:
        true = batch["mask"]
        return np.stack(runner.draw(runner.encode(list(true)), [true.shape[1:]] * len(true)))

    data, split, rows = open_test_rows(description, ["mask"], path, split, runner.arch.resolution)
    scores = mask_scores(data, split, rows, ["mask"], reconstruct)
    return scores | ({"swaps": _swaps(swap, data, rows)} if swap else {})
