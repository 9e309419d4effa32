"""Runs a model over a data set's sketches: the paper's edit accuracy, and cluster centres for an import."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.cluster import vq
from tqdm import tqdm

from face_core.classifier import Classifier
from face_core.data import batches, held_out
from face_core.data.dataset import Batch, Dataset
from face_core.errors import InputError, listed
from face_core.files import PathLike
from s2f_jax.inference import Runner
from s2f_jax.model import Architecture

_BATCH = 32
_FIELDS = "sketch", "image", "attributes"
_CODES_PER_CENTRE = 16


def _stream(data: Dataset, rows: np.ndarray, fields: Sequence[str], title: str) -> Iterator[Batch]:
    stream = batches.ordered_batches(data, rows, fields, _BATCH)
    for batch, count in tqdm(stream, title, -(-len(rows) // _BATCH), leave=False, disable=None):
        yield {field: values[:count] for field, values in batch.items()}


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
    for owner, known in ("data", data.attributes), ("classifier", judge.attributes):
        if missing := [name for name in names if name not in known]:
            raise InputError(f"The {owner} lacks the model's attributes {listed(missing)}.")
    split, rows = held_out.rows(data, _FIELDS, trained_on, split, "s2fgan")
    held_out.refuse_seen(data, rows, split, judge.description["data"], "the classifier")
    labelled, judged = ([known.index(name) for name in names] for known in (data.attributes, judge.attributes))

    counts = {title: np.zeros(len(names)) for title in ("edited", "unedited", "classifier_accuracy")}
    for batch in _stream(data, rows, _FIELDS, "Evaluating"):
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


def cluster_codes(run: Runner, path: PathLike) -> np.ndarray:
    data = held_out.open_data(path, {}, run.arch.resolution, sketches=True)
    rows, _ = data.rows(["sketch"], data.choose_split("auto", "s2fgan"))
    if len(rows) < 2 * _CODES_PER_CENTRE:
        raise InputError(
            f"Cluster centres need {2 * _CODES_PER_CENTRE} training sketches, and {data.name} has {len(rows)}."
        )
    rows = np.random.default_rng(0).permutation(rows)[: Architecture.centres * _CODES_PER_CENTRE]
    codes = np.concatenate(
        [run("encode_sketch", batch["sketch"]) for batch in _stream(data, rows, ["sketch"], "Encoding")]
    )
    return vq.kmeans(codes, len(codes) // _CODES_PER_CENTRE, iter=1, seed=0)[0]
