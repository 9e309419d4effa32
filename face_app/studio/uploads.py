"""Keeps uploads in memory. The page still has its files, and sends again any that have been dropped."""

import collections
import hashlib
import threading
from typing import NamedTuple

from face_app.recipes import Source
from face_core import InputError

MOST_FILE_BYTES, MOST_FILES, MOST_BYTES = 32 << 20, 64, 512 << 20


class GoneError(InputError):
    """An upload is no longer kept."""


class Upload(NamedTuple):
    """`face` counts a photo's faces, and `reduced` is small enough for previews."""

    name: str
    content: bytes
    face: int | None
    reduced: Source


def identify(name: str, content: bytes, face: int | None) -> str:
    """Only someone who has a picture can name it."""
    return hashlib.sha256(ascii((name, face)).encode() + content).hexdigest()[:32]


class Uploads:
    """Drops those that were used longest ago."""

    def __init__(self) -> None:
        self._kept: collections.OrderedDict[str, Upload] = collections.OrderedDict()
        self._lock = threading.Lock()

    def add(self, key: str, upload: Upload) -> None:
        with self._lock:
            self._kept[key] = upload
            while len(self._kept) > MOST_FILES or sum(len(own.content) for own in self._kept.values()) > MOST_BYTES:
                self._kept.popitem(last=False)

    def __getitem__(self, key: str) -> Upload:
        with self._lock:
            if key not in self._kept:
                raise GoneError("The server no longer has one of the pictures. Add it again.")
            self._kept.move_to_end(key)
            return self._kept[key]
