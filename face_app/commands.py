"""The commands that serve every kind of model, and the table of all commands."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fm_jax
import s2f_jax
from face_app import edit_commands, jobs, layouts, photo_commands, sketch_command, tables
from face_core import InputError, bundle, classifier, torch_files
from face_core.errors import check_choice

_SHIPPED = {"frankenmask": (fm_jax, "FrankenMask"), "parser": (fm_jax, "Parser"), "s2fgan": (s2f_jax, "S2FGAN")}


def _load(path: Path, dtype: str = "auto") -> Any:
    """A model's name stands for its shipped weights, unless there is such a folder."""
    if str(path) in _SHIPPED and not path.exists():
        return getattr(*_SHIPPED[str(path)]).load(dtype=dtype)
    classes = _SHIPPED | {"classifier": (classifier, "Classifier"), "renderer": (fm_jax, "Renderer")}
    stored = bundle.load(path)
    check_choice(f"The kind of {path}", kind := stored.description.get("kind", ""), classes)
    return getattr(*classes[kind])(stored, dtype)


def prepare(arguments: Namespace) -> None:
    from face_core.data import prepare  # TFDS and Grain take a second to import.

    classes = arguments.classes and arguments.classes.split(",")
    options = prepare.Options(arguments.size, classes, arguments.label_order, arguments.sketches, arguments.hed)
    lines = prepare.prepare(arguments.raw, arguments.data, options).splitlines()
    print(*lines[:40], sep="\n")
    print(f"{'... The whole' if len(lines) > 40 else 'This'} report is in {arguments.data / prepare.REPORT}")


def evaluate(arguments: Namespace) -> None:
    model = _load(arguments.model, arguments.dtype)
    if (kind := model.description["kind"]) == "frankenmask":
        result, table = model.evaluate(arguments.data, arguments.split, not arguments.no_swaps), tables.masks
    elif kind == "parser":
        result, table = model.evaluate(arguments.data, arguments.split), tables.masks
    elif kind != "s2fgan":
        raise InputError(f"{arguments.model} holds a {kind}, whose scores are in its workdir's metrics.jsonl.")
    elif arguments.classifier:
        result, table = (
            model.evaluate(arguments.data, arguments.classifier, arguments.split, arguments.shift),
            tables.s2fgan,
        )
    else:
        raise InputError(
            "A classifier judges S2FGAN's edits: faces evaluate MODEL --classifier WORKDIR. To train one: "
            "python -m s2f_jax.main --config=configs/classifier.py:paper --config.data.dir=DATA"
        )
    print(json.dumps(result, indent=1) if arguments.json else "\n".join(table(result)))


def export(arguments: Namespace) -> None:
    jobs.refuse_overwriting([arguments.model], [arguments.output])
    model = _load(arguments.model)
    if arguments.calibrate and model.description["kind"] != "s2fgan":
        raise InputError(f"--calibrate is for S2FGAN, and {arguments.model} holds another model.")
    (model.calibrated(arguments.calibrate) if arguments.calibrate else model).save(arguments.output, arguments.half)
    print(f"Wrote {arguments.output}")


def convert(arguments: Namespace) -> None:
    jobs.refuse_overwriting([arguments.checkpoint], [arguments.output])
    state = torch_files.read_state(arguments.checkpoint)
    if any(key.startswith("encoder_sketch.") for key in state):
        s2f = s2f_jax.S2FGAN.from_torch(state, attributes=arguments.attributes and arguments.attributes.split(","))
        (s2f.with_centres(arguments.data) if arguments.data else s2f).save(arguments.output, arguments.half)
    elif any(key.startswith("Zencoder.") for key in state) and not arguments.attributes:
        sean = fm_jax.Renderer.from_torch(state)
        (sean.with_mean_styles(arguments.data) if arguments.data else sean).save(arguments.output, arguments.half)
    elif arguments.attributes or arguments.data:
        raise InputError(f"--attributes is for S2FGAN and --data for it or SEAN, not for {arguments.checkpoint}.")
    else:
        fm_jax.FrankenMask.from_torch(state).save(arguments.output, arguments.half)
    print(f"Wrote {arguments.output}")


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    **dict.fromkeys(("swap", "compose", "reconstruct"), edit_commands.swap),
    "interpolate": edit_commands.interpolate,
    "edit": edit_commands.edit,
    "parse": photo_commands.parse,
    "align": photo_commands.align,
    "render": photo_commands.render,
    "layout": layouts.layout,
    "sketch": sketch_command.sketch,
    "prepare": prepare,
    "evaluate": evaluate,
    "export": export,
    "import": convert,
}
