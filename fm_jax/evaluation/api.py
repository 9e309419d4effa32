"""Decides which of FrankenMask's tables can be made, and makes them."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from face_core.classifier import evaluate as classifying
from face_core.classifier.evaluate import NamedClassifier
from face_core.data.held_out import HeldOut
from face_core.errors import InputError, InputNotice
from face_core.io import PathLike, files
from face_core.metrics import mask_scores
from face_core.metrics.networks import ScoringNets
from face_core.photo.parser.api import Parser
from face_core.photo.parser.model import FIELDS
from face_core.report.api import Report, Settings, summary
from face_core.report.tables import Table
from face_core.runtime import hosts
from fm_jax.api import FrankenMask
from fm_jax.architecture import Architecture
from fm_jax.evaluation import on_masks, published, reconstruction, rendering, requests, scores
from fm_jax.evaluation.transfer import Transfer

_NO_RENDERER = "a renderer: --renderer with SEAN, a painter or warp, or --pictures from an outside generator."


def _open(settings: Settings, models: Mapping[str, Any]) -> HeldOut:
    test = settings.held_out(models, "frankenmask")
    for model in models.values():
        mask_scores.check_classes(model.classes, test)
    return test


def _lacks(settings: Settings, test: HeldOut, models: Mapping[str, FrankenMask], can_draw: bool) -> dict[str, str]:
    drawing = "" if can_draw else _NO_RENDERER
    to_classify = drawing or ("" if settings.classifier else classifying.LACK.format(split=test.split))
    to_classify = to_classify if test.data.classes.is_face else "the 19 face classes."
    sizes = drawing or ("" if reconstruction.differing_sizes(models) else "models of two code sizes or more.")
    return {"1": drawing, "2": to_classify, "3": to_classify, "4": sizes}


def _describe(model: FrankenMask) -> str:
    if not isinstance(arch := model.architecture, Architecture):
        return summary(model, "the compact network, which is not the paper's")
    if not arch.encodes_parts:
        return summary(model, arch.network.replace("_", " "))
    codes = f"codes of {arch.code_size}" + ", as a grid" * (arch.network == "grid")
    return summary(model, f"FrankenMask ({arch.transformer_layers} transformer layers, {codes})")


def _parser_report(models: Mapping[str, Any], settings: Settings) -> Report:
    settings.choose({"masks": ""})
    test = _open(settings, models)
    results = {name: mask_scores.score(test, FIELDS, model.label_batch) for name, model in models.items()}
    table = on_masks.masks(results, test.protocol(test.rows(FIELDS), test.data.size), "Parsed", {})
    described = {name: summary(model, "a parser") for name, model in models.items()}
    return Report.of("Face parser", described, [table], test, next(iter(results.values())))


def report(
    models: Mapping[str, Any],
    renderers: Sequence[PathLike] = (),
    pictures: Sequence[PathLike] = (),
    swaps: bool = True,
    **options: Any,
) -> Report:
    """Returns the tables that the inputs allow, as `faces evaluate` prints them.

    Args:
        models: Each row's `FrankenMask` or `Parser`, by its name.
        renderers: SEAN's or a painter's weights, or "warp", to draw masks with.
        pictures: Folders that an outside generator has drawn.
        swaps: Whether to run the swap benchmark.
        options: `data`, `split`, `tables`, `classifier`, `weights`, `limit`, `size`, `seed` and `dtype`.
    """
    settings = Settings(**options)
    if any(isinstance(model, Parser) for model in models.values()):
        return _parser_report(models, settings)
    test = _open(settings, models)
    lacks = {"masks": ""} | ({"swaps": scores.swaps_lack(test)} if swaps else {})
    wanted, not_made = settings.choose(lacks | _lacks(settings, test, models, bool(renderers or pictures)))
    sources = rendering.open_all(renderers, pictures, test, settings.dtype)
    classifier = NamedClassifier.load(settings.classifier, test, settings.dtype) if settings.classifier else None
    tables, details = list[Table](), dict[str, Any]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)  # They would tell of single faces, such as a donor's shut mouth.
        # Planned first, so that a missing picture stops the run before the long work.
        transfer = Transfer(test, models, classifier, sources) if classifier and {"2", "3"} & set(wanted) else None
        if {"1", "4"} & set(wanted):
            side = settings.side([renderer.side for renderer in sources], test)
            tables += reconstruction.tables(test, models, sources, ScoringNets(settings.weights), side, wanted)
        tables += [transfer.table()] if transfer else []
    protocol = test.protocol(test.rows(["mask"]), test.data.size)
    if "masks" in wanted:
        # The compact network's codes store the shapes, so its L1 says nothing about the paper's.
        has_compact = not all(isinstance(model.architecture, Architecture) for model in models.values())
        results = {name: scores.reconstruction(model, test) for name, model in models.items()}
        tables.append(on_masks.masks(results, protocol, "Reconstructed", {} if has_compact else published.MASKS))
        details |= next(iter(results.values()))
    if "swaps" in wanted:
        results = {name: scores.swaps(model, test) for name, model in models.items()}
        tables.append(on_masks.swaps(results, protocol))
        details["swaps"] = next(iter(results.values()))
    elif swaps and not settings.tables:
        details["swaps"] = scores.swaps(next(iter(models.values())), test)  # It only says why it is skipped.
    described = {name: _describe(model) for name, model in models.items()}
    return Report.of("FrankenMask", described, tables, test, details, not_made)


def write_masks(models: Mapping[str, FrankenMask], folder: PathLike, **options: Any) -> int:
    """Writes the masks that `report` would draw into `folder`, for an outside generator. Returns their number."""
    settings = Settings(**options)
    if not files.is_vacant(folder):
        raise InputError(f"{folder} exists already. Name a new folder.")
    test = _open(settings, models)
    wanted, _ = settings.choose(_lacks(settings, test, models, can_draw=True))
    streams = [reconstruction.to_draw(test, models)] if {"1", "4"} & set(wanted) else []
    if settings.classifier and {"2", "3"} & set(wanted):
        classifier = NamedClassifier.load(settings.classifier, test, settings.dtype)
        streams.append(Transfer(test, models, classifier).to_draw())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)
        return hosts.on_first(lambda: requests.write(folder, itertools.chain(*streams), test.data.classes))
