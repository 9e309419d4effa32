"""Scores a model's reconstructions of test masks, at the size at which the data is stored."""

from typing import Any

import numpy as np

from face_core.data import batches, held_out
from face_core.errors import InputError
from face_core.files import PathLike
from face_core.metrics import segmentation
from fm_jax.inference import Runner


def evaluate(runner: Runner, description: dict[str, Any], path: PathLike | None, split: str | None) -> dict[str, Any]:
    trained_on = description["data"] or {}
    data = held_out.open_data(path, trained_on, runner.arch.resolution)
    if data.classes.names != tuple(description["classes"]):
        ours, theirs = ", ".join(description["classes"]), ", ".join(data.classes.names)
        raise InputError(f"The model's classes ({ours}) are not the data's ({theirs}).")
    split, rows = held_out.rows(data, ["mask"], trained_on, split, "frankenmask")

    matrix = np.zeros((len(data.classes),) * 2, np.int64)
    for batch in batches.with_progress(data, rows, ["mask"], "Evaluating"):
        true = batch["mask"]
        drawn = np.stack(runner.draw(runner.encode(list(true)), [true.shape[1:]] * len(true)))
        matrix += np.asarray(segmentation.confusion(true, drawn, len(data.classes))).sum(0)
    protocol = {"data": data.name, "split": split, "masks": len(rows), "size": data.size}
    return protocol | segmentation.scores(matrix, data.classes.names)
