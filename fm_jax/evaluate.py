"""Scores a model's reconstructions of test masks, at the size at which the data is stored."""

from typing import Any

import numpy as np
from tqdm import tqdm

from face_core.data import batches, procedural
from face_core.data.dataset import Dataset
from face_core.data.sources import open_dataset
from face_core.errors import InputError
from face_core.files import PathLike
from face_core.metrics import segmentation
from fm_jax.inference import Runner

_BATCH = 32


def evaluate(runner: Runner, description: dict[str, Any], path: PathLike | None, split: str | None) -> dict[str, Any]:
    trained_on = description["data"] or {}
    data = _open(path, trained_on, runner.arch.resolution)
    if data.classes.names != tuple(description["classes"]):
        ours, theirs = ", ".join(description["classes"]), ", ".join(data.classes.names)
        raise InputError(f"The model's classes ({ours}) are not the data's ({theirs}).")
    seed = trained_on.get("split_seed", 0)
    same_faces = data.digest == trained_on.get("digest") or (data.is_celeba and trained_on.get("is_celeba"))
    split = data.choose_split(split or (trained_on["split"] if same_faces else "auto"), "frankenmask")
    _, rows = data.rows(["mask"], split, seed)
    if not len(rows):
        raise InputError(f"The {split} split holds out no mask of {data.name}.")
    if same_faces and (seen := (~data.is_test(trained_on["split"], seed))[rows].sum()):
        raise InputError(
            f"{seen} test faces of the {split} split are training faces of this model's {trained_on['split']} split."
        )

    matrix = np.zeros((len(data.classes),) * 2, np.int64)
    stream = batches.ordered_batches(data, rows, ["mask"], _BATCH)
    for batch, count in tqdm(stream, "Evaluating", -(-len(rows) // _BATCH), leave=False, disable=None):
        true = batch["mask"]
        drawn = np.stack(runner.draw(runner.encode(list(true)), [true.shape[1:]] * len(true)))
        matrix += np.asarray(segmentation.confusion(true, drawn, len(data.classes)))[:count].sum(0)
    protocol = {"data": data.name, "split": split, "masks": len(rows), "size": data.size}
    return protocol | segmentation.scores(matrix, data.classes.names)


def _open(path: PathLike | None, trained_on: dict[str, Any], resolution: int) -> Dataset:
    if path is not None:
        return open_dataset(path, max(resolution, 256))
    if not trained_on.get("digest", "").startswith(procedural.NAME):
        raise InputError("Name the data to evaluate on: --data DATA.")
    return procedural.dataset(int(trained_on["digest"].rpartition("-")[2]), resolution)
