"""Another method's faces, drawn from the test sketches that we write for it, as rows of Tables 1 and 2."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from face_core.classifier.evaluate import NamedClassifier
from face_core.data import batches, held_out
from face_core.data.dataset import Batch
from face_core.data.held_out import HeldOut
from face_core.errors import InputError, listed
from face_core.io import PathLike, files, images
from face_core.report import outside
from s2f_jax.evaluation import edit_scores, rough_sketches

ROUGH, CLEAN, EDITS = "rough", "sketches", "edits.csv"


class Baseline:
    """A folder that holds `rough/`, a folder for each of the `attributes` that the method edits, or both."""

    def __init__(self, path: PathLike, test: HeldOut, attributes: Sequence[str]) -> None:
        self.name, self._test, root = str(path), test, Path(path).expanduser()
        groups = [group for group in (ROUGH, *attributes) if (root / group).is_dir()]
        if not groups:
            raise InputError(f"{path} holds none of the folders {listed([ROUGH, *attributes], 4)}.")
        self._pictures = {group: images.in_folder(root / group) for group in groups}
        self.has_rough, self.attributes = ROUGH in groups, [group for group in groups if group != ROUGH]
        for group, found in self._pictures.items():
            rows = test.rows(rough_sketches.FIELDS if group == ROUGH else edit_scores.FIELDS)
            outside.check_complete(root / group, found, outside.names(test, rows))

    def faces(self, group: str, rows: np.ndarray) -> list[np.ndarray]:
        return [outside.read(self._pictures[group][name]) for name in outside.names(self._test, rows)]

    def edit_accuracy(self, classifier: NamedClassifier) -> dict[str, float]:
        """As `edit_scores.edits` counts it."""
        data, rows, side = self._test.data, self._test.rows(edit_scores.FIELDS), classifier.model.resolution
        labelled = held_out.columns(self.attributes, data.attributes, "data")
        seen = held_out.columns(self.attributes, classifier.model.attributes, "classifier")

        def count(batch: Batch) -> np.ndarray:
            edits = (images.resize_photos(self.faces(name, batch["row"]), side) for name in self.attributes)
            logits = np.stack([classifier.model(faces)[:, column] for faces, column in zip(edits, seen, strict=True)])
            return ((logits.T > 0) != (batch["attributes"][:, labelled] > 0)).sum(0)

        edited = np.sum(list(batches.shared_map(count, data, rows, ["attributes"], self.name)), 0)
        return dict(zip(self.attributes, (edited / len(rows)).tolist(), strict=True))


def write(folder: PathLike, test: HeldOut, attributes: Sequence[str], roughness: float) -> int:
    """Writes the clean and the rough sketches, and the direction of each edit. Returns the number of faces."""
    rows, roughen = test.rows(rough_sketches.FIELDS), rough_sketches.roughener(test, roughness)
    with files.staged_folder(folder) as root:
        for batch in batches.with_progress(test.data, rows, ["sketch"], "Writing"):
            for group, sketches in (CLEAN, batch["sketch"]), (ROUGH, roughen(batch["sketch"], batch["row"])):
                for name, sketch in zip(outside.names(test, batch["row"]), sketches, strict=True):
                    images.save(sketch, root / group / f"{name}.png")
        if test.data.attributes:
            edited, columns = test.rows(edit_scores.FIELDS), held_out.columns(attributes, test.data.attributes, "data")
            has = test.data.read(edited.tolist(), ["attributes"])["attributes"][:, columns] > 0
            with (root / EDITS).open("w", encoding="utf-8", newline="") as table:
                lines = zip(outside.names(test, edited), *np.where(has, -1, 1).T, strict=True)
                csv.writer(table).writerows([["name", *attributes], *lines])
    return len(rows)
