"""Turns one raw face's files into the fields of a record."""

import collections
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from face_core.data import ignore_label, labelling, pairing, records, sketching
from face_core.data.raw import CELEBA_FACES, RawData, RawFace
from face_core.errors import InputError, check_choice, listed
from face_core.io import images, label_orders, masks, tables
from face_core.parts import FACE, MAX_CLASSES, Classes
from face_core.runtime import parallel
from face_core.sketches import SIDE

_SAMPLED_MASKS, _SAMPLED_PAIRS, _MOST_THREADS = 64, 32, 32
_CELEBA_VAL, _CELEBA_TEST = 162_771, 182_638  # The first indices, as in the data set's own g_partition.py.


@dataclasses.dataclass(frozen=True)
class Options:
    """`size` is the side at which pictures are stored. `classes` are names, background first.

    `sketches` is a folder, a zip, "trace" or "none". `hed` is a weights file to detect edges with instead.
    `parser` is a `Parser`, for the photos that have no mask.
    """

    size: int = 256
    classes: Sequence[str] | None = None
    label_order: str = "auto"
    sketches: str | None = None
    hed: str | None = None
    parser: Any = None

    def __post_init__(self) -> None:
        check_choice("The label order", self.label_order, masks.LABEL_ORDERS)
        if not 16 <= self.size <= 2048:
            raise InputError(f"The size must be from 16 to 2048, not {self.size}.")


class Converted(NamedTuple):
    fields: dict[str, Any]
    notes: list[str]  # How its mask was changed. The report counts the faces with each note.
    problems: list[str]  # Why any of its files could not be used.


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], title: str
) -> Iterator[Result]:
    results = parallel.stream(function, items, min(parallel.CORES, _MOST_THREADS))
    with contextlib.ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        stack.enter_context(contextlib.closing(results))
        cv2.setNumThreads(1)  # Every core has a face of its own already.
        yield from tqdm(results, title, len(items), leave=False, unit=" faces", disable=None)


