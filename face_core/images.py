"""Opens, resizes and lays out pictures."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from face_core.errors import InputError
from face_core.files import PathLike

MAX_PIXELS = 8192 * 8192
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")


def is_picture(name: str) -> bool:
    path = Path(name)
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def check_size(width: int, height: int, name: str) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"{name} is {width} x {height} pixels, and the limit is 8192 x 8192 or the same area.")


def _open_verified(source: PathLike | bytes, name: str) -> Image.Image:
    """Pillow checks a PNG's checksums only when asked, and a damaged mask would otherwise decode to wrong labels."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    with Image.open(file, formats=_FORMATS) as image:
        check_size(*image.size, name)
        image.verify()
    return Image.open(file, formats=_FORMATS)


def open_picture(source: PathLike | bytes | Image.Image, name: str, at_least: int | None = None) -> Image.Image:
    """Decodes a picture, upright. A JPEG may come out smaller, which is faster, but `at_least` pixels a side."""
    try:
        image = source if isinstance(source, Image.Image) else _open_verified(source, name)
        check_size(*image.size, name)
        if at_least:
            image.draft(None, (at_least, at_least))
        return ImageOps.exif_transpose(image)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name} is past the limit of 8192 x 8192 pixels or the same area.") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not a picture in any of these formats: {', '.join(_FORMATS)}.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name} cannot be read as a picture: {error}") from error


def to_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I"):  # Pillow clips 16-bit grey instead of scaling it.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    return photo.convert("RGB")


def nearest_sources(old: int, new: int) -> np.ndarray:
    """The pixel under each new pixel's centre, along one axis."""
    return (2 * np.arange(new) + 1) * old // (2 * new)


def resize_labels(labels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resizes the last two axes without mixing class ids."""
    if labels.shape[-2:] == (height, width):
        return labels
    rows = labels.take(nearest_sources(labels.shape[-2], height), -2)
    return rows.take(nearest_sources(labels.shape[-1], width), -1)


def contact_sheet(columns: Mapping[str, np.ndarray]) -> Image.Image:
    """Lays batches of RGB pictures side by side, each under its title."""
    rows, height, width, _ = next(iter(columns.values())).shape
    gap, caption = 4, 20
    sheet = Image.new("RGB", (len(columns) * (width + gap) + gap, caption + rows * (height + gap)), "white")
    for column, (title, pictures) in enumerate(columns.items()):
        left = gap + column * (width + gap)
        ImageDraw.Draw(sheet).text((left + width // 2, caption // 2), title, "black", anchor="mm", font_size=12)
        for row, picture in enumerate(pictures):
            sheet.paste(Image.fromarray(picture), (left, caption + row * (height + gap)))
    return sheet
