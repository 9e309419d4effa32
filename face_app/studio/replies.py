"""The forms in which pictures and commands go to the page."""

import base64
import io
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from face_core.io import images
from face_core.io.encoding import Settings

_OVERVIEW_SIDE = 1200


def encoded(picture: Image.Image, suffix: str = ".png", settings: Settings | None = None) -> bytes:
    """As the commands save it."""
    images.write(picture, file := io.BytesIO(), suffix, settings)
    return file.getvalue()


def inline(picture: Image.Image, suffix: str = ".png", profile: bytes | None = None) -> str:
    return f"data:image/{suffix[1:]};base64,{base64.b64encode(encoded(picture, suffix, Settings(profile))).decode()}"


def photo(pixels: np.ndarray, profile: bytes | None) -> str:
    """A JPEG is quickest, but has no alpha."""
    return inline(Image.fromarray(pixels), ".png" if pixels.shape[2] == 4 else ".jpeg", profile)


def overview(picture: Image.Image, profile: bytes | None = None) -> dict[str, Any]:
    """A small copy of an RGB picture, and the `size` that boxes on it are measured in."""
    small = picture.reduce(-(-max(picture.size) // _OVERVIEW_SIDE))
    return {"picture": inline(small, ".jpeg", profile), "size": picture.size}


def file_name(name: str) -> str:
    """What a browser calls a file, without folders or characters that a terminal would obey."""
    last = name.replace("\\", "/").rpartition("/")[2]
    return "".join(letter if letter.isprintable() else "_" for letter in last)[-200:].strip(". ") or "picture"


def as_path(name: str) -> str:
    """So that no name passes for an option, a home folder or a donor."""
    return name if name[0].isalnum() and "=" not in name and ":" not in name else f"./{name}"


def unused(name: str, taken: Sequence[str]) -> str:
    """Some file systems ignore case."""
    while name.lower() in map(str.lower, taken):
        name = f"new-{name}"
    return name


def settings(values: Mapping[str, float], usual: float = 0) -> list[str]:
    return [f"{name}={value!r}".removesuffix(".0") for name, value in values.items() if value != usual]


def command(words: Sequence[str], output: str, made: Mapping[str, str]) -> dict[str, Any]:
    """`made` holds the files that the command reads, and that the user does not have yet."""
    return {"command": shlex.join(["faces", *words, "-o", output]), "output": output, "files": made}
