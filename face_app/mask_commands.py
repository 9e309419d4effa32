"""The commands that edit masks."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import fm_jax
from face_app import jobs
from face_core import InputError, masks

_MASKS_AT_ONCE = 32


def _edit(
    arguments: Namespace,
    inputs: list[Path],
    parts: Sequence[str],
    edit: Callable[..., Any],
    suffixes: Sequence[str] = (".png",),
    at_once: int = _MASKS_AT_ONCE,
) -> None:
    planned = jobs.plan(inputs, arguments.output, suffixes, ", which keeps class ids exact")
    model = fm_jax.FrankenMask.load(arguments.model, arguments.dtype, arguments.label_order)
    model.classes.select_distinct(parts)  # Keyword arguments would hide a part that is named twice.
    jobs.run(
        planned,
        lambda *columns: edit(model, *columns),
        lambda result, path: masks.save_mask(result, model.classes, path),
        at_once,
    )


def swap(arguments: Namespace) -> None:
    """Also serves `compose`, which has no target, and `reconstruct`, which has no donors."""
    target, words = getattr(arguments, "target", None), getattr(arguments, "words", [])
    if arguments.command == "swap" and target and "=" in target and not Path(target).exists():
        target, words = None, [target, *words]
    if arguments.command == "swap" and not words:
        raise InputError("Name at least one part and its donor, as in hair=donor.png.")
    parts, donors = [], []
    for word in words:
        names, _, path = word.partition("=")
        if not names or not path:
            raise InputError(f"{word!r} should be PART=DONOR, as in hair=donor.png.")
        parts += names.split(",")
        donors += [Path(path).expanduser()] * len(names.split(","))
    targets = [] if target is None else [Path(target)]

    def edit(model: "fm_jax.FrankenMask", *columns: Sequence[Path]) -> Any:
        return model.swap(*columns[: len(targets)], **dict(zip(parts, columns[len(targets) :], strict=True)))

    _edit(arguments, targets + donors, parts, edit)


def interpolate(arguments: Namespace) -> None:
    parts = [name for names in arguments.parts for name in names.split(",") if name]

    def edit(model: "fm_jax.FrankenMask", a: Sequence[Path], b: Sequence[Path]) -> Any:
        return model.interpolate(a, b, parts, arguments.steps)

    _edit(arguments, [arguments.a, arguments.b], parts, edit, (".png",) if arguments.strip else (".gif", ".png"), 1)
