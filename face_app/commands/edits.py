"""The commands that edit masks and photos with FrankenMask."""

import functools
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fm_jax
from face_app.commands import editing, sliders
from face_app.commands.editing import Request
from face_app.recipes import Recipe
from face_core import InputError
from face_core.errors import check_choice
from face_core.io import masks, paints

_VARIATION = "variation"
_FURTHER_STEPS = "share", "edit", "correct", "paint", "save_mask"


def swap(arguments: Namespace) -> None:
    """Also serves `compose`, which has no target, and `reconstruct`, which has no donors."""
    target, words = getattr(arguments, "target", None), getattr(arguments, "words", [])
    if arguments.command == "swap" and target and "=" in target and not Path(target).exists():
        target, words = None, [target, *words]
    has_more = arguments.command == "swap" and any(vars(arguments)[name] for name in _FURTHER_STEPS)
    if arguments.command == "swap" and not words and not arguments.style and not has_more:
        raise InputError("Name at least one part and its donor, as in hair=donor.png.")
    parts, donors = editing.parts_and_paths(words)
    targets = [] if target is None else [Path(target)]
    if has_more:
        _follow_recipe(arguments, targets, parts, donors)
        return

    def edit(model: Any, *columns: Any) -> Any:
        return model.swap(*columns[: len(targets)], **dict(zip(parts, columns[len(targets) :], strict=True)))

    editing.run(arguments, Request(targets + donors, parts, edit, has_target=bool(targets)))


def _follow_recipe(arguments: Namespace, targets: list[Path], parts: list[str], donors: list[Path]) -> None:
    if not targets:
        raise InputError(f"--{', --'.join(_FURTHER_STEPS).replace('_', '-')} need a target.")
    shares, strengths = sliders.fixed(arguments.share), sliders.fixed(arguments.edit)
    layers = arguments.correct, arguments.paint
    read_paint = functools.cache(paints.read)

    def recipe(model: "fm_jax.FrankenMask", target: Any, *given: Any) -> Recipe:
        painted = (path and read_paint(path, model.classes) for path in layers)
        return Recipe(target, dict(zip(map(str.lower, parts), given, strict=True)), shares, strengths, *painted)

    def edit(model: Any, *columns: Any) -> Any:
        if isinstance(model, fm_jax.FrankenMask):
            return [recipe(model, *(masks.Named(str(path), model.read(path)) for [path] in columns)).mask(model)]
        mask = (steps := recipe(model.model, *columns)).mask(model.model)
        if isinstance(steps.target, masks.Named):
            return mask
        return steps.photo_and_mask(model, mask) if arguments.save_mask else steps.photo(model, mask)

    request = Request(targets + donors, parts, edit, batch_size=1, also_read=[*filter(None, layers)])
    editing.run(arguments, request._replace(saves_mask=arguments.save_mask))


def _listed(words: Sequence[str]) -> list[str]:
    return [name for names in words for name in names.split(",") if name]


def interpolate(arguments: Namespace) -> None:
    parts, suffixes = _listed(arguments.parts), (".png",) if arguments.strip else (".gif", ".png")

    def edit(model: Any, a: Any, b: Any) -> Any:
        return model.interpolate(a, b, parts, arguments.steps)

    editing.run(arguments, Request([arguments.a, arguments.b], parts, edit, suffixes=suffixes, batch_size=1))


def edit(arguments: Namespace) -> None:
    varied = _listed(arguments.vary)
    if not arguments.words and not varied:
        raise InputError("Name an attribute, as in smiling=1, or a part to change at random, as in --vary nose.")
    is_gif = arguments.gif or arguments.output.suffix.lower() == ".gif"
    words = [*arguments.words, *([f"{_VARIATION}={arguments.variation}"] if varied else [])]
    strengths = sliders.frames(words, arguments.steps, is_gif)
    is_slider = any(len(values) > 1 for values in strengths.values())
    given = {name: values if is_slider else values[0] for name, values in strengths.items()}
    variation = given.pop(_VARIATION) if varied else 0

    def change(model: Any, targets: Any) -> Any:
        for name in given if model.attributes else ():  # `seed=1` would pass for an option.
            check_choice("The attribute", name, model.attributes)
        results = model.edit(targets, varied, arguments.seed, variation, **(given if model.attributes else {}))
        return [results] if is_slider and isinstance(targets, Sequence) else results

    suffixes, batch_size = (".gif",) if is_gif else (".png",), 1 if is_slider else editing.MASKS_PER_BATCH
    editing.run(arguments, Request([arguments.target], varied, change, suffixes=suffixes, batch_size=batch_size))
