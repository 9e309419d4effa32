"""Several edits of one face in a row. The studio and `faces swap` both run them here, so their results are the same."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

import fm_jax
from face_core import InputError
from face_core.io import masks, paints

Source = Any  # What `PhotoEditor.read` gives: a photo's face, or a mask.


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """In order: `correct` paints on the target's mask, donors blend in, attributes change, and `paint` goes on top."""

    target: Source
    donors: Mapping[str, Source]
    shares: Mapping[str, float]
    strengths: Mapping[str, float]
    correct: paints.Paint | None = None
    paint: paints.Paint | None = None

    @property
    def original(self) -> masks.Named:
        target = masks.Named.of(self.target)
        return masks.Named(target.name, paints.apply(self.correct, target.labels))

    def mask(self, model: "fm_jax.FrankenMask") -> np.ndarray:
        original, model = self.original, model.for_target(self.target)
        labels = model.blend(original, {part: masks.Named.of(face) for part, face in self.donors.items()}, self.shares)
        if unknown := [name for name in self.strengths if name not in model.attributes]:
            known = ", ".join(model.attributes) or "none, since only the compact network has any"
            raise InputError(f"There is no attribute {unknown[0]!r}. This model's are: {known}.")
        if strengths := {name: strength for name, strength in self.strengths.items() if strength}:
            labels = model.edit(masks.Named(original.name, labels), **strengths)  # type: ignore[arg-type]
        return paints.apply(self.paint, labels)

    def photo(self, editor: "fm_jax.PhotoEditor", mask: np.ndarray) -> np.ndarray:
        return editor.render(self._corrected, mask, self.donors, self.shares)

    def photo_and_mask(self, editor: "fm_jax.PhotoEditor", mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return editor.render_with_mask(self._corrected, mask, self.donors, self.shares)

    @property
    def _corrected(self) -> Source:
        if self.correct is None:
            return self.target
        return dataclasses.replace(self.target, known_mask=self.original.labels)
