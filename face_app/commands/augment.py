"""What `faces augment` does."""

import csv
import itertools
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

import fm_jax
from face_app.recipes import Recipe
from face_core import InputError, errors
from face_core.data.dataset import Dataset
from face_core.data.sources import open_dataset
from face_core.io import files, images, masks
from face_core.photo.face import Face
from face_core.runtime import parallel

_FIELDS = "image", "mask"
_SWAPPED_SHARE = 0.5
_CANDIDATES = 12  # For each donor. Hair fits badly across poses.


def _best_donor(data: Dataset, target: int, candidates: np.ndarray, part: str) -> int:
    """Of those that show the part, the one whose head is turned most like the target's, as their noses tell."""
    labels = data.read([target, *candidates.tolist()], ["mask"])["mask"]
    heights = masks.plane(labels, data.classes.select("nose")).sum(1)
    ours, *theirs = heights @ np.arange(data.size) / heights.sum(1).clip(1)
    lacks_part = ~masks.plane(labels[1:], data.classes.select(part)).any((1, 2))
    return int(candidates[np.lexsort([np.abs(theirs - ours), lacks_part])[0]])


def _choose(
    rng: np.random.Generator, data: Dataset, rows: np.ndarray, parts: Sequence[str]
) -> tuple[int, dict[str, int]]:
    """A target, and a donor for each of some parts, at least one."""
    target, is_swapped = rng.integers(len(rows)), rng.random(len(parts)) < _SWAPPED_SHARE
    is_swapped[rng.integers(len(parts))] = True
    others, row = rows[(target + rng.integers(1, len(rows), (len(parts), _CANDIDATES))) % len(rows)], int(rows[target])
    swapped = itertools.compress(zip(parts, others, strict=True), is_swapped)
    return row, {part: _best_donor(data, row, candidates, part) for part, candidates in swapped}


def _face(data: Dataset, row: int, parser: "fm_jax.Parser") -> Face:
    stored = data.read([row], _FIELDS)
    return parser.as_face(stored["image"][0], data.ids[row]).with_mask(stored["mask"][0])


def augment(arguments: Namespace) -> None:
    if arguments.count < 1 or arguments.seed < 0:
        raise InputError("--count must be 1 or more, and --seed 0 or more.")
    if not files.is_vacant(arguments.output):
        raise InputError(f"{arguments.output} is not empty. Name a new folder.")
    model, parser = (
        fm_jax.FrankenMask.load(None, arguments.dtype, "official"),
        fm_jax.Parser.load(None, arguments.dtype),
    )
    model.classes.select_distinct(parts := [part.lower() for words in arguments.parts for part in words.split(",")])
    data, editor = open_dataset(arguments.data), fm_jax.PhotoEditor(model, parser)
    rows, _ = data.rows(_FIELDS, split := data.choose_split(arguments.split, "frankenmask"), arguments.split_seed)
    if data.classes != model.classes or len(rows) < 2:
        raise InputError(f"{data.name} needs two or more training faces, with photos and the 19 face classes.")

    def make(folder: Path, number: int) -> dict[str, str]:
        """A pair depends on its number and the seed alone, so a larger count only adds pairs."""
        target, donors = _choose(np.random.default_rng([arguments.seed, number]), data, rows, parts)
        given = {part: _face(data, row, parser) for part, row in donors.items()}
        with errors.collected_notices():  # Such as that a donor lacks a part.
            recipe, name = Recipe(_face(data, target, parser), given, {}, {}), f"swap-{arguments.seed}-{number:06}"
            photo, mask = recipe.photo_and_mask(editor, recipe.mask(model))
        images.save(photo, folder / f"images/{name}.png")
        masks.save_mask(mask, model.classes, folder / f"labels/{name}.png")
        return {"name": name, "target": data.ids[target]} | {part: data.ids[row] for part, row in donors.items()}

    with (
        files.staged_folder(arguments.output) as folder,
        (folder / "sources.csv").open("w", encoding="utf-8", newline="") as file,
    ):
        (table := csv.DictWriter(file, ["name", "target", *parts])).writeheader()
        made = parallel.stream(lambda number: make(folder, number), range(arguments.count))
        table.writerows(tqdm(made, total=arguments.count, unit=" pairs", leave=False, disable=None))
    print(f"Wrote {arguments.count:,} pairs to {arguments.output}, from {len(rows):,} training faces ({split})")
