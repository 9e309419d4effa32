"""Decides which of FrankenMask's tables can be made, and makes them."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from face_core import files, hosts
from face_core.classifier import evaluate as judging
from face_core.classifier.evaluate import Judge
from face_core.data.held_out import HeldOut
from face_core.errors import InputError, InputNotice
from face_core.files import PathLike
from face_core.metrics.networks import Networks
from face_core.report.api import Report, Settings, summary
from face_core.report.tables import Table
from fm_jax import evaluate
from fm_jax.api import FrankenMask
from fm_jax.model import Architecture
from fm_jax.parser.api import Parser
from fm_jax.tables import drawers, on_masks, reconstruction, requests
from fm_jax.tables.transfer import Transfer

_NO_RENDERER = "a renderer: --renderer with SEAN's weights or warp, or --pictures from an outside generator."


def _open(settings: Settings, models: Mapping[str, Any]) -> HeldOut:
    test = settings.held_out(models, "frankenmask")
    for model in models.values():
        evaluate.check_classes(model, test)
    return test


def _lacks(settings: Settings, test: HeldOut, models: Mapping[str, FrankenMask], can_draw: bool) -> dict[str, str]:
    drawing = "" if can_draw else _NO_RENDERER
    judged = drawing or ("" if settings.classifier else judging.LACK.format(split=test.split))
    judged = judged if test.data.classes.is_face else "the 19 face classes."
    sizes = drawing or ("" if reconstruction.has_code_sizes(models) else "models of two code sizes or more.")
    return {"1": drawing, "2": judged, "3": judged, "4": sizes}


def _describe(model: FrankenMask) -> str:
    if not isinstance(arch := model.architecture, Architecture) or arch.network != "frankenmask":
        return summary(model, arch.network.replace("_", " "))
    return summary(model, f"FrankenMask ({arch.transformer_layers} transformer layers, codes of {arch.code_size})")


def _parser_report(models: Mapping[str, Any], settings: Settings) -> Report:
    settings.choose({"masks": ""})
    test = _open(settings, models)
    results = {name: evaluate.parsing(model, test) for name, model in models.items()}
    table = on_masks.masks(results, test.protocol(test.rows(evaluate.PARSED), test.data.size), is_parser=True)
    described = {name: summary(model, "a parser") for name, model in models.items()}
    return Report.of("Face parser", described, [table], test, next(iter(results.values())))


def report(
    models: Mapping[str, Any],
    renderers: Sequence[PathLike] = (),
    pictures: Sequence[PathLike] = (),
    swaps: bool = True,
    **options: Any,
) -> Report:
    """Makes the tables of `FrankenMask`s or of `Parser`s, by their names. The options are `Settings`."""
    settings = Settings(**options)
    if any(isinstance(model, Parser) for model in models.values()):
        return _parser_report(models, settings)
    test = _open(settings, models)
    lacks = {"masks": ""} | ({"swaps": evaluate.swaps_lack(test)} if swaps else {})
    wanted, not_made = settings.choose(lacks | _lacks(settings, test, models, bool(renderers or pictures)))
    sources = drawers.open_all(renderers, pictures, test, settings.dtype)
    judge = Judge.load(settings.classifier, test, settings.dtype) if settings.classifier else None
    tables, details = list[Table](), dict[str, Any]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)  # They would tell of single faces, such as a donor's shut mouth.
        # Planned first, so that a missing picture stops the run before the long work.
        transfer = Transfer(test, models, judge, sources) if judge and {"2", "3"} & set(wanted) else None
        if {"1", "4"} & set(wanted):
            side = settings.side([drawer.side for drawer in sources], test)
            tables += reconstruction.tables(test, models, sources, Networks(settings.weights), side, wanted)
        tables += [transfer.table()] if transfer else []
    protocol = test.protocol(test.rows(["mask"]), test.data.size)
    if "masks" in wanted:
        results = {name: evaluate.reconstruction(model, test) for name, model in models.items()}
        tables.append(on_masks.masks(results, protocol, is_parser=False))
        details |= next(iter(results.values()))
    if "swaps" in wanted:
        results = {name: evaluate.swaps(model, test) for name, model in models.items()}
        tables.append(on_masks.swaps(results, protocol))
        details["swaps"] = next(iter(results.values()))
    elif swaps and not settings.tables:
        details["swaps"] = evaluate.swaps(next(iter(models.values())), test)  # It only says why it is skipped.
    described = {name: _describe(model) for name, model in models.items()}
    return Report.of("FrankenMask", described, tables, test, details, not_made)


def write_masks(models: Mapping[str, FrankenMask], folder: PathLike, **options: Any) -> int:
    """Writes the masks of Tables 1 to 4 for an outside generator to draw, and returns how many there are."""
    settings = Settings(**options)
    if not files.is_vacant(folder):
        raise InputError(f"{folder} exists already. Name a new folder.")
    test = _open(settings, models)
    wanted, _ = settings.choose(_lacks(settings, test, models, can_draw=True))
    streams = [reconstruction.to_draw(test, models)] if {"1", "4"} & set(wanted) else []
    if settings.classifier and {"2", "3"} & set(wanted):
        streams.append(Transfer(test, models, Judge.load(settings.classifier, test, settings.dtype)).to_draw())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputNotice)
        return hosts.on_first(lambda: requests.write(folder, itertools.chain(*streams), test.data.classes))
