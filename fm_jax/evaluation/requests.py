"""The masks that a table asks to have drawn, in groups, and the folders that hold them for an outside generator."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from face_core.data.dataset import Batch
from face_core.data.held_out import HeldOut
from face_core.io import PathLike, files, images, masks
from face_core.parts import Classes
from face_core.report import outside

# Masks come in groups: the true ones, and for each model its reconstructions and its swaps.
TRUE, SWAPS = "true", "-swaps"


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """A test face. Its name can be a file's."""

    name: str
    photo: np.ndarray
    mask: np.ndarray


class Request(NamedTuple):
    """A mask to draw in the target's style. `parts` are the class ids that came from the donor."""

    name: str
    mask: np.ndarray
    target: Sample
    donor: Sample | None = None
    parts: Sequence[int] = ()


def groups(models: Collection[str]) -> dict[str, str]:
    """Each model's group, which can name a folder. Models whose paths end alike are numbered."""
    short = [outside.file_name(Path(name).name) for name in models]
    taken = {TRUE, "", "..", *(name + SWAPS for name in short)}
    are_distinct = len(set(short) - taken) == len(short)
    return dict(zip(models, short if are_distinct else (f"{n}-{name}" for n, name in enumerate(short, 1)), strict=True))


def samples(test: HeldOut, batch: Batch) -> list[Sample]:
    return list(map(Sample, outside.names(test, batch["row"]), batch["image"], batch["mask"]))


def write(folder: PathLike, batches: Iterable[dict[str, list[Request]]], classes: Classes) -> int:
    """Writes each group's masks, and the photos whose styles they take, for an outside generator."""
    with files.staged_folder(folder) as root:
        for group, requests in (item for batch in batches for item in batch.items()):
            for request in requests:
                masks.save_mask(request.mask, classes, root / group / "masks" / f"{request.name}.png")
                masks.save_mask(request.target.mask, classes, root / group / "photo_masks" / f"{request.name}.png")
                images.save(request.target.photo, root / group / "photos" / f"{request.name}.jpg")
        return sum(1 for _ in root.glob("*/masks/*"))
