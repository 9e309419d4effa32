"""Turns raw files into prepared data, and reports what it found."""

import collections
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from face_core.data import records, sketching
from face_core.data.converting import Converter, Options, in_parallel
from face_core.data.raw import RawData
from face_core.errors import InputError
from face_core.io import PathLike, buckets, files

REPORT = "report.txt"


def fingerprint(raw: RawData, options: Options) -> str:
    """Identifies all but the sketches, which have a `source` of their own."""
    settings = (
        options.size,
        options.classes,
        options.label_order,
        *([options.parser.digest()] if options.parser else []),
    )
    identity = records.FORMAT_VERSION, raw.files.fingerprint(raw.used_files), settings
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def prepare(raw: PathLike | RawData, folder: PathLike, options: Options | None = None) -> str:
    """Prepares a zip or folder into `folder`, and returns the report. Doing the same again changes nothing."""
    records.check_platform()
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
    converter = Converter(raw, options, sketcher)
    problems, notes = [*raw.unused, *(sketcher.unused if sketcher else ())], collections.Counter[str]()

    def faces() -> Iterator[dict[str, Any]]:
        for face, changes, failures in in_parallel(converter.convert, raw.faces, "Preparing"):
            problems.extend(failures)
            notes.update(changes)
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
        if not records.write(partial, faces(), manifest, converter.splits)["ids"]:
            raise InputError("\n  ".join(["No picture could be read:", *problems[:10]]))
        report = _report(partial, notes, problems)
        (partial / REPORT).write_text(report, encoding="utf-8")
    return report


def _report(folder: Path, notes: collections.Counter[str], problems: list[str]) -> str:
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
    lines += [f"  {note}: {count:,}" for note, count in notes.items()]
    for split in *(("frankenmask", "s2fgan") if data.is_celeba else ("seeded",)), *data.subsets:
        train, held_out = (f"{len(rows):,} ({has['mask'][rows].sum():,} with a mask)" for rows in data.rows([], split))
        lines.append(f"  split {split}: train {train}, test {held_out}")
    lines += [f"Files left out: {len(problems):,}", *(f"  {problem}" for problem in problems)]
    return "\n".join(lines).encode(errors="backslashreplace").decode() + "\n"
