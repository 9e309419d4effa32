"""Turns raw files into prepared data, and reports what it found."""

import collections
import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import grain
import numpy as np
from PIL import Image
from tqdm import tqdm

from face_core import buckets, files, images, label_orders, masks
from face_core.data import records, sketching, tables
from face_core.data.raw import RawData, RawFace
from face_core.errors import InputError, check_choice
from face_core.files import PathLike
from face_core.parts import FACE, MAX_CLASSES, Classes
from face_core.sketches import SIDE

REPORT = "report.txt"
_SAMPLED_MASKS = 64
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Options:
    """`size` is the side at which pictures are stored. `classes` are names, background first.

    `sketches` is a folder, a zip, "trace" or "none". `hed` is a weights file to detect edges with instead.
    """

    size: int = 256
    classes: Sequence[str] | None = None
    label_order: str = "auto"
    sketches: str | None = None
    hed: str | None = None

    def __post_init__(self) -> None:
        check_choice("The label order", self.label_order, masks.LABEL_ORDERS)
        if not 16 <= self.size <= 2048:
            raise InputError(f"The size must be from 16 to 2048, not {self.size}.")


def fingerprint(raw: RawData, options: Options) -> str:
    """Identifies all but the sketches, which have a `source` of their own."""
    settings = options.size, options.classes, options.label_order
    identity = records.FORMAT_VERSION, raw.files.fingerprint(raw.used_files), settings
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def prepare(raw: PathLike | RawData, folder: PathLike, options: Options | None = None) -> str:
    """Prepares a zip or folder into `folder`, and returns the report. Doing the same again changes nothing."""
    raw = raw if isinstance(raw, RawData) else RawData(files.local(raw))
    folder, options = buckets.locate(folder), options or Options()
    source = fingerprint(raw, options)
    sketcher = sketching.choose(raw, options.sketches, options.hed)
    sketches = sketcher.source if sketcher else None
    if records.is_prepared(folder):
        before = records.read_manifest(folder)
        # Data that stores no sketches is traced as it is read.
        if before["source"] == source and (before.get("sketches") or sketching.TRACE) == (sketches or sketching.TRACE):
            return (folder / REPORT).read_text(encoding="utf-8")
    if not files.is_vacant(folder):
        raise InputError(f"{folder} is not empty. Name a new folder, or delete that one first.")
    converter = _Converter(raw, options, sketcher)
    problems, orders = [*raw.unused, *(sketcher.unused if sketcher else ())], collections.Counter[str]()

    def faces() -> Iterator[dict[str, Any]]:
        for face, order, failures in _in_parallel(converter.convert, raw.faces, "Preparing"):
            problems.extend(failures)
            orders[order] += 1
            if "mask" in face or "image" in face:
                yield face

    manifest = {
        "name": raw.name,
        "source": source,
        "is_celeba": raw.is_celeba,
        "size": options.size,
        "classes": converter.classes.names,
        "attributes": converter.attributes.columns,
        "sketches": sketches,
    }
    with files.staged_folder(folder) as partial:
        if not records.write(partial, faces(), manifest)["ids"]:
            raise InputError("\n  ".join(["No picture could be read:", *problems[:10]]))
        report = _report(partial, orders, problems)
        (partial / REPORT).write_text(report, encoding="utf-8")
    return report


