"""The commands that go from photos to masks, and from masks to photos."""

import functools
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fm_jax
from face_app import models
from face_app.commands import editing, jobs, numbering
from face_core import InputError
from face_core.errors import notify
from face_core.io import encoding, images, masks


def _parser(arguments: Namespace) -> "fm_jax.Parser":
    return fm_jax.Parser.load(
        arguments.model, arguments.dtype, fm_jax.Detector.load(arguments.detector, arguments.dtype)
    )


def _number_faces(arguments: Namespace) -> None:
    if arguments.aligned or arguments.face:
        raise InputError("--all shows every face. Leave out --aligned and --face.")
    planned = jobs.plan([arguments.photo], arguments, editing.PHOTO_SUFFIXES, keep_suffix=True)
    parser = _parser(arguments)

    def one(paths: Sequence[Path]) -> list[tuple[np.ndarray, encoding.Settings]]:
        faces = parser.faces(paths[0]) or [parser.find(paths[0])]  # Which raises the error for no face.
        return [(numbering.numbered(faces), images.settings_of(paths[0]))]

    jobs.run(planned, one, lambda result, path: images.save(result[0], path, result[1]), 1)


def _save_mattes(arguments: Namespace) -> None:
    if arguments.aligned or arguments.all:
        raise InputError("--matte lies over the whole photo, for one face. Leave out --aligned and --all.")
    planned, parser = jobs.plan([arguments.photo], arguments, (".png",)), _parser(arguments)
    if not parser.classes.is_face:
        raise InputError("--matte needs a parser of the 19 face classes.")
    jobs.run(planned, lambda paths: [parser.find(paths[0], arguments.face).matte()], images.save, 1)


def parse(arguments: Namespace) -> None:
    if arguments.matte:
        return _save_mattes(arguments)
    if arguments.all:
        return _number_faces(arguments)
    planned = jobs.plan([arguments.photo], arguments, (".png",), editing.EXACT)
    parser = _parser(arguments)

    def one(paths: Sequence[Path]) -> list[np.ndarray]:
        face = parser.find(paths[0], arguments.face)
        if not (arguments.aligned or face.is_whole_photo):
            notify("The mask lies over the whole photo. For one to edit or to train on, add --aligned.")
        return [parser(face, aligned=arguments.aligned)]

    jobs.run(planned, one, lambda mask, path: masks.save_mask(mask, parser.classes, path), 1)


def align(arguments: Namespace) -> None:
    images.check_size(side := arguments.size, side, "--size")
    planned = jobs.plan([arguments.photo], arguments, editing.PHOTO_SUFFIXES, keep_suffix=True)
    parser = _parser(arguments)

    def one(paths: Sequence[Path]) -> list[tuple[np.ndarray, encoding.Settings]]:
        face = parser.find(paths[0], arguments.face)
        colours, alpha = face.aligned(side), face.aligned_alpha(side)
        return [(colours if alpha is None else np.dstack([colours, alpha]), images.settings_of(paths[0]))]

    jobs.run(planned, one, lambda result, path: images.save(result[0], path, result[1]), 1)


def render(arguments: Namespace) -> None:
    has_mask = arguments.words and ("=" not in arguments.words[0] or Path(arguments.words[0]).exists())
    (_render_into_photo if has_mask else _render_mask)(arguments)


def _render_into_photo(arguments: Namespace) -> None:
    if arguments.style or arguments.style_mask:
        raise InputError("--style is for a mask alone. With a photo, name each part's: hair=friend.jpg")
    mask, (parts, donors) = Path(arguments.words[0]).expanduser(), editing.parts_and_paths(arguments.words[1:])
    planned = jobs.plan([arguments.source, mask, *donors], arguments, editing.PHOTO_SUFFIXES, keep_suffix=True)
    model = fm_jax.FrankenMask.load(None, arguments.dtype, arguments.label_order)
    model.classes.select_distinct(parts)
    renderer = models.load_renderer(arguments.model, arguments.dtype) if arguments.model else None
    editor = fm_jax.PhotoEditor(model, fm_jax.Parser.load(arguments.parser, arguments.dtype), renderer)

    def one(*columns: Sequence[Path]) -> list[tuple[np.ndarray, encoding.Settings]]:
        photo, mask, *donors = (column[0] for column in columns)
        target, labels = editor.read(photo, arguments.face), model.read(mask, str(mask))
        return [(editor.render(target, labels, dict(zip(parts, donors, strict=True))), images.settings_of(photo))]

    jobs.run(planned, one, lambda result, path: images.save(result[0], path, result[1]), 1)


def _render_mask(arguments: Namespace) -> None:
    if arguments.style_mask and not arguments.style:
        raise InputError("--style-mask is the mask of a photo. Name that too, with --style.")
    parts, photos = editing.parts_and_paths(arguments.words)
    whole = [path for path in (arguments.style, arguments.style_mask) if path]
    planned = jobs.plan([arguments.source, *photos, *whole], arguments, editing.PHOTO_SUFFIXES)
    renderer = fm_jax.Renderer.load(arguments.model, arguments.dtype, arguments.label_order)
    renderer.classes.select_distinct(parts)
    parser = arguments.parser and fm_jax.Parser.load(arguments.parser, arguments.dtype)
    if parser and parser.classes != renderer.classes:
        raise InputError(f"{arguments.parser} has other classes than {arguments.model}.")

    @functools.lru_cache(len(parts) + 1 + jobs.PARALLEL_BATCHES)
    def styles(photo: Path, mask: Path | None = None) -> np.ndarray:
        return renderer.styles((photo, mask) if mask else parser.find(photo) if parser else photo)

    def one(*columns: Sequence[Path]) -> Any:
        mask, *paths = (column[0] for column in columns)
        chosen = dict(zip(parts, map(styles, paths[: len(parts)]), strict=True))
        return [renderer(mask, styles(*paths[len(parts) :]) if whole else None, arguments.seed, **chosen)]

    jobs.run(planned, one, images.save, 1)
