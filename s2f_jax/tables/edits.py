"""Table 1, edit accuracy, and the tables of leakage and of monotonic strength."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from face_core.classifier.evaluate import Judge
from face_core.data.held_out import HeldOut
from face_core.report.tables import Chart, Grid, Table
from s2f_jax import evaluate
from s2f_jax.api import S2FGAN
from s2f_jax.tables import published

_SHOWN = 3


def tables(
    test: HeldOut, models: Mapping[str, S2FGAN], judge: Judge, shift: float, wanted: Sequence[str]
) -> tuple[list[Table], dict[str, Any]]:
    """Also returns the first model's details."""
    shared = [evaluate.on_photos(test, judge)] if "1" in wanted else []
    measures = [evaluate.edits] if {"1", "leakage"} & set(wanted) else []
    measures += [evaluate.sliders] if "monotonic" in wanted else []
    details = {
        name: evaluate.details(model, test, shift, *shared, *(own(model, test, judge, shift) for own in measures))
        for name, model in models.items()
    }
    formats = dict.fromkeys((attribute for model in models.values() for attribute in model.attributes), "{:.1%}")
    rows = test.rows(evaluate.FIELDS)
    protocol = judge.protocol(test, rows) | {"sketches": test.data.sketches, "shift": shift}

    def scores(score: str, label: str = "{}") -> dict[str, dict[str, Any]]:
        return {
            label.format(name): {attribute: own[score] for attribute, own in found["attributes"].items()}
            for name, found in details.items()
        }

    made = []
    if "1" in wanted:
        photos = {"classifier on photos": {name: shared[0][name]["classifier_accuracy"] for name in formats}}
        cells = scores("edited") | scores("unedited", "{} with no edit") | photos
        paper = published.EDIT_ACCURACY, published.MEASURED_ON
        note = "An edit leads away from the face's label, and is seen if the classifier then disagrees with that label."
        grids = [_edit_grid(name, model, test, rows[:_SHOWN], shift) for name, model in models.items()]
        made.append(Table("1", "Table 1: edit accuracy", formats, cells, protocol, *paper, [note], grids))
    if "leakage" in wanted:
        note = "The mean absolute change in the classifier's probabilities of the other attributes. Less is better."
        made.append(Table("leakage", "What else an edit moves", formats, scores("leakage"), protocol, notes=[note]))
    if "monotonic" in wanted:
        strengths = (shift * evaluate.SLIDER).tolist()
        note = f"The share of faces whose logit rises at every step from {' to '.join(f'{s:g}' for s in strengths)}."
        figures: list[Grid | Chart] = [
            Chart(
                f"{name}: the mean logit", "strength", {a: list(zip(strengths, y, strict=True)) for a, y in own.items()}
            )
            for name, own in scores("slider").items()
        ]
        figures += [_slider_grid(name, model, test, int(rows[0]), strengths) for name, model in models.items()]
        slid, title = protocol | {"count": min(len(rows), evaluate.MOST_SLID)}, "Whether strength is monotonic"
        made.append(Table("monotonic", title, formats, scores("monotonic"), slid, notes=[note], figures=figures))
    return made, next(iter(details.values()))


def _edit_grid(name: str, model: S2FGAN, test: HeldOut, rows: np.ndarray, shift: float) -> Grid:
    faces = test.data.read(rows.tolist(), ["sketch", "attributes"])
    codes, labels = model.encode_prepared(faces["sketch"]), faces["attributes"].T
    columns = {"sketch": faces["sketch"], "no edit": model.decode(codes)} | {
        own: evaluate.draw(model, codes, own, -shift * labels[test.data.attributes.index(own)])
        for own in model.attributes
    }
    pictures = {test.data.ids[row]: [own[index] for own in columns.values()] for index, row in enumerate(rows)}
    return Grid(f"{name}: each attribute turned over", list(columns), pictures)


def _slider_grid(name: str, model: S2FGAN, test: HeldOut, row: int, strengths: list[float]) -> Grid:
    code = model.encode_prepared(test.data.read([row], ["sketch"])["sketch"])
    strips = [evaluate.draw(model, code, attribute, strengths) for attribute in model.attributes]
    pictures = {f"{strength:g}": [strip[step] for strip in strips] for step, strength in enumerate(strengths)}
    return Grid(f"{name}: the sliders of {test.data.ids[row]}", model.attributes, pictures)
