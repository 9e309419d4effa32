"""What a renderer is asked to draw."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from face_core.photo.face import Face


class Donor(NamedTuple):
    face: Face
    share: float = 1.0  # How far an interpolation has come.


class Edit(NamedTuple):
    """`mask` stands in for the target's aligned one. `donors` and `styles` are keyed by class id.

    If the mask's hair is simply a donor's, `mask_with_own_hair` has the other edits alone. A renderer may then place
    the hair in its own way.
    """

    target: Face
    mask: np.ndarray
    donors: Mapping[int, Donor]
    styles: Mapping[int, Face]
    mask_with_own_hair: np.ndarray | None = None


class Renders(Protocol):
    def render(self, edit: Edit) -> np.ndarray:
        """Returns the target's whole photo, in RGB. Pixels away from the edit are its own."""
