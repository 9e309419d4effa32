"""What `faces sketch` does."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import s2f_jax
from face_app import jobs
from face_core import InputError, images

_MAX_STEPS = 200
_PICTURES_AT_ONCE = 32
_STRIP_STEPS, _GIF_STEPS = 7, 15


def _parse_shifts(words: Sequence[str]) -> dict[str, list[float]]:
    """Each attribute's strength, or the two ends of its slider."""
    shifts = {}
    for word in words:
        name, _, strength = word.lower().partition("=")
        try:
            ends = [float(end) for end in strength.split(":")]
        except ValueError:
            ends = []
        if not 1 <= len(ends) <= 2:
            raise InputError(f"{word!r} should be ATTRIBUTE=STRENGTH, as in smiling=2, or a range, as in smiling=-3:3.")
        if name in shifts:
            raise InputError(f"{name} is named twice.")
        shifts[name] = ends
    return shifts


def _frames(shifts: dict[str, list[float]], steps: int | None, is_gif: bool) -> dict[str, np.ndarray]:
    """Ranges move while plain strengths stay. Without a range, a slider runs from no edit to the strengths."""
    has_range = any(len(ends) == 2 for ends in shifts.values())
    if not (has_range or is_gif or steps is not None):
        return {name: np.array(ends) for name, ends in shifts.items()}
    if not shifts:
        raise InputError("A slider needs an attribute, as in smiling=-3:3.")
    steps = (_GIF_STEPS if is_gif else _STRIP_STEPS) if steps is None else steps
    if not 2 <= steps <= _MAX_STEPS:
        raise InputError(f"--steps must be from 2 to {_MAX_STEPS}, not {steps}.")
    return {name: np.linspace(ends[0] if has_range else 0, ends[-1], steps) for name, ends in shifts.items()}


def sketch(arguments: Namespace) -> None:
    suffixes = (".gif",) if arguments.gif else (".png", ".jpg", ".jpeg", ".webp", ".gif")
    planned = jobs.plan([arguments.sketch, *filter(None, [arguments.colours])], arguments.output, suffixes)
    frames = _frames(_parse_shifts(arguments.words), arguments.steps, planned[0].output.suffix.lower() == ".gif")
    steps = max(map(len, frames.values()), default=1)
    if arguments.photo and arguments.refine:
        raise InputError("--refine works on sketches. Leave it out, or use --trace in place of --photo.")
    model = s2f_jax.S2FGAN.load(arguments.model, arguments.dtype)

    def draw(paths: Sequence[Path], references: Sequence[Path] = ()) -> np.ndarray:
        if arguments.photo:
            codes = model.encode_photo(paths)
        else:
            drawn: Sequence[Any] = (
                [model.read(model.trace(path), str(path)) for path in paths] if arguments.trace else paths
            )
            codes = model.refine(model.encode_sketch(drawn), arguments.refine)
        count = max(len(paths), len(references))

        def each_frame(rows: np.ndarray) -> np.ndarray:
            return np.broadcast_to(rows, (count, rows.shape[1])).repeat(steps, 0)

        edited = model.edit(each_frame(codes), **{name: np.tile(values, count) for name, values in frames.items()})
        faces = model.decode(edited, each_frame(model.encode_photo(references)) if references else None)
        return faces.reshape(count, steps, *faces.shape[1:])

    jobs.run(planned, draw, images.save, max(1, _PICTURES_AT_ONCE // steps))
