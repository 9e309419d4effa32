"""`faces evaluate`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import fm_jax
import s2f_jax
from face_app import models
from face_core import InputError, classifier
from face_core.io import buckets
from face_core.runtime import hosts

_PACKAGES = {"frankenmask": fm_jax, "parser": fm_jax, "s2fgan": s2f_jax, "classifier": classifier}
_SETTINGS = "data", "split", "tables", "classifier", "limit", "size", "seed", "dtype"
# The options of one kind of model, and their flags.
_OWN = {
    "frankenmask": {"renderers": "--renderer", "pictures": "--pictures", "write_masks": "--write-masks"},
    "s2fgan": {
        "shift": "--shift",
        "roughness": "--roughness",
        "pictures": "--pictures",
        "write_sketches": "--write-sketches",
    },
}


def _weights(words: list[str]) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    if not all(equals for _, equals, _ in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise InputError("Give each network's weights once, as in --weights inception2015=FILE.")
    return {name: source for name, _, source in pairs}


def _kind(loaded: dict[str, Any]) -> str:
    kinds = {model.description["kind"]: name for name, model in loaded.items()}
    if renderer := kinds.get("renderer") or kinds.get("painter"):
        raise InputError(f"{renderer} holds a renderer. Name a FrankenMask, and that with --renderer.")
    if detector := kinds.get("detector"):
        raise InputError(
            f"{detector} holds a detector. Its training reports its scores, and `faces parse --all` shows it."
        )
    if len(kinds) > 1:
        raise InputError(f"The models are of several kinds ({', '.join(kinds)}). Evaluate each kind by itself.")
    return str(next(iter(kinds)))


def _check_report(path: Path) -> None:
    """Before the work, which may take hours."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report {path} must be a file that ends in .html.")
    if not buckets.is_remote(path):
        path.parent.mkdir(parents=True, exist_ok=True)


@hosts.as_command()
def evaluate(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in _SETTINGS}
    options["weights"] = _weights(arguments.weights)
    is_scoring = arguments.renderers or arguments.pictures or arguments.report or arguments.json
    for what in "masks", "sketches":
        if getattr(arguments, f"write_{what}") and is_scoring:
            raise InputError(
                f"--write-{what} only writes {what}. Score their renderings in a second run, with --pictures."
            )
    if arguments.report:
        _check_report(arguments.report)
    loaded = {str(path): models.load(path, arguments.dtype) for path in arguments.models}
    kind = _kind(loaded)
    for owner, flags in _OWN.items():
        for name in (name for name in flags if getattr(arguments, name) is not None):
            if name not in _OWN.get(kind, ()):
                raise InputError(f"{flags[name]} is for {owner}, and {arguments.models[0]} holds a {kind}.")
            options[name] = getattr(arguments, name)
    if folder := options.pop("write_masks", None):
        print(f"Wrote {fm_jax.write_masks(loaded, folder, **options):,} masks to {folder}")
        return
    if folder := options.pop("write_sketches", None):
        options.pop("shift", None)
        print(f"Wrote the sketches of {s2f_jax.write_sketches(loaded, folder, **options):,} faces to {folder}")
        return
    if kind == "frankenmask":
        options["swaps"] = not arguments.no_swaps
    report = _PACKAGES[kind].report(loaded, **options)
    try:
        print(json.dumps(report.to_dict(), indent=1) if arguments.json else report, flush=True)
    finally:  # A closed pipe must not cost the page.
        if arguments.report and hosts.is_first():
            report.save_html(arguments.report, arguments.models)
    if arguments.report and not arguments.json:
        print(f"Wrote {arguments.report}")
