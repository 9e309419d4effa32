"""Runs one of FrankenMask's edits over files: on masks in batches, or on photos one at a time."""

import contextlib
import functools
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fm_jax
from face_app import models
from face_app.commands import jobs, outputs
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
    saves_mask: bool = False  # Then `edit` gives a photo and its mask.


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


def _for_each_input(flag: str, words: Sequence[str], arguments: Namespace, request: Request) -> list[str | None]:
    """Reads words such as `hair=VALUE`, which give a value to that part's donor."""
    donors = [part.lower() for part in request.parts] if arguments.command in ("swap", "compose") else []
    values = dict[str, str]()
    for word in words:
        names, _, value = word.partition("=")
        if not set(named := names.lower().split(",")) <= set(donors):
            raise InputError(f"{flag} {word} is not for a part that has a donor.")
        values |= dict.fromkeys(named, value)
    return [None] * (len(request.inputs) - len(donors)) + [values.get(part) for part in donors]


def _face_numbers(arguments: Namespace, request: Request) -> list[int | None]:
    every = next((word for word in reversed(arguments.donor_face) if "=" not in word), None)
    chosen = _for_each_input("--donor-face", [word for word in arguments.donor_face if "=" in word], arguments, request)
    try:
        numbers = [None if (word := own or every) is None else int(word) for own in chosen[request.has_target :]]
    except ValueError as error:
        raise InputError("--donor-face takes a number, or PART=NUMBER.") from error
    return [arguments.face] * request.has_target + numbers


def _true_masks(arguments: Namespace, request: Request) -> dict[int, Path]:
    """By the place of their photo among the inputs."""
    given = dict(enumerate(_for_each_input("--donor-mask", arguments.donor_mask, arguments, request)))
    return {place: Path(path).expanduser() for place, path in (given | {0: arguments.mask or given[0]}).items() if path}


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
    if not gives_photos and (arguments.mask or request.saves_mask):
        raise InputError("--mask and --save-mask need a photo as the target.")
    if any(are_photos) or arguments.donor_mask:
        _run_on_photos(arguments, request, model, gives_photos)
    else:
        planned = jobs.plan(request.inputs, arguments, request.suffixes, EXACT)
        jobs.refuse_overwriting(request.also_read, [job.output for job in planned])
        edit = functools.partial(request.edit, model)
        jobs.run(planned, edit, lambda mask, path: masks.save_mask(mask, model.classes, path), request.batch_size)


def _run_on_photos(arguments: Namespace, request: Request, model: "fm_jax.FrankenMask", gives_photos: bool) -> None:
    parts, styles = parts_and_paths(arguments.style)
    model.classes.select_distinct(parts)
    faces, true_masks = _face_numbers(arguments, request), _true_masks(arguments, request)
    inputs = [*request.inputs, *true_masks.values()]
    if gives_photos:
        suffixes = [*request.suffixes, *(PHOTO_SUFFIXES[1:] if ".png" in request.suffixes else ())]
        planned = jobs.plan(inputs, arguments, suffixes, keep_suffix=suffixes[0] != ".gif")
    else:
        planned = jobs.plan(inputs, arguments, request.suffixes, EXACT)
    mask_jobs = jobs.plan_beside(planned, "_mask.png", arguments.overwrite) if request.saves_mask else {}
    jobs.refuse_overwriting([*styles, *request.also_read], [job.output for job in (*planned, *mask_jobs.values())])
    renderer = models.load_renderer(arguments.renderer, arguments.dtype) if arguments.renderer else None
    parser = fm_jax.Parser.load(arguments.parser, arguments.dtype)
    editor = fm_jax.PhotoEditor(model, parser, renderer, dict(zip(parts, styles, strict=True)))
    # A donor that serves a folder is read once.
    read = functools.lru_cache(len(request.inputs) + jobs.PARALLEL_BATCHES)(editor.read)

    def edit(*columns: Sequence[Path]) -> list[Any]:
        paths = [column[0] for column in columns]
        mask_of = dict(zip(true_masks, paths[len(faces) :], strict=True))
        sources = [read(paths[place], face, mask=mask_of.get(place)) for place, face in enumerate(faces)]
        if request.has_target and isinstance(sources[0], masks.Named) == gives_photos:
            odd = "mask among photos" if gives_photos else "photo among masks"
            raise PictureError(f"{paths[0]} is a {odd}.", str(paths[0]))
        return [(request.edit(editor, *sources), paths[0])]

    def save(result: tuple[Any, Path], path: Path) -> None:
        edited, source = result
        if request.saves_mask:
            edited, mask = edited
            masks.save_mask(mask, model.classes, mask_jobs[path].output)
            outputs.record(mask_jobs[path])
        if gives_photos:
            images.save(edited, path, images.settings_of(source))
        else:
            masks.save_mask(edited, model.classes, path)

    jobs.run(planned, edit, save, 1)
