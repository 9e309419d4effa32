"""The commands that edit masks."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import fm_jax
from face_app import jobs, sliders
from face_core import InputError, masks
from face_core.errors import check_choice

_MASKS_AT_ONCE = 32
_VARIATION = "variation"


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


def _listed(words: Sequence[str]) -> list[str]:
    return [name for names in words for name in names.split(",") if name]


def interpolate(arguments: Namespace) -> None:
    parts = _listed(arguments.parts)

    def edit(model: "fm_jax.FrankenMask", a: Sequence[Path], b: Sequence[Path]) -> Any:
        return model.interpolate(a, b, parts, arguments.steps)

    _edit(arguments, [arguments.a, arguments.b], parts, edit, (".png",) if arguments.strip else (".gif", ".png"), 1)


def edit(arguments: Namespace) -> None:
    varied = _listed(arguments.vary)
    if not arguments.words and not varied:
        raise InputError("Name an attribute, as in smiling=1, or a part to change at random, as in --vary nose.")
    is_gif = arguments.gif or arguments.output.suffix.lower() == ".gif"
    words = [*arguments.words, *([f"{_VARIATION}={arguments.variation}"] if varied else [])]
    strengths = sliders.frames(words, arguments.steps, is_gif)
    is_slider = any(len(values) > 1 for values in strengths.values())
    variation = strengths.pop(_VARIATION) if varied else 0

    def change(model: "fm_jax.FrankenMask", targets: Sequence[Path]) -> Any:
        for name in strengths if model.attributes else ():  # `seed=1` would pass for an option.
            check_choice("The attribute", name, model.attributes)
        known = strengths if model.attributes else {}
        results = model.edit(targets, varied, arguments.seed, variation, **known)
        return [results] if is_slider else results

    _edit(
        arguments,
        [arguments.target],
        varied,
        change,
        (".gif",) if is_gif else (".png",),
        1 if is_slider else _MASKS_AT_ONCE,
    )
