"""Pictures that another program has drawn for a table: a file for each test face."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from face_core.data.held_out import HeldOut
from face_core.errors import InputError, listed
from face_core.io import images


def file_name(name: str) -> str:
    return name.replace("%", "%25").replace("/", "%2F").replace("\\", "%5C")


def names(test: HeldOut, rows: Iterable[int]) -> list[str]:
    return [file_name(test.data.ids[row]) for row in rows]


def check_complete(folder: Path, found: Mapping[str, Path], wanted: Iterable[str]) -> None:
    if lacking := [name for name in wanted if name not in found]:
        raise InputError(f"{folder} has no picture named {listed(lacking, 3)}.")


def read(path: Path) -> np.ndarray:
    picture = images.open_picture(path, str(path))
    if picture.width != picture.height:
        raise InputError(f"{path} is {picture.width} x {picture.height} pixels, and a rendering must be square.")
    return np.asarray(images.to_rgb(picture))
