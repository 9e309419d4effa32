"""Runs everything once, so that nothing compiles after the page says that it is ready."""

import base64
import contextlib
from pathlib import Path

import numpy as np

import fm_jax
from face_app.studio import replies
from face_app.studio.messages import PartsEdit, PhotoEdit, SketchEdit, Taken
from face_app.studio.models import Models
from face_app.studio.parts import Parts
from face_app.studio.sketches import Sketches
from face_app.studio.uploads import Uploads
from face_core import InputError, errors
from face_core.io import images, masks

EXAMPLES = Path(__file__).with_name("static") / "examples"


def warm_parts(models: Models, uploads: Uploads, parts: Parts) -> None:
    fm, side = models.fm, models.fm.resolution
    row = (np.arange(side) * len(fm.classes) // side).astype(np.uint8)
    stripes = [masks.Named("", np.tile(np.roll(row, shift), (side, 1))) for shift in range(4)]
    with errors.collected_notices():
        fm.encode(stripes[1:])  # Accelerators take several new masks as a batch.
        fm.blend(stripes[0], {parts.describe()["parts"][0]["name"]: stripes[1]})
        if fm.attributes:
            fm.edit(stripes[0], **dict.fromkeys(fm.attributes, 1.0))  # type: ignore[arg-type]
        with contextlib.suppress(InputError):  # A briefly trained parser may find no face.
            models.parser.as_framed(np.zeros((512, 512, 3), np.uint8))
            photo, part = images.open_picture(EXAMPLES / "face-1.jpg", ""), parts.describe()["parts"][0]["name"]
            for picture in photo, photo.crop((-80, -40, 600, 600)):
                key = uploads.add("example.png", replies.encoded(picture))["id"]
                parts.download(PartsEdit(target=key, parts={part: Taken(donor=key, share=1)}))
        if models.editor and isinstance(models.editor.renderer, fm_jax.Painter):
            models.editor.renderer.compile()


def warm_sketches(models: Models, uploads: Uploads, sketches: Sketches) -> None:
    drawing, strengths = (EXAMPLES / "sketch-1.png").read_bytes(), dict.fromkeys(models.s2f.attributes, 1.0)
    refine = 0.5 * sketches.describe()["canRefine"]
    sketches.face(SketchEdit(drawing=base64.b64encode(drawing).decode(), refine=refine, strengths=strengths))
    with errors.collected_notices(), contextlib.suppress(InputError):  # Not every model takes photos.
        key = uploads.add("example.jpg", (EXAMPLES / "face-2.jpg").read_bytes())["id"]
        sketches.face(PhotoEdit(photo=key, strengths=strengths))
