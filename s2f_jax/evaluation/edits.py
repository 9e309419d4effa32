"""Table 1, edit accuracy, and the tables of leakage and of monotonic strength."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from face_core.classifier.evaluate import NamedClassifier
from face_core.data.held_out import HeldOut
from face_core.report.tables import Chart, Grid, Table
from s2f_jax.api import S2FGAN
from s2f_jax.evaluation import edit_scores, published
from s2f_jax.evaluation.baselines import Baseline

_SHOWN = 3


def tables(
    test: HeldOut,
    models: Mapping[str, S2FGAN],
    baselines: Sequence[Baseline],
    classifier: NamedClassifier,
    shift: float,
    wanted: Sequence[str],
) -> tuple[list[Table], dict[str, Any]]:
    """Also returns the first model's details."""
    shared = [edit_scores.on_photos(test, classifier)] if "1" in wanted else []
    measures = [edit_scores.edits] if {"1", "leakage"} & set(wanted) else []
    measures += [edit_scores.sliders] if "monotonic" in wanted else []
    details = {
        name: edit_scores.details(model, test, shift, *shared, *(f(model, test, classifier, shift) for f in measures))
        for name, model in models.items()
    }
    formats = dict.fromkeys((attribute for model in models.values() for attribute in model.attributes), "{:.1%}")
    rows = test.rows(edit_scores.FIELDS)
    protocol = classifier.protocol(test, rows) | {"sketches": test.data.sketches, "shift": shift}

    def scores(score: str, label: str = "{}") -> dict[str, dict[str, Any]]:
        return {
            label.format(name): {attribute: row[score] for attribute, row in found["attributes"].items()}
            for name, found in details.items()
        }

    made = []
    if "1" in wanted:
        photos = {"classifier on photos": {name: shared[0][name]["classifier_accuracy"] for name in formats}}
        others = {other.name: other.edit_accuracy(classifier) for other in baselines if other.attributes}
        cells = scores("edited") | others | scores("unedited", "{} with no edit") | photos
        paper = published.EDIT_ACCURACY, published.MEASURED_ON
        note = "An edit leads away from the face's label, and is seen if the classifier then disagrees with that label."
        grids = [_edit_grid(name, model, test, rows[:_SHOWN], shift) for name, model in models.items()]
        made.append(Table("1", "Table 1: edit accuracy", formats, cells, protocol, *paper, [note], grids))
    if "leakage" in wanted:
        note = "The mean absolute change in the classifier's probabilities of the other attributes. Less is better."
        made.append(Table("leakage", "What else an edit moves", formats, scores("leakage"), protocol, notes=[note]))
    if "monotonic" in wanted:
        strengths = (shift * edit_scores.SLIDER).tolist()
        note = f"The share of faces whose logit rises at every step from {' to '.join(f'{s:g}' for s in strengths)}."
        figures: list[Grid | Chart] = [
            Chart(
                f"{name}: the mean logit",
                "strength",
                {a: list(zip(strengths, y, strict=True)) for a, y in lines.items()},
            )
            for name, lines in scores("slider").items()
        ]
        figures += [_slider_grid(name, model, test, int(rows[0]), strengths) for name, model in models.items()]
        slid, title = protocol | {"count": min(len(rows), edit_scores.MOST_SLID)}, "Whether strength is monotonic"
        made.append(Table("monotonic", title, formats, scores("monotonic"), slid, notes=[note], figures=figures))
    return made, next(iter(details.values()))


def _edit_grid(name: str, model: S2FGAN, test: HeldOut, rows: np.ndarray, shift: float) -> Grid:
    faces = test.data.read(rows.tolist(), ["sketch", "attributes"])
    codes, labels = model.encode_prepared(faces["sketch"]), faces["attributes"].T
    columns = {"sketch": faces["sketch"], "no edit": model.decode(codes)} | {
        attribute: edit_scores.draw(model, codes, attribute, -shift * labels[test.data.attributes.index(attribute)])
        for attribute in model.attributes
    }
    pictures = {test.data.ids[row]: [column[index] for column in columns.values()] for index, row in enumerate(rows)}
    return Grid(f"{name}: each attribute turned over", list(columns), pictures)


def _slider_grid(name: str, model: S2FGAN, test: HeldOut, row: int, strengths: list[float]) -> Grid:
    code = model.encode_prepared(test.data.read([row], ["sketch"])["sketch"])
    strips = [edit_scores.draw(model, code, attribute, strengths) for attribute in model.attributes]
    pictures = {f"{strength:g}": [strip[step] for strip in strips] for step, strength in enumerate(strengths)}
    return Grid(f"{name}: the sliders of {test.data.ids[row]}", model.attributes, pictures)
