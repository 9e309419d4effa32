"""How many of the faces in ordinary photos the detector lists, upright and sideways.

python -m benchmarks.detection FOLDER [--detector MODEL] [--sheets OUT]

Where FOLDER has dlib's XML files of boxes, the faces from 40 px are matched against them. The sheets show the rest.
"""

import argparse
import itertools
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageDraw

from face_core.io import images
from face_core.photo.crops import Crop, Photo
from face_core.photo.detector.api import SMALLEST_FACE, Detector

_CORNERS = -1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j


def true_faces(folder: Path) -> dict[str, list[Crop]]:
    """Each photo's boxes, as crops."""

    def crop(box: ElementTree.Element) -> Crop:
        left, top, width, height = (int(box.attrib[name]) for name in ("left", "top", "width", "height"))
        return Crop(complex(left + width / 2, top + height / 2), width / 2)

    photos = (photo for table in sorted(folder.glob("*.xml")) for photo in ElementTree.parse(table).iter("image"))
    return {Path(photo.attrib["file"]).stem: [crop(box) for box in photo.iter("box")] for photo in photos}


def found(detector: Detector, pixels: np.ndarray) -> list[Crop]:
    return [face.crop for face in itertools.chain(*detector.search(Photo(pixels))) if not face.is_drawn]


def found_sideways(detector: Detector, pixels: np.ndarray) -> list[Crop]:
    """In the upright photo's frame."""
    crops = found(detector, np.ascontiguousarray(np.rot90(pixels)))
    return [Crop(pixels.shape[1] + 1j * crop.centre, 1j * crop.axis) for crop in crops]


def marked(pixels: np.ndarray, upright: list[Crop], sideways: list[Crop]) -> Image.Image:
    draw = ImageDraw.Draw(picture := Image.fromarray(pixels))
    for colour, crops in ("red", sideways), ("lime", upright):
        for crop in crops:
            points = [crop.centre + crop.axis * corner / 2 for corner in (*_CORNERS, _CORNERS[0], 0)]
            draw.line([(point.real, point.imag) for point in points], colour, 1 + max(picture.size) // 400)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--detector")
    parser.add_argument("--sheets", type=Path)
    arguments = parser.parse_args()
    detector, boxes, totals = Detector.load(arguments.detector), true_faces(arguments.folder), np.zeros(5, int)
    print("photo: listed, listed sideways, boxes, boxes matched, boxes matched sideways")
    for name, path in images.in_folder(arguments.folder).items():
        pixels, _ = images.colours_and_alpha(images.open_picture(path, name))
        both = found(detector, pixels), found_sideways(detector, pixels)
        wanted = [box for box in boxes.get(name, []) if box.side >= SMALLEST_FACE]
        matched = [
            sum(any(abs(c.centre - box.centre) < box.side / 2 for c in crops) for box in wanted) for crops in both
        ]
        totals += (counts := [*map(len, both), len(wanted), *matched])
        print(f"{name}:", *counts)
        if arguments.sheets:
            marked(pixels, *both).save(arguments.sheets / f"{name}.jpg")
    print("all:", *totals)


if __name__ == "__main__":
    main()
