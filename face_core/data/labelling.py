"""Gives photos that have no mask a parser's. Such masks are model-labelled, and never serve as test masks."""

from typing import Any

import numpy as np
from PIL import Image

from face_core.errors import InputError
from face_core.parts import Classes

NOTE = "photos that were model-labelled by the parser"


class Labeller:
    """`parser` is a `Parser`. Unless photos `are_framed`, each is cropped to its largest face."""

    def __init__(self, parser: Any, classes: Classes, are_framed: bool) -> None:
        if parser.classes != classes:
            ours, theirs = ", ".join(classes.names), ", ".join(parser.classes.names)
            raise InputError(f"The data's classes ({ours}) are not the parser's ({theirs}).")
        self._parser, self.are_framed = parser, are_framed

    def label(self, photo: Image.Image, name: str, side: int) -> tuple[Image.Image, np.ndarray]:
        """Returns the square photo at `side`, and its mask."""
        if self.are_framed:
            photo = photo.resize((side, side), Image.Resampling.LANCZOS)
            return photo, self._parser.as_framed(np.asarray(photo))
        face = self._parser.find(photo, 1, name)
        return Image.fromarray(face.aligned(side)), face.mask
