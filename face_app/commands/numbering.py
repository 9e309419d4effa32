"""Shows on a photo which number `--face` gives to each face."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from face_core.photo.face import Face

_CORNERS = -0.5 - 0.4j, 0.5 - 0.4j, 0.5 + 0.75j, -0.5 + 0.75j  # From the brow to the chin, in a crop's half-sides.
_LEAST_TEXT = 14


def numbered(faces: Sequence[Face]) -> np.ndarray:
    """The faces' photo in RGB, with a box and a number on each."""
    draw = ImageDraw.Draw(picture := Image.fromarray(faces[0].photo.pixels))
    for number, face in enumerate(faces, 1):
        points = [(point.real, point.imag) for point in (face.crop.centre + face.crop.axis * c for c in _CORNERS)]
        size = max(_LEAST_TEXT, face.crop.side / 7)
        draw.polygon(points, outline="yellow", width=round(size / 10))
        place = np.clip(points[0], size, np.subtract(picture.size, size)).tolist()
        draw.text(place, str(number), "yellow", anchor="mm", font_size=size, stroke_width=size / 8, stroke_fill="black")
    return np.asarray(picture)