def _in_parallel(function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
    """Maps in order, with a bounded number of results waiting. Threads serve, as decoders release the GIL."""
    threads = min(os.cpu_count() or 1, 32)
    results = grain.MapDataset.range(len(items)).map(lambda index: function(items[index]))
    with contextlib.closing(iter(results.to_iter_dataset(grain.ReadOptions(threads, 4 * threads)))) as iterator:
        yield from tqdm(iterator, title, len(items), leave=False, unit=" faces", disable=None)


class _Converter:
    def __init__(self, raw: RawData, options: Options, sketcher: sketching.Sketcher | None) -> None:
        self.raw, self.size, self.sketcher = raw, options.size, sketcher
        self.attributes = self._table(tables.read_attributes, raw.attribute_table)
        self.poses = self._table(tables.read_poses, raw.pose_table)
        self.labels = [face.label for face in raw.faces if face.label]
        usual_order = self._usual_order()
        self.classes = self._classes(options, looks_like_faces=usual_order is not None)
        self.order = options.label_order
        # Too few parts may leave one mask's order open, and its neighbours then settle it.
        self.usual_order = usual_order if self.classes.is_face and self.order == "auto" else None

    def _table(self, read: Callable[..., tables.Table], name: str | None) -> tables.Table:
        return read(self.raw.files.read(name), name, self.raw.face_id) if name else tables.Table((), {})

    def _stored_ids(self, name: str, classes: Classes) -> np.ndarray | None:
        with contextlib.suppress(InputError):  # The conversion proper reports it.
            return masks.read_mask(self.raw.files.read(name), classes, name, "official").labels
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
        if self.raw.class_list:
            return Classes.named(
                tables.decode(self.raw.files.read(self.raw.class_list), self.raw.class_list).splitlines()
            )
        if looks_like_faces or not self.labels or options.label_order != "auto":
            return FACE

        def count(name: str) -> int:
            for classes in Classes.numbered(MAX_CLASSES), Classes.numbered(2):
                if (labels := self._stored_ids(name, classes)) is not None:
                    return int(labels.max()) + 1
            return 2

        return Classes.numbered(max(_in_parallel(count, self.labels, "Counting classes")))

    def convert(self, face: RawFace) -> tuple[dict[str, Any], str, list[str]]:
        """Returns a face's fields, its mask's stored order, and why any of its files could not be used."""
        fields: dict[str, Any] = {"id": face.id}
        order, problems = "official", []
        try:
            if face.parts:
                fields["mask"] = self._merge(face.parts)
            elif face.label:
                labels, order = masks.read_mask(
                    self.raw.files.read(face.label), self.classes, face.label, self.order, self.usual_order
                )
                fields["mask"] = images.resize_labels(labels, self.size, self.size)
        except InputError as error:
            problems.append(str(error))
        try:
            if face.image:
                photo = self._photo(face.image)
                fields["image"] = records.encode_photo(photo.resize((self.size, self.size), Image.Resampling.LANCZOS))
                if self.sketcher:
                    fields["sketch"] = self.sketcher.sketch(face.id, self._sketched(face.image, photo))
        except InputError as error:
            problems.append(str(error))
        for field, table in ("attributes", self.attributes), ("pose", self.poses):
            if face.id in table.rows:
                fields[field] = table.rows[face.id]
        return fields, order, problems

    def _merge(self, parts: Sequence[tuple[int, str]]) -> np.ndarray:
        labels = np.zeros((self.size, self.size), np.uint8)
        for label, name in sorted(parts):  # Later classes paint over earlier ones.
            plane = np.asarray(images.open_picture(self.raw.files.read(name), name).convert("L"))
            labels[images.resize_labels(plane, self.size, self.size) > 127] = label
        return labels

    def _photo(self, name: str, side: int | None = None) -> Image.Image:
        return images.to_rgb(images.open_picture(self.raw.files.read(name), name, at_least=side or 2 * self.size))

    def _sketched(self, name: str, photo: Image.Image) -> Image.Image:
        """A JPEG that was decoded for a small `size` may have fewer pixels than a sketch."""
        return photo if 2 * self.size >= SIDE else self._photo(name, SIDE)


def _report(folder: Path, orders: collections.Counter[str], problems: list[str]) -> str:
    data = records.load(folder)
    has = data.has
    lines = [
        f"{data.name}: {len(data.ids):,} faces at {data.size} px",
        f"  with a mask: {has['mask'].sum():,}",
        f"  with a photo: {has['image'].sum():,}",
        f"  photos without a mask: {(has['image'] & ~has['mask']).sum():,}",
        f"  masks without a photo: {(has['mask'] & ~has['image']).sum():,}",
        f"  with a sketch ({data.sketches.partition('-')[0]}): {has['sketch'].sum():,}",
        f"  with attributes ({len(data.attributes)}): {has['attributes'].sum():,}",
        f"  with a pose: {has['pose'].sum():,}",
        f"  classes ({len(data.classes)}): {', '.join(data.classes.names)}",
    ]
    if data.classes.is_numbered:
        lines.append("  The masks are not in a known face order. Name their classes with --classes or classes.txt.")
    lines += [f"  masks converted from {order} order: {n:,}" for order, n in orders.items() if order != "official"]
    for split in ("frankenmask", "s2fgan") if data.is_celeba else ("seeded",):
        test = data.is_test(split)
        train, held_out = (f"{rows.sum():,} ({(has['mask'] & rows).sum():,} with a mask)" for rows in (~test, test))
        lines.append(f"  split {split}: train {train}, test {held_out}")
    lines += [f"Files left out: {len(problems):,}", *(f"  {problem}" for problem in problems)]
    return "\n".join(lines).encode(errors="backslashreplace").decode() + "\n"
