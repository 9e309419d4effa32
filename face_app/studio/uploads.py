"""Reads uploads, and keeps them in memory. The page still has its files, and sends again any that have been dropped."""

import base64
import hashlib
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from face_app.recipes import Source
from face_app.studio import replies
from face_app.studio.models import Models
from face_core import InputError
from face_core.io import images, masks
from face_core.photo.face import SIDE, Face
from face_core.runtime.caches import LRUCache

MOST_FILE_BYTES, MOST_FILES, MOST_BYTES = 32 << 20, 64, 512 << 20
_PICKED_SIDE = 128


class GoneError(InputError):
    """An upload is no longer kept."""


class Upload(NamedTuple):
    """`face` counts a group's faces, and `reduced` is small enough for previews."""

    name: str
    content: bytes
    face: int | None
    reduced: Source


class Uploads:
    """Drops those that were used longest ago."""

    def __init__(self, models: Models) -> None:
        least = MOST_BYTES // MOST_FILES  # A small file takes its share of the room too.
        self._models, self._cache = models, LRUCache[Upload](MOST_BYTES, lambda upload: max(least, len(upload.content)))

    def __getitem__(self, key: str) -> Upload:
        if (upload := self._cache.get(key)) is None:
            raise GoneError("The server no longer has one of the pictures. Add it again.")
        return upload

    def whole(self, upload: Upload) -> Source:
        """Reads the file again, as a command does."""
        return self._read(images.open_picture(upload.content, upload.name), upload.name, upload.face)

    def add(self, name: str, content: bytes, number: int = 1) -> dict[str, Any]:
        """Gives the page all that it shows of a mask, or of one face of a photo."""
        picture, fm = images.open_picture(content, name := replies.file_name(name)), self._models.fm
        is_photo = self._models.editor and masks.is_photo(picture, fm.classes)
        faces = self._models.parser.faces(picture, name) if is_photo else []
        source = faces[number - 1] if number <= len(faces) else self._read(picture, name, number)
        if isinstance(source, Face):
            reduced: Source = source.reduced()
            shown = _describe_face(reduced) | ({"group": _describe_group(faces)} if len(faces) > 1 else {})
        else:
            shape = np.maximum(1, np.array(source.labels.shape) * SIDE // max(SIDE, *source.labels.shape))
            reduced = masks.Named(name, images.resize_labels(source.labels, *shape))
            shown = {"picture": replies.inline(masks.to_picture(reduced.labels, fm.classes))}
        key = hashlib.sha256(ascii((name, number)).encode() + content).hexdigest()[:32]  # Only its owner can name it.
        self._cache.put(key, Upload(name, content, number if len(faces) > 1 else None, reduced))
        fm.encode(mask := masks.Named.of(reduced))  # So that the first edit need not.
        picked = base64.b64encode(images.resize_labels(mask.labels, _PICKED_SIDE, _PICKED_SIDE).tobytes()).decode()
        return shown | {"id": key, "name": name, "aspect": np.divide(*mask.labels.shape[::-1]), "labels": picked}

    def _read(self, picture: Image.Image, name: str, face: int | None) -> Source:
        editor = self._models.editor
        return editor.read(picture, face, name) if editor else masks.Named(name, self._models.fm.read(picture, name))


def _describe_face(face: Face) -> dict[str, Any]:
    pixels = face.photo.pixels if face.alpha is None else np.dstack([face.photo.pixels, face.alpha])
    photo = {"picture": replies.photo(pixels, face.profile), "size": face.shape[1::-1], "box": face.crop.placement}
    return {"picture": replies.photo(face.aligned(), face.profile), "photo": photo}


def _describe_group(faces: list[Face]) -> dict[str, Any]:
    shown = replies.overview(Image.fromarray(faces[0].photo.pixels), faces[0].profile)
    return shown | {"boxes": [face.crop.placement for face in faces]}
