"""Prepared data: a TFDS data set in ArrayRecord shards, with a manifest that says what each row holds."""

import hashlib
import io
import itertools
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from face_core import sketches
from face_core.data.dataset import FIELDS, Batch, Dataset
from face_core.errors import InputError
from face_core.io import files
from face_core.parts import Classes
from face_core.sketches import tracing

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_NAME = "frankenface"
_SPLIT = "faces"
_SHARD_RECORDS = 8192
_ENCODED = "image", "mask", "sketch"
_IDENTIFYING = "id", "mask", "image", "attributes", "pose"  # Faces stay the same, however they are sketched.


def check_platform() -> None:
    if sys.platform == "win32":
        raise InputError(
            "Preparing, training on and evaluating real data need array-record, which has no build for Windows. "
            "Run this under WSL (https://learn.microsoft.com/windows/wsl/install)."
        )


def encode_photo(photo: Image.Image) -> bytes:
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


def _deflated(plane: np.ndarray) -> bytes:
    """What TFDS's zlib encoding reads. Looking only for runs is six times as fast as its own way, and as small."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(plane.tobytes()) + compressor.flush()


def _features(size: int, attributes: int) -> Any:
    tensor = tfds.features.Tensor
    return tfds.features.FeaturesDict(
        {
            "id": tfds.features.Text(),
            "has": tensor(shape=(len(FIELDS),), dtype=np.bool_, doc=f"Which of {FIELDS} are real; the rest are zeros."),
            "mask": tensor(shape=(size, size), dtype=np.uint8, encoding="zlib"),
            "image": tfds.features.Image(shape=(size, size, 3), encoding_format="jpeg"),
            "attributes": tensor(shape=(attributes,), dtype=np.int8, encoding="bytes"),
            "pose": tensor(shape=(3,), dtype=np.float32),
            "sketch": tensor(shape=(sketches.SIDE,) * 2, dtype=np.uint8, encoding="zlib"),
        }
    )


def write(
    folder: Path, faces: Iterable[dict[str, Any]], manifest: dict[str, Any], splits: Mapping[str, Mapping[str, str]]
) -> dict[str, Any]:
    """Writes faces as they come, and returns the whole manifest. An image is JPEG bytes; any field may be missing.

    `splits` are those that the data brings along, each with the subset of every id.
    TFDS's own writer is not used, since it gathers up to 1 GB of records to shuffle them.
    """
    from array_record.python.array_record_module import ArrayRecordWriter  # Windows has none.

    size, attributes = manifest["size"], len(manifest["attributes"])
    features = _features(size, attributes)
    blank: dict[str, Any] = {
        "mask": np.zeros((size, size), np.uint8),
        "image": encode_photo(Image.new("RGB", (size, size))),
        "attributes": np.zeros(attributes, np.int8),
        "pose": np.zeros(3, np.float32),
        "sketch": np.zeros((sketches.SIDE,) * 2, np.uint8),
    }
    encoded = tfds.features.FeaturesDict(dict(features.items()) | dict.fromkeys(_ENCODED, tfds.features.Text()))
    digest = hashlib.sha256(ascii((manifest["classes"], manifest["attributes"])).encode())
    ids, has, parsed, lengths = [], [], [], []
    for shard, group in itertools.groupby(enumerate(faces), lambda item: item[0] // _SHARD_RECORDS):
        writer = ArrayRecordWriter(str(folder / str(shard)), "group_size:1,uncompressed")
        lengths.append(0)
        for _, face in group:
            ids.append(face["id"])
            parsed.append(int(face.pop("is_parsed", False)))
            has.append([field in face for field in FIELDS])
            record: dict[str, Any] = blank | face | {"has": has[-1], "id": face["id"].encode(errors="backslashreplace")}
            for field in _IDENTIFYING:
                digest.update(bytes(record[field]))
            record |= {field: _deflated(record[field]) for field in ("mask", "sketch")}
            writer.write(encoded.serialize_example(record))
            lengths[-1] += 1
        writer.close()
    if not ids:
        return manifest | {"ids": []}
    shards = [folder / f"{_NAME}-{_SPLIT}.array_record-{i:05}-of-{len(lengths):05}" for i in range(len(lengths))]
    for index, shard_path in enumerate(shards):
        (folder / str(index)).rename(shard_path)
    sizes = {shard_path.name: shard_path.stat().st_size for shard_path in shards}
    split = tfds.core.SplitInfo(name=_SPLIT, shard_lengths=lengths, num_bytes=sum(sizes.values()))
    tfds.folder_dataset.write_metadata(data_dir=folder, features=features, split_infos=[split], check_data=False)
    flags = {field: "".join(str(int(row[index])) for row in has) for index, field in enumerate(FIELDS)}
    manifest = {"format_version": FORMAT_VERSION, **manifest, "digest": digest.hexdigest()[:16], "shards": sizes}
    manifest |= {"parsed": "".join(map(str, parsed))} if any(parsed) else {}
    subsets = {name: [by_id.get(face, "") for face in ids] for name, by_id in splits.items()}
    files.write_json(folder / MANIFEST, manifest | {"has": flags, "ids": ids, "subsets": subsets})
    return read_manifest(folder)


def is_prepared(folder: Path) -> bool:
    return (folder / MANIFEST).exists() and (folder / "dataset_info.json").exists()


def read_manifest(folder: Path) -> dict[str, Any]:
    return files.read_versioned(folder / MANIFEST, "prepared data", FORMAT_VERSION)


def load(folder: Path) -> Dataset:
    """Where the data was prepared without sketches, they are traced as they are read."""
    manifest = read_manifest(folder)
    for name, size in manifest["shards"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise InputError(f"{folder / name} is missing or cut short. Copy the data, or prepare it, again.")
    builder = tfds.builder_from_directory(folder)
    source = builder.as_data_source(_SPLIT, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)
    has = {field: np.array(list(flags)) == "1" for field, flags in manifest["has"].items()}
    # TFDS's own picture decoder warns without OpenCV, and gives other pixels with it.
    features = dict(builder.info.features.items()) | {"image": tfds.features.Text()}
    decoders = {field: tfds.features.FeaturesDict({field: features[field]}) for field in has}
    if is_unsketched := not manifest.get("sketches"):
        has["sketch"] = has["image"]

    def decode(record: bytes, field: str) -> np.ndarray:
        if field == "sketch" and is_unsketched:
            return tracing.trace(Image.fromarray(decode(record, "image")))
        value = decoders[field].deserialize_example_np(record)[field]
        return np.asarray(Image.open(io.BytesIO(value))) if field == "image" else value

    def read(rows: Sequence[int], fields: Sequence[str]) -> Batch:
        records = [source[row] for row in rows]
        return {field: np.stack([decode(record, field) for record in records]) for field in fields}

    return Dataset(
        name=manifest["name"],
        digest=manifest["digest"],
        is_celeba=manifest["is_celeba"],
        size=manifest["size"],
        classes=Classes(tuple(manifest["classes"])),
        attributes=tuple(manifest["attributes"]),
        ids=manifest["ids"],
        has=has,
        read=read,
        sketches=manifest.get("sketches") or "trace",
        subsets={name: np.array(rows) for name, rows in manifest.get("subsets", {}).items()},
        is_parsed=np.array(list(manifest["parsed"])) == "1" if "parsed" in manifest else np.False_,
    )
