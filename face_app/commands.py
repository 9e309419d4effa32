"""What each `faces` command does."""

import json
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
    planned = jobs.plan(inputs, arguments.output, suffixes)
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
    target, words = getattr(arguments, "target", None), getattr(arguments, "donors", [])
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


def prepare(arguments: Namespace) -> None:
    from face_core.data import prepare  # TFDS and Grain take a second to import.

    options = prepare.Options(arguments.size, arguments.classes and arguments.classes.split(","), arguments.label_order)
    lines = prepare.prepare(arguments.raw, arguments.data, options).splitlines()
    print(*lines[:40], sep="\n")
    print(f"{'... The whole' if len(lines) > 40 else 'This'} report is in {arguments.data / prepare.REPORT}")


def evaluate(arguments: Namespace) -> None:
    result = fm_jax.FrankenMask.load(arguments.model, arguments.dtype).evaluate(arguments.data, arguments.split)
    if arguments.json:
        print(json.dumps(result, indent=1))
        return
    print("{data}, split {split}: {masks:,} test masks at {size} px".format(**result))
    print("pixel accuracy  {pixel_accuracy:.2%}\nmIoU            {miou:.4f}\nL1              {l1:.5f}".format(**result))
    print("IoU by class", *(f"  {name:<13} {iou:.4f}" for name, iou in result["iou"].items()), sep="\n")


def export(arguments: Namespace) -> None:
    """Also serves `import`."""
    source = arguments.model if arguments.command == "export" else arguments.checkpoint
    jobs.refuse_overwriting([source], [arguments.output])
    load = fm_jax.FrankenMask.load if arguments.command == "export" else fm_jax.FrankenMask.from_torch
    load(source).save(arguments.output, arguments.half)
    print(f"Wrote {arguments.output}")


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    **dict.fromkeys(("swap", "compose", "reconstruct"), swap),
    **dict.fromkeys(("export", "import"), export),
    "interpolate": interpolate,
    "prepare": prepare,
    "evaluate": evaluate,
}
