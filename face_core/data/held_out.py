"""Finds the faces that a trained model may be scored on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from face_core.data import procedural
from face_core.data.dataset import Dataset
from face_core.data.sources import open_dataset
from face_core.errors import InputError, listed
from face_core.files import PathLike

TrainedOn = dict[str, Any]  # The `data` of a model's description. It is empty for an imported model.


def open_data(path: PathLike | None, trained_on: TrainedOn, resolution: int, sketches: bool = False) -> Dataset:
    """Without a path, the procedural faces of a model that was trained on those."""
    if path is not None:
        return open_dataset(path, max(resolution, 256), sketches)
    if not trained_on.get("digest", "").startswith(procedural.NAME):
        raise InputError("Name the data to evaluate on: --data DATA.")
    return procedural.dataset(int(trained_on["digest"].rpartition("-")[2]), resolution)


def own_split(data: Dataset, trained_on: TrainedOn, paper: str) -> str:
    return data.choose_split(trained_on["split"] if _is_same(data, trained_on) else "auto", paper)


def columns(attributes: Sequence[str], known: Sequence[str], owner: str) -> list[int]:
    if missing := [name for name in attributes if name not in known]:
        raise InputError(f"The {owner} lacks the model's attributes {listed(missing)}.")
    return [known.index(name) for name in attributes]


def rows(
    data: Dataset, fields: Sequence[str], trained_on: TrainedOn, split: str | None, paper: str
) -> tuple[str, np.ndarray]:
    """The split's name and its test rows. The default is the model's own split."""
    split = data.choose_split(split or own_split(data, trained_on, paper), paper)
    _, test_rows = data.rows(fields, split, trained_on.get("split_seed", 0))
    if not len(test_rows):
        raise InputError(f"The {split} split holds out no {fields[0]} of {data.name}.")
    refuse_seen(data, test_rows, split, trained_on, "this model")
    return split, test_rows


def refuse_seen(data: Dataset, test_rows: np.ndarray, split: str, trained_on: TrainedOn, who: str) -> None:
    if _is_same(data, trained_on):
        own = trained_on["split"]
        if seen := (~data.is_test(own, trained_on["split_seed"]))[test_rows].sum():
            raise InputError(f"{seen} test faces of the {split} split are training faces of {who}'s {own} split.")


def _is_same(data: Dataset, trained_on: TrainedOn) -> bool:
    digests = data.digest, trained_on.get("digest", "")
    are_drawn = all(digest.startswith(procedural.NAME) for digest in digests)
    return digests[0] == digests[1] or are_drawn or bool(data.is_celeba and trained_on.get("is_celeba"))
