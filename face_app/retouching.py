"""S2FGAN's attributes on a user's own photo. The studio and `faces sketch --photo` both change them here."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import fm_jax
import s2f_jax
from face_core.errors import InputError, check_choice
from face_core.photo.face import Face

_TURNS_ON = 2  # An S2FGAN shift that does what a strength of 1 does in a mask.


class Retoucher:
    """The painter draws what is worn, and the generator changes the rest."""

    def __init__(self, s2f: "s2f_jax.S2FGAN", parser: "fm_jax.Parser", dtype: str) -> None:
        self._s2f, self._parser, self._dtype = s2f, parser, dtype
        self._painted = functools.lru_cache(1)(self._paint)  # Most sliders leave it as it is.

    @functools.cached_property
    def _editor(self) -> "fm_jax.PhotoEditor":
        return fm_jax.PhotoEditor(fm_jax.FrankenMask.load(dtype=self._dtype), self._parser)

    def _paint(self, face: Face, **shifts: float) -> Face:
        strengths = {name: np.clip(shift / _TURNS_ON, -2, 2) for name, shift in shifts.items()}
        return face.after(self._editor.edit(face, **strengths))

    def __call__(self, face: Face, shifts: Mapping[str, float], colours: Path | None = None) -> np.ndarray:
        for name in shifts:  # `face=1` would pass for an option.
            check_choice("The attribute", name, self._s2f.attributes)
        if not self._parser.classes.is_face:
            raise InputError("Editing a photo's attributes needs a parser of the 19 face classes.")
        worn = {name: shifts[name] for name in self._s2f.worn if shifts.get(name)}
        others = {name: shift for name, shift in shifts.items() if name not in worn}
        return self._s2f.edit_photo(self._painted(face, **worn) if worn else face, None, colours, **others)
