"""Turns words such as `smiling=2` and `young=-3:3` into each frame's strengths."""

from collections.abc import Sequence

import numpy as np

from face_core import InputError

_MAX_STEPS = 200
_STRIP_STEPS, _GIF_STEPS = 7, 15


def _parse(words: Sequence[str]) -> dict[str, list[float]]:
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


def fixed(words: Sequence[str]) -> dict[str, float]:
    if ranges := [word for word in words if ":" in word]:
        raise InputError(f"{ranges[0]!r} must be one number here. For a range, use faces edit or faces interpolate.")
    return {name: value for name, [value] in _parse(words).items()}


def frames(words: Sequence[str], steps: int | None, is_gif: bool) -> dict[str, np.ndarray]:
    """Ranges move while plain strengths stay. Without a range, a slider runs from no edit to the strengths."""
    shifts = _parse(words)
    has_range = any(len(ends) == 2 for ends in shifts.values())
    if not (has_range or is_gif or steps is not None):
        return {name: np.array(ends) for name, ends in shifts.items()}
    if not shifts:
        raise InputError("A slider needs an attribute, as in smiling=-3:3.")
    steps = (_GIF_STEPS if is_gif else _STRIP_STEPS) if steps is None else steps
    if not 2 <= steps <= _MAX_STEPS:
        raise InputError(f"--steps must be from 2 to {_MAX_STEPS}, not {steps}.")
    return {name: np.linspace(ends[0] if has_range else 0, ends[-1], steps) for name, ends in shifts.items()}
