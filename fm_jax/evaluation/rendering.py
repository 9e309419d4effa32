"""What turns a table's masks into pictures: SEAN, the painter, the warp, or an outside generator's folder."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from face_core.data.held_out import HeldOut
from face_core.errors import InputError
from face_core.io import PathLike, bundle, images, tables
from face_core.photo.crops import Crop, Photo
from face_core.photo.face import SIDE, Face
from face_core.report import outside
from face_core.report.api import summary
from fm_jax.evaluation.requests import TRUE, Request, Sample
from fm_jax.photo.interface import Donor, Edit, Renders
from fm_jax.photo.painter.api import Painter
from fm_jax.photo.sean.api import Renderer
from fm_jax.photo.warp.api import WarpRenderer

WARP = "warp"
_REMEMBERED_STYLES = 256


class TableRenderer:
    """Draws at `side` pixels. What it refuses to draw is None."""

    name: str
    side: int
    summary: str

    def has(self, group: str, wanted: Sequence[str]) -> bool:
        """Whether it can draw a group, whose pictures have these names."""
        return True

    def label(self, row: str) -> str:
        return f"{self.name}: {row}"

    def draw(self, group: str, request: Request) -> np.ndarray | None:
        raise NotImplementedError


class _Sean(TableRenderer):
    def __init__(self, path: PathLike, test: HeldOut, dtype: str) -> None:
        self._renderer = renderer = Renderer.load(path, dtype, "official")
        if renderer.classes != test.data.classes:
            raise InputError(f"The classes of the renderer {path} are not those of {test.data.name}.")
        test.refuse_seen(renderer.description, f"the renderer {path}")
        self.name, self.side, self.summary = str(path), renderer.resolution, summary(renderer, "SEAN")
        self._styles = functools.lru_cache(_REMEMBERED_STYLES)(lambda face: renderer.styles((face.photo, face.mask)))

    def draw(self, group: str, request: Request) -> np.ndarray:
        """Only shapes are swapped: a part takes its donor's style only where the target has none."""
        styles = self._styles(request.target).copy()
        for label in request.parts:
            if not styles[label].any():
                styles[label] = self._styles(request.donor)[label]
        return self._renderer(request.mask, styles)


class _InPhoto(TableRenderer):
    def __init__(self, name: str, renderer: Renders, test: HeldOut) -> None:
        if not test.data.classes.is_face:
            raise InputError(f"The renderer {name} needs the 19 face classes, which {test.data.name} lacks.")
        self.name, self.side, self._renderer = name, test.data.size, renderer
        self.summary = "changes only what the mask changes, so a true mask gives the photo back"

    def draw(self, group: str, request: Request) -> np.ndarray | None:
        def face(sample: Sample) -> Face:
            mask = images.resize_labels(sample.mask, SIDE, SIDE)
            return Face(sample.name, Photo(sample.photo), Crop.middle(self.side, self.side), mask, lambda *_: mask)

        if request.donor is None and np.array_equal(request.mask, request.target.mask):
            return request.target.photo
        donors = dict.fromkeys(request.parts, Donor(face(request.donor))) if request.donor else {}
        edit = Edit(face(request.target), images.resize_labels(request.mask, SIDE, SIDE), donors, {})
        try:
            return self._renderer.render(edit)
        except InputError:  # The warp cannot add or remove a part.
            return None


def _renderings(folder: Path) -> dict[str, Path]:
    """With the table from `faces layout`, numbered pictures go by their masks' names."""
    found = images.in_folder(folder)
    if not (table := folder / "names.csv").exists():
        return found
    rows = tables.split_lines(table.read_text("utf-8-sig", "surrogateescape"))
    if not (header := next((row for row in rows if {"number", "mask"} <= set(row)), None)):
        raise InputError(f"{table} lacks the columns number and mask. Copy it as `faces layout` wrote it.")
    entries = (dict(zip(header, row, strict=False)) for row in rows)
    return {
        Path(row["mask"]).stem: found[row["number"]] for row in entries if "mask" in row and row.get("number") in found
    }


class _Folder(TableRenderer):
    """Holds a folder for each group, or else pictures of the test faces, which take the place of the true masks'."""

    def __init__(self, path: PathLike, test: HeldOut) -> None:
        self.name, self.side, self.summary = str(path), test.data.size, "pictures from an outside generator"
        if not (root := Path(path).expanduser()).is_dir():
            raise InputError(f"{path} is not a folder.")
        self._is_flat = bool(images.in_folder(root))
        self._folder = lambda group: root if self._is_flat else root / group
        self._pictures = functools.cache(lambda group: _renderings(self._folder(group)))

    def has(self, group: str, wanted: Sequence[str]) -> bool:
        if self._is_flat and group != TRUE:
            return False
        if not (folder := self._folder(group)).is_dir():
            raise InputError(f"There is no folder {folder}. Draw what --write-masks gives, or choose with --table.")
        outside.check_complete(folder, self._pictures(group), wanted)
        return True

    def label(self, row: str) -> str:
        return self.name if self._is_flat else super().label(row)

    def draw(self, group: str, request: Request) -> np.ndarray:
        return outside.read(self._pictures(group)[request.name])


def _open(path: PathLike, test: HeldOut, dtype: str) -> TableRenderer:
    if str(path) == WARP:
        return _InPhoto(WARP, WarpRenderer(), test)
    if str(path) != Painter.kind and bundle.load(path).description.get("kind") != Painter.kind:
        return _Sean(path, test, dtype)
    painter = Painter.load(None if str(path) == Painter.kind else path, dtype)
    test.refuse_seen(painter.description, f"the renderer {path}")
    return _InPhoto(str(path), painter, test)


def open_all(
    renderers: Sequence[PathLike], pictures: Sequence[PathLike], test: HeldOut, dtype: str
) -> list[TableRenderer]:
    opened = [_open(path, test, dtype) for path in renderers]
    opened += [_Folder(folder, test) for folder in pictures]
    if len({renderer.name for renderer in opened}) < len(opened):
        raise InputError("A renderer or a folder of pictures is named twice.")
    return opened


def choose(
    opened: Sequence[TableRenderer], titles: dict[str, tuple[str, list[str]]]
) -> dict[str, tuple[TableRenderer, str]]:
    """Takes each group's title and picture names, and gives each line of a table its renderer and its group."""
    return {
        renderer.label(title): (renderer, group)
        for renderer in opened
        for group, (title, wanted) in titles.items()
        if renderer.has(group, wanted)
    }
