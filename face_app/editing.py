"""Runs one of FrankenMask's edits over files: on masks in batches, or on photos one at a time."""

import contextlib
import functools
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fm_jax
from face_app import jobs, models
from face_core import InputError, PictureError
from face_core.io import encoding, images, masks
from face_core.parts import Classes

MASKS_PER_BATCH = 32
PHOTO_SUFFIXES = tuple(suffix for suffix in encoding.SUFFIXES if suffix != ".gif")
EXACT = ", which keeps class ids exact"
_PEEKED_SIDE = 256


class Request(NamedTuple):
    """`edit` takes a model or a photo editor, which have the same methods, and then a list for each input."""

    inputs: list[Path]
    parts: Sequence[str]
    edit: Callable[..., Any]
    has_target: bool = True
    suffixes: Sequence[str] = (".png",)
    batch_size: int = MASKS_PER_BATCH
    also_read: Sequence[Path] = ()


def parts_and_paths(words: Sequence[str]) -> tuple[list[str], list[Path]]:
    """Reads words such as `eyes,nose=friend.jpg`."""
    parts, paths = [], []
    for word in words:
        names, _, path = word.partition("=")
        if not names or not path:
            raise InputError(f"{word!r} should be PART=DONOR, as in hair=donor.png.")
        parts += names.split(",")
        paths += [Path(path).expanduser()] * len(names.split(","))
    return parts, paths


def _donor_faces(arguments: Namespace, request: Request) -> list[int | None]:
    """Reads words such as `2`, for every donor, and `hair=3`."""
    count, numbers = len(request.inputs) - request.has_target, dict[str, int]()
    parts = [part.lower() for part in request.parts] if arguments.command in ("swap", "compose") else [""] * count
    for word in arguments.donor_face:
        names, _, number = word.lower().rpartition("=")
        if not number.removeprefix("-").isdecimal() or not set(names.split(",")) <= {"", *parts}:
            raise InputError(f"--donor-face {word} should be a number, or PART=NUMBER for a part that has a donor.")
        numbers |= dict.fromkeys(names.split(","), int(number))
    return [numbers.get(part, numbers.get("")) for part in parts]


def _holds_photos(path: Path, classes: Classes) -> bool:
    """A folder goes by its first picture that opens. Files that do not open are reported when their turn comes."""

    def is_photo(file: Path) -> bool:
        return masks.is_photo(images.open_picture(file, str(file), _PEEKED_SIDE), classes)

    *earlier, last = jobs.pictures(path).values() if path.is_dir() else [path]
    for file in earlier:
        with contextlib.suppress(InputError):
            return is_photo(file)
    return is_photo(last)


def run(arguments: Namespace, request: Request) -> None:
    jobs.check_exist([*request.inputs, *request.also_read])
    model = fm_jax.FrankenMask.load(arguments.model, arguments.dtype, arguments.label_order)
    model.classes.select_distinct(request.parts)  # Keyword arguments would hide a part that is named twice.
    are_photos = [_holds_photos(path, model.classes) for path in dict.fromkeys(request.inputs)]
    gives_photos = request.has_target and are_photos[0]
    if not gives_photos and (arguments.renderer or arguments.style or arguments.face):
        raise InputError("--renderer, --style and --face need a photo as the target. To draw a mask: faces render.")
    if any(are_photos):
        _run_on_photos(arguments, request, model, gives_photos)
    else:
        planned = jobs.plan(request.inputs, arguments, request.suffixes, EXACT)
        jobs.refuse_overwriting(request.also_read, [job.output for job in planned])
        edit = functools.partial(request.edit, model)
        jobs.run(planned, edit, lambda mask, path: masks.save_mask(mask, model.classes, path), request.batch_size)


def _run_on_photos(arguments: Namespace, request: Request, model: "fm_jax.FrankenMask", gives_photos: bool) -> None:
    parts, styles = parts_and_paths(arguments.style)
    model.classes.select_distinct(parts)
    if gives_photos:
        suffixes = [*request.suffixes, *(PHOTO_SUFFIXES[1:] if ".png" in request.suffixes else ())]
        planned = jobs.plan(request.inputs, arguments, suffixes, keep_suffix=suffixes[0] != ".gif")
    else:
        planned = jobs.plan(request.inputs, arguments, request.suffixes, EXACT)
    jobs.refuse_overwriting([*styles, *request.also_read], [job.output for job in planned])
    faces = [arguments.face] * request.has_target + _donor_faces(arguments, request)
    renderer = models.load_renderer(arguments.renderer, arguments.dtype) if arguments.renderer else None
    parser = fm_jax.Parser.load(arguments.parser, arguments.dtype)
    editor = fm_jax.PhotoEditor(model, parser, renderer, dict(zip(parts, styles, strict=True)))
    # A donor that serves a folder is read once.
    read = functools.lru_cache(len(request.inputs) + jobs.PARALLEL_BATCHES)(editor.read)

    def edit(*columns: Sequence[Path]) -> list[Any]:
        sources = [read(paths[0], face) for paths, face in zip(columns, faces, strict=True)]
        if request.has_target and isinstance(sources[0], masks.Named) == gives_photos:
            odd = "mask among photos" if gives_photos else "photo among masks"
            raise PictureError(f"{columns[0][0]} is a {odd}.", str(columns[0][0]))
        return [(request.edit(editor, *sources), columns[0][0])]

    def save(result: tuple[Any, Path], path: Path) -> None:
        if gives_photos:
            images.save(result[0], path, images.settings_of(result[1]))
        else:
            masks.save_mask(result[0], model.classes, path)

    jobs.run(planned, edit, save, 1)
