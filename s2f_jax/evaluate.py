"""The paper's edit accuracy: how often a classifier sees an edit."""

from typing import Any

import numpy as np

from face_core.classifier import Classifier
from face_core.data import batches, held_out
from face_core.errors import InputError
from face_core.files import PathLike
from s2f_jax.inference import Runner

_FIELDS = "sketch", "image", "attributes"


def edit_accuracy(
    run: Runner,
    description: dict[str, Any],
    path: PathLike | None,
    classifier: PathLike,
    split: str | None,
    shift: float,
) -> dict[str, Any]:
    """Each face is shifted away from its label. `unedited` is how often the classifier disagrees with that anyway."""
    if not 0 < shift < np.inf:
        raise InputError(f"The shift must be above 0, not {shift}.")
    names, trained_on = run.arch.attributes, description["data"] or {}
    judge = Classifier.load(classifier, str(run.dtype))
    data = held_out.open_data(path, trained_on, run.arch.resolution, sketches=True)
    labelled = held_out.columns(names, data.attributes, "data")
    judged = held_out.columns(names, judge.attributes, "classifier")
    split, rows = held_out.rows(data, _FIELDS, trained_on, split, "s2fgan")
    held_out.refuse_seen(data, rows, split, judge.description["data"], "the classifier")

    counts = {title: np.zeros(len(names)) for title in ("edited", "unedited", "classifier_accuracy")}
    for batch in batches.with_progress(data, rows, _FIELDS, "Evaluating"):
        codes, has = run("encode_sketch", batch["sketch"]), batch["attributes"][:, labelled] > 0
        counts["classifier_accuracy"] += ((judge(batch["image"])[:, judged] > 0) == has).sum(0)
        counts["unedited"] += ((judge(run("decode", codes, codes))[:, judged] > 0) != has).sum(0)
        for column, only in enumerate(np.eye(len(names), dtype=np.float32)):
            edited = run("edit", codes, np.where(has, -shift, shift).astype(np.float32) * only)
            sees = judge(run("decode", edited, edited))[:, judged[column]] > 0
            counts["edited"][column] += (sees != has[:, column]).sum()
    protocol = {"data": data.name, "split": split, "faces": len(rows), "sketches": data.sketches, "shift": shift}
    shares = {
        name: {title: float(count[row] / len(rows)) for title, count in counts.items()}
        for row, name in enumerate(names)
    }
    return protocol | {"size": run.arch.resolution, "attributes": shares}
