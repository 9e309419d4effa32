"""Decides which of S2FGAN's tables can be made, and makes them."""

from collections.abc import Mapping
from typing import Any

from face_core.classifier import evaluate as judging
from face_core.classifier.evaluate import Judge
from face_core.errors import InputError
from face_core.metrics.networks import Networks
from face_core.report.api import Report, Settings, summary
from s2f_jax import evaluate
from s2f_jax.api import S2FGAN
from s2f_jax.tables import edits, quality


def report(models: Mapping[str, S2FGAN], shift: float = 3.0, roughness: float = 0.3, **options: Any) -> Report:
    """Makes the tables of models, by their names. The options are `Settings`."""
    settings = Settings(**options)
    if not 0 <= roughness <= 1:
        raise InputError(f"The roughness must be from 0 to 1, not {roughness}.")
    test = settings.held_out(models, "s2fgan", sketches=True)
    judged = "" if settings.classifier else judging.LACK.format(split=test.split)
    wanted, not_made = settings.choose({"1": judged, "2": "", "leakage": judged, "monotonic": judged})
    judge = Judge.load(settings.classifier, test, settings.dtype) if settings.classifier else None
    if judge:
        for model in models.values():
            evaluate.check(model, test, judge, shift)
    tables, details = [], dict[str, Any]()
    if "2" in wanted:
        side = settings.side([model.resolution for model in models.values()], test)
        tables.append(quality.table(test, models, Networks(settings.weights), side, roughness))
    if judge and wanted != ["2"]:
        judged_tables, details = edits.tables(test, models, judge, shift, wanted)
        tables += judged_tables
    described = {name: summary(model, model.architecture.variant.upper()) for name, model in models.items()}
    return Report.of("S2FGAN", described, tables, test, details, not_made)
