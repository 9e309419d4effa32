"""What `faces sketch` does."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fm_jax
import s2f_jax
from face_app.commands import jobs, sliders
from face_app.retouching import Retoucher
from face_core import InputError
from face_core.io import images
from face_core.io.encoding import Settings

_PICTURES_PER_BATCH = 32


def _edit_photos(
    arguments: Namespace, planned: list[jobs.Job], model: "s2f_jax.S2FGAN", frames: dict[str, np.ndarray]
) -> None:
    parser = fm_jax.Parser.load(arguments.parser, arguments.dtype)
    retoucher, steps = Retoucher(model, parser, arguments.dtype), max(map(len, frames.values()), default=1)

    def edit(paths: Sequence[Path], references: Sequence[Path | None] = (None,)) -> list[tuple[np.ndarray, Settings]]:
        (face := parser.find(paths[0], arguments.face)).check_frames(steps)
        shifts = ({name: float(values[step]) for name, values in frames.items()} for step in range(steps))
        edited = (retoucher(face, own, references[0]) for own in shifts)
        return [(np.fromiter(edited, np.dtype((np.uint8, face.shape)), steps), images.settings_of(paths[0]))]

    jobs.run(planned, edit, lambda result, path: images.save(result[0], path, result[1]), 1)


def sketch(arguments: Namespace) -> None:
    suffixes = (".gif",) if arguments.gif else (".png", ".jpg", ".jpeg", ".webp", ".gif")
    inputs = [arguments.sketch, *filter(None, [arguments.colours])]
    planned = jobs.plan(inputs, arguments, suffixes, keep_suffix=arguments.photo)
    frames = sliders.frames(arguments.words, arguments.steps, planned[0].output.suffix.lower() == ".gif")
    steps = max(map(len, frames.values()), default=1)
    if arguments.photo and arguments.refine:
        raise InputError("--refine works on sketches. Leave it out, or use --trace in place of --photo.")
    if (arguments.face or arguments.parser) and not arguments.photo:
        raise InputError("--face and --parser are for photos. Add --photo.")
    model = s2f_jax.S2FGAN.load(arguments.model, arguments.dtype)
    if arguments.photo:
        return _edit_photos(arguments, planned, model, frames)

    def draw(paths: Sequence[Path], references: Sequence[Path] = ()) -> np.ndarray:
        if arguments.keep_frame or arguments.box:
            lines = np.stack([model.read(path, str(path), arguments.keep_frame, arguments.box) for path in paths])
            codes = model.refine(model.encode_prepared(lines), arguments.refine)
        else:
            drawn: Any = [model.read(model.trace(path), str(path)) for path in paths] if arguments.trace else paths
            codes = model.refine(model.encode_sketch(drawn), arguments.refine)
        count = max(len(paths), len(references))

        def each_frame(rows: np.ndarray) -> np.ndarray:
            return np.broadcast_to(rows, (count, rows.shape[1])).repeat(steps, 0)

        edited = model.edit(each_frame(codes), **{name: np.tile(values, count) for name, values in frames.items()})
        faces = model.decode(edited, each_frame(model.encode_photo(references)) if references else None)
        return faces.reshape(count, steps, *faces.shape[1:])

    jobs.run(planned, draw, images.save, max(1, _PICTURES_PER_BATCH // steps))
