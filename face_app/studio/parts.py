"""The Parts tab: gives an edit's previews, its full-size result and its command."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from face_app.recipes import Recipe, Source
from face_app.studio import replies
from face_app.studio.messages import PartsEdit, Stroke
from face_app.studio.models import Models
from face_app.studio.uploads import Upload, Uploads
from face_core import InputError, errors
from face_core.io import images, masks, paints

SIDE = 512  # Of previews and of paint.
_FACE_PARTS = (
    *("hair", "skin", "brows", "eyes", "nose", "mouth", "ears"),
    *("glasses", "hat", "earring", "necklace", "neck", "cloth"),
)


def _is_mask(source: Source) -> bool:
    return isinstance(source, masks.Named)


class Parts:
    def __init__(self, models: Models, uploads: Uploads) -> None:
        self._models, self._classes, self._uploads = models, models.fm.classes, uploads
        # A photo is asked for just after its masks.
        self._edited = functools.lru_cache(8)(self._edit_mask)

    def describe(self) -> dict[str, Any]:
        classes = self._classes
        parts = _FACE_PARTS if classes.is_face else classes.names[1:]
        colours = [f"#{colour.tobytes().hex()}" for colour in classes.palette()]
        return {
            "classes": [{"name": name, "colour": colour} for name, colour in zip(classes.names, colours, strict=True)],
            "parts": [{"name": name, "labels": classes.select(name)} for name in parts],
            "attributes": self._models.fm.attributes,
            "hasExamples": classes.is_face,
        }

    def _paint(self, strokes: Sequence[Stroke]) -> paints.Paint | None:
        if not strokes:
            return None
        paint = np.full((SIDE, SIDE), paints.CLEAR, np.uint8)
        for stroke in strokes:
            if stroke.label is not None and stroke.label >= len(self._classes):
                raise InputError(f"There is no class {stroke.label} to paint with.")
            points = (np.array([stroke.points[0], *stroke.points]) * SIDE).astype(np.int32)
            label = paints.CLEAR if stroke.label is None else stroke.label
            cv2.polylines(paint, [points], False, [label], max(1, round(stroke.width * SIDE)))
        return paint

    def _recipe(self, edit: PartsEdit, source: Callable[[Upload], Source] = lambda upload: upload.reduced) -> Recipe:
        taken = {part: choice for part, choice in edit.parts.items() if choice.share}
        self._classes.select_distinct(taken)
        used = {key: self._uploads[key] for key in [edit.target, *(choice.donor for choice in taken.values())]}
        read = {key: source(upload) for key, upload in used.items()}
        donors = {part: read[choice.donor] for part, choice in taken.items()}
        shares = {part: choice.share for part, choice in taken.items()}
        correct, paint = self._paint(edit.correct), self._paint(edit.paint)
        return Recipe(read[edit.target], donors, shares, edit.strengths, correct, paint)

    def _edit_mask(self, edit_as_json: str) -> tuple[np.ndarray, list[str]]:
        with errors.collected_notices() as notes:
            return self._recipe(PartsEdit.model_validate_json(edit_as_json)).mask(self._models.fm), notes

    def masks(self, edit: PartsEdit) -> dict[str, Any]:
        recipe, (edited, notes) = self._recipe(edit), self._edited(edit.model_dump_json())
        original = hard = recipe.original.labels
        for part, donor in recipe.donors.items():
            given = images.resize_labels(masks.Named.of(donor).labels, *hard.shape)
            hard = masks.hard_swap(hard, self._classes.select(part), given)
        shown = {"original": original, "hard": hard, "edited": edited}
        pictures = {name: replies.inline(masks.to_picture(labels, self._classes)) for name, labels in shown.items()}
        change = paints.to_picture(np.where(edited == original, paints.CLEAR, edited)[::2, ::2], self._classes)
        return pictures | {"change": replies.inline(change), "notes": notes}

    def photo(self, edit: PartsEdit) -> dict[str, Any]:
        if _is_mask((recipe := self._recipe(edit)).target) or not self._models.editor:
            raise InputError("The target is a mask, which has no photo.")
        pixels = recipe.photo(self._models.editor, self._edited(edit.model_dump_json())[0])
        return {"photo": replies.photo(pixels, recipe.target.profile)}

    def download(self, edit: PartsEdit) -> bytes:
        recipe = self._recipe(edit, self._uploads.whole)
        mask = recipe.mask(self._models.fm)
        if _is_mask(recipe.target) or not self._models.editor:
            return replies.encoded(masks.to_picture(mask, self._classes))
        photo = Image.fromarray(recipe.photo(self._models.editor, mask))
        return replies.encoded(photo, settings=images.settings_of(self._uploads[edit.target].content))

    def command(self, edit: PartsEdit) -> dict[str, Any]:
        recipe = self._recipe(edit)
        sources = recipe.target, *recipe.donors.values()
        names, made = [source.name for source in sources], {}
        words = ["swap", replies.as_path(recipe.target.name)]
        words += [f"{part}={replies.as_path(donor.name)}" for part, donor in recipe.donors.items()]
        shares, strengths = replies.settings(recipe.shares, 1), replies.settings(recipe.strengths)
        for flag, settings in ("--share", shares), ("--edit", strengths):
            words += [word for setting in settings for word in (flag, setting)]
        for option, paint in ("correct", recipe.correct), ("paint", recipe.paint):
            if paint is not None:
                words += [f"--{option}", name := replies.unused(f"{option}.png", names)]
                made[name] = replies.inline(paints.to_picture(paint, self._classes))
        if len(words) == 2:
            raise InputError("Nothing is edited yet. Take a part from a donor, move a slider or paint.")
        kinds = ["frankenmask"] + ["parser"] * (not all(map(_is_mask, sources)))
        words += self._models.flags(*kinds, *["painter", "renderer"] * (not _is_mask(recipe.target)))
        words += ["--face", str(face)] if (face := self._uploads[edit.target].face) else []
        for part in recipe.donors:
            if face := self._uploads[edit.parts[part].donor].face:
                words += ["--donor-face", f"{part}={face}"]
        return replies.command(words, replies.unused("edited.png", names), made)
