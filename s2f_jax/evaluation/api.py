"""Decides which of S2FGAN's tables can be made, and makes them."""

from collections.abc import Mapping, Sequence
from typing import Any

from face_core.classifier import evaluate as classifying
from face_core.classifier.evaluate import NamedClassifier
from face_core.errors import InputError
from face_core.io import PathLike, files
from face_core.metrics.networks import ScoringNets
from face_core.report.api import Report, Settings, summary
from face_core.runtime import hosts
from s2f_jax.api import S2FGAN
from s2f_jax.evaluation import baselines, edit_scores, edits, quality, rough_sketches


def _attributes(models: Mapping[str, S2FGAN]) -> list[str]:
    return list(dict.fromkeys(name for model in models.values() for name in model.attributes))


def report(
    models: Mapping[str, S2FGAN],
    shift: float = 3.0,
    roughness: float = 0.3,
    pictures: Sequence[PathLike] = (),
    **options: Any,
) -> Report:
    """Returns the tables that the inputs allow, as `faces evaluate` prints them.

    Args:
        models: Each row's model, by its name.
        shift: The strength of edits; `roughness` is that of Table 2's sketches, from 0 to 1.
        pictures: Folders that other methods have drawn, from what `write_sketches` gives.
        options: `data`, `split`, `tables`, `classifier`, `weights`, `limit`, `size`, `seed` and `dtype`.
    """
    settings = Settings(**options)
    rough_sketches.check(roughness)
    test = settings.held_out(models, "s2fgan", sketches=True)
    others = [baselines.Baseline(folder, test, _attributes(models)) for folder in pictures]
    if len({*models, *(other.name for other in others)}) < len(models) + len(others):
        raise InputError("A folder of pictures is named twice, or as a model too.")
    to_classify = "" if settings.classifier else classifying.LACK.format(split=test.split)
    wanted, not_made = settings.choose({"1": to_classify, "2": "", "leakage": to_classify, "monotonic": to_classify})
    classifier = NamedClassifier.load(settings.classifier, test, settings.dtype) if settings.classifier else None
    if classifier:
        for model in models.values():
            edit_scores.check(model, test, classifier, shift)
    tables, details = [], dict[str, Any]()
    if "2" in wanted:
        side = settings.side([model.resolution for model in models.values()], test)
        tables.append(quality.table(test, models, others, ScoringNets(settings.weights), side, roughness))
    if classifier and wanted != ["2"]:
        edit_tables, details = edits.tables(test, models, others, classifier, shift, wanted)
        tables += edit_tables
    described = {name: summary(model, model.architecture.variant.upper()) for name, model in models.items()}
    return Report.of("S2FGAN", described, tables, test, details, not_made)


def write_sketches(models: Mapping[str, S2FGAN], folder: PathLike, roughness: float = 0.3, **options: Any) -> int:
    """Writes the inputs of `report`'s tables into `folder`, for another method. Returns the number of faces."""
    rough_sketches.check(roughness)
    if not files.is_vacant(folder):
        raise InputError(f"{folder} exists already. Name a new folder.")
    test = Settings(**options).held_out(models, "s2fgan", sketches=True)
    return hosts.on_first(lambda: baselines.write(folder, test, _attributes(models), roughness))