class Converter:
    def __init__(self, raw: RawData, options: Options, sketcher: sketching.Sketcher | None) -> None:
        self.raw, self.size, self.sketcher = raw, options.size, sketcher
        self.attributes = self._table(tables.read_attributes, raw.attribute_table)
        self.poses = self._table(tables.read_poses, raw.pose_table)
        self.splits = self._splits()
        self.labels = [face.label for face in raw.faces if face.label]
        usual_order = self._usual_order()
        self.classes = self._classes(options, looks_like_faces=usual_order is not None)
        self.order = options.label_order
        # Too few parts may leave one mask's order open, and its neighbours then settle it.
        self.usual_order = usual_order if self.classes.is_face and self.order == "auto" else None
        self._check_pairs()
        are_framed = raw.is_celeba or bool(sketcher and sketcher.is_supplied)
        self.labeller = options.parser and labelling.Labeller(options.parser, self.classes, are_framed)

    def _table(self, read: Callable[..., tables.Table], name: str | None) -> tables.Table:
        """The rows that describe one of the faces, by that face's id."""
        if not name:
            return tables.Table((), {})
        table, ids = read(self.raw.files.read(name), name, self.raw.face_id), {face.id for face in self.raw.faces}
        if self.raw.is_celeba and any(key.isdecimal() and int(key) > CELEBA_FACES for key in table.rows):
            raise InputError(f"{name} has ids past {CELEBA_FACES:,}, so it numbers other faces than CelebAMask-HQ's.")
        pairing.check_numbering(table.rows, ids, f"The rows of {name}")
        spellings = pairing.match(table.rows, ids)
        if not (rows := {spellings[key]: row for key, row in table.rows.items() if spellings[key] in ids}):
            example = f"{next(iter(table.rows))}, and a face {self.raw.faces[0].id}"
            raise InputError(f"No row of {name} names one of the faces: a row is named {example}.")
        return table._replace(rows=rows)

    def _splits(self) -> dict[str, dict[str, str]]:
        """For each split that the data brings along, whether a face is in train, val or test."""
        indices = self._table(tables.read_celeba_indices, self.raw.celeba_mapping).rows
        official = {
            face: "train" if index < _CELEBA_VAL else "val" if index < _CELEBA_TEST else "test"
            for face, (index,) in indices.items()
        }
        folders = {face.id: face.subset for face in self.raw.faces if face.subset}
        return {name: subsets for name, subsets in (("official", official), ("folders", folders)) if subsets}

    def _check_pairs(self) -> None:
        def misfits(face: RawFace) -> bool | None:
            with contextlib.suppress(InputError):  # The conversion proper reports it.
                return pairing.misfits(self._photo(str(face.image), pairing.SIDE), self._mask(face, pairing.SIDE)[0])
            return None

        pairs = [face for face in self.raw.faces if face.image and (face.label or face.parts)]
        verdicts = {face.image: misfits(face) for face in pairs[:: max(1, len(pairs) // _SAMPLED_PAIRS)]}
        if len(wrong := [name for name, verdict in verdicts.items() if verdict]) > [*verdicts.values()].count(False):
            raise InputError(
                f"The photos do not line up with their masks: {listed(wrong, 3)}, of {len(verdicts)} checked. "
                "They are cropped otherwise, or show other faces. If the masks are aligned, crop the photos with "
                "`faces align`. To train on the masks alone, move the photos away."
            )

    def _read_mask(self, name: str, classes: Classes, order: str, usual: str | None) -> tuple[np.ndarray, list[str]]:
        content = self.raw.files.read(name)
        filled = ignore_label.filled(images.open_picture(content, name))
        labels, order = masks.read_mask(filled or content, classes, name, order, usual)
        notes = [f"masks whose ignore label ({ignore_label.IGNORE}) was filled in"] if filled else []
        return labels, notes if order == "official" else [*notes, f"masks converted from {order} order"]

    def _stored_ids(self, name: str, classes: Classes) -> np.ndarray | None:
        with contextlib.suppress(InputError):  # The conversion proper reports it.
            return self._read_mask(name, classes, "official", None)[0]
        return None

    def _usual_order(self) -> str | None:
        """The order under which most of a sample of the masks are faces, if there is one."""
        sample = self.labels[:: max(1, len(self.labels) // _SAMPLED_MASKS)]
        votes = collections.Counter[str]()
        readable = faces = 0
        for name in sample:
            if (labels := self._stored_ids(name, Classes.numbered(MAX_CLASSES))) is not None:
                likely = label_orders.likely_orders(labels) if labels.max() < len(FACE) else ()
                readable, faces = readable + 1, faces + bool(likely)
                votes.update(likely)
            elif (labels := self._stored_ids(name, FACE)) is not None:
                readable, faces = readable + 1, faces + 1
                votes.update(label_orders.likely_orders(labels) or ["official"])
        return votes.most_common(1)[0][0] if faces > readable / 2 else None

    def _classes(self, options: Options, looks_like_faces: bool) -> Classes:
        if any(face.parts for face in self.raw.faces):
            if options.classes and Classes.named(options.classes) != FACE:
                raise InputError("CelebAMask-HQ's part files have their own 19 classes: leave --classes out.")
            return FACE
        if options.classes:
            return Classes.named(options.classes)
        if listing := self.raw.class_list:
            return Classes.named(tables.read_classes(self.raw.files.read(listing), listing))
        if looks_like_faces or not self.labels or options.label_order != "auto":
            return FACE

        def count(name: str) -> int:
            for classes in Classes.numbered(MAX_CLASSES), Classes.numbered(2):
                if (labels := self._stored_ids(name, classes)) is not None:
                    return int(labels.max()) + 1
            return 2

        return Classes.numbered(max(in_parallel(count, self.labels, "Counting classes")))

    def convert(self, face: RawFace) -> Converted:
        fields, notes, problems = result = Converted({"id": face.id}, [], [])
        labels = None
        try:
            if face.parts or face.label:
                labels, notes[:] = self._mask(face, self.size)
                fields["mask"] = images.resize_labels(labels, self.size, self.size)
        except InputError as error:
            problems.append(str(error))
        try:
            if face.image and self.labeller and not (face.parts or face.label):
                side = max(self.size, SIDE)
                whole = self._photo(face.image, side if self.labeller.are_framed else images.MAX_PIXELS)
                photo, labels = self.labeller.label(whole, face.image, side)
                fields |= {"mask": images.resize_labels(labels, self.size, self.size), "is_parsed": True}
                notes.append(labelling.NOTE)
                self._add_photo(fields, photo, photo)
            elif face.image:
                photo = self._photo(face.image)
                if (
                    labels is not None
                    and not (face.parts or self.raw.is_celeba)  # The benchmark keeps all its faces, however dark.
                    and pairing.misfits(self._at_least(pairing.SIDE, face.image, photo), labels)
                ):
                    raise InputError(f"{face.image} does not line up with its mask, {face.label}.")
                self._add_photo(fields, photo, self._at_least(SIDE, face.image, photo))
        except InputError as error:
            problems.append(str(error))
        for field, table in ("attributes", self.attributes), ("pose", self.poses):
            if face.id in table.rows:
                fields[field] = table.rows[face.id]
        return result

    def _add_photo(self, fields: dict[str, Any], photo: Image.Image, to_sketch: Image.Image) -> None:
        fields["image"] = records.encode_photo(photo.resize((self.size, self.size), Image.Resampling.LANCZOS))
        if self.sketcher:
            fields["sketch"] = self.sketcher.sketch(fields["id"], to_sketch)

    def _mask(self, face: RawFace, side: int) -> tuple[np.ndarray, list[str]]:
        """Part files are merged at `side`. One file keeps its own size."""
        if not face.parts:
            return self._read_mask(str(face.label), self.classes, self.order, self.usual_order)
        labels = np.zeros((side, side), np.uint8)
        for label, name in sorted(face.parts):  # Later classes paint over earlier ones.
            plane = np.asarray(images.open_picture(self.raw.files.read(name), name).convert("L"))
            labels[images.resize_labels(plane, side, side) > 127] = label
        return labels, []

    def _photo(self, name: str, side: int | None = None) -> Image.Image:
        return images.to_rgb(images.open_picture(self.raw.files.read(name), name, at_least=side or 2 * self.size))

    def _at_least(self, side: int, name: str, photo: Image.Image) -> Image.Image:
        """A JPEG that was decoded for a small `size` may have too few pixels."""
        return photo if 2 * self.size >= side else self._photo(name, side)
