"""The Sketch tab: gives the face of a drawing or a photo and its command, and starts a drawing from a picture."""

import base64
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from face_app.retouching import Retoucher
from face_app.studio import replies
from face_app.studio.messages import PhotoEdit, SketchEdit
from face_app.studio.models import Models
from face_app.studio.uploads import Upload, Uploads
from face_core import InputError
from face_core.io import images
from face_core.photo.face import Face

_DRAWING, _OUTPUT = "drawing.png", "face.png"
_MOST_DRAWING_LENGTH = 1 << 20


class Sketches:
    def __init__(self, models: Models, uploads: Uploads) -> None:
        self._models, self._s2f, self._uploads = models, models.s2f, uploads
        self._code = functools.lru_cache(16)(self._encode)  # A slider leaves the drawing as it is.
        self._retoucher = Retoucher(models.s2f, models.parser, models.dtype)

    def describe(self) -> dict[str, Any]:
        return {"attributes": self._s2f.attributes, "canRefine": bool(self._s2f.architecture.centres)}

    def read(self, name: str, content: bytes, box: Sequence[float] | None) -> dict[str, Any]:
        """A drawing's lines, as the model would read them. Without a `box`, also its page and the box that is found."""
        picture = images.open_picture(content, name := replies.file_name(name))
        reply = {"lines": replies.inline(Image.fromarray(self._s2f.read(picture, name, box=box)))}
        if box:
            return reply
        return reply | {"page": replies.overview(images.to_rgb(picture)), "box": self._s2f.head_box(picture, name)}

    def trace(self, edit: PhotoEdit) -> dict[str, Any]:
        return {"lines": replies.inline(Image.fromarray(self._s2f.trace(self._photo(edit).reduced.aligned())))}

    def face(self, edit: SketchEdit | PhotoEdit) -> dict[str, Any]:
        if isinstance(edit, SketchEdit):
            return {"face": replies.inline(self._drawn(edit))}
        face = self._photo(edit).reduced
        return {"face": replies.photo(self._retoucher(face, edit.strengths), face.profile)}

    def download(self, edit: SketchEdit | PhotoEdit) -> bytes:
        if isinstance(edit, SketchEdit):
            return replies.encoded(self._drawn(edit))
        pixels = self._retoucher(self._uploads.whole(upload := self._photo(edit)), edit.strengths)
        return replies.encoded(Image.fromarray(pixels), settings=images.settings_of(upload.content))

    def command(self, edit: SketchEdit | PhotoEdit) -> dict[str, Any]:
        self.face(edit)  # What cannot be drawn has no command.
        words = [*replies.settings(edit.strengths), *self._models.flags("s2fgan")]
        if isinstance(edit, SketchEdit):
            words = ["sketch", _DRAWING, *words, *replies.settings({"--refine": edit.refine}), "--keep-frame"]
            return replies.command(words, _OUTPUT, {_DRAWING: f"data:image/png;base64,{edit.drawing}"})
        name, _, face, _ = self._photo(edit)
        words = ["sketch", replies.as_path(name), *words, "--photo", *["--face", str(face)] * bool(face)]
        return replies.command(words + self._models.flags("parser"), replies.unused(_OUTPUT, [name]), {})

    def _photo(self, edit: PhotoEdit) -> Upload:
        if not isinstance((upload := self._uploads[edit.photo]).reduced, Face):
            raise InputError(f"{upload.name} is a mask. It belongs in the Parts tab.")
        return upload

    def _encode(self, drawing: str) -> np.ndarray:
        try:
            content = base64.b64decode(drawing, validate=True)
        except ValueError as error:
            raise InputError("The drawing is not in base64.") from error
        picture = images.open_picture(content, "The drawing")
        # The frame stays, or a half-drawn face would be enlarged to fill it.
        return self._s2f.encode_prepared(self._s2f.read(picture, "The drawing", keep_frame=True)[None])[0]

    def _drawn(self, edit: SketchEdit) -> Image.Image:
        if len(edit.drawing) > _MOST_DRAWING_LENGTH:
            raise InputError("The drawing is past the limit of 1 MB.")
        code = self._s2f.refine(self._code(edit.drawing), edit.refine)
        return Image.fromarray(self._s2f.decode(self._s2f.edit(code, **edit.strengths)))
