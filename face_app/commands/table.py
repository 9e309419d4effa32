"""The commands that serve every kind of model, and the table of all commands."""

from argparse import Namespace
from collections.abc import Callable

import fm_jax
import s2f_jax
from face_app import models
from face_app.commands import edits, evaluate, jobs, layout, photos, sketch
from face_core import InputError
from face_core.io import torch_files


def prepare(arguments: Namespace) -> None:
    from face_core.data import prepare  # TFDS and Grain take a second to import.

    classes = arguments.classes and arguments.classes.split(",")
    parser = arguments.parse and models.load(arguments.parse)
    if parser and parser.kind != "parser":
        raise InputError(f"--parse takes a parser, and {arguments.parse} holds another model.")
    options = prepare.Options(arguments.size, classes, arguments.label_order, arguments.sketches, arguments.hed, parser)
    lines = prepare.prepare(arguments.raw, arguments.data, options).splitlines()
    print(*lines[:40], sep="\n")
    print(f"{'... The whole' if len(lines) > 40 else 'This'} report is in {arguments.data / prepare.REPORT}")


def _augment(arguments: Namespace) -> None:
    from face_app.commands import augment  # TFDS and Grain take a second to import.

    augment.augment(arguments)


def export(arguments: Namespace) -> None:
    jobs.refuse_overwriting([arguments.model], [arguments.output])
    model = models.load(arguments.model)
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


def _studio(arguments: Namespace) -> None:
    from face_app.studio import serving  # No other command needs a web server.

    serving.studio(arguments)


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    **dict.fromkeys(("swap", "compose", "reconstruct"), edits.swap),
    "interpolate": edits.interpolate,
    "edit": edits.edit,
    "parse": photos.parse,
    "align": photos.align,
    "render": photos.render,
    "layout": layout.layout,
    "sketch": sketch.sketch,
    "studio": _studio,
    "prepare": prepare,
    "augment": _augment,
    "evaluate": evaluate.evaluate,
    "export": export,
    "import": convert,
}
