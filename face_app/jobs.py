"""Pairs a command's input files with its output files, for single files and for folders."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from face_core import InputError, images


class Job(NamedTuple):
    inputs: tuple[Path, ...]
    output: Path


def _pictures(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if images.is_picture(path.name) and found.setdefault(path.stem, path) != path:
            raise InputError(f"{found[path.stem]} and {path} have the same name. Rename or move one.")
    if not found:
        raise InputError(f"{folder} holds no pictures.")
    return found


def plan(inputs: Sequence[Path], output: Path, suffixes: Sequence[str], reason: str = "") -> list[Job]:
    """One job, or one for each picture of the first folder among the inputs. Other folders are matched by name."""
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    folders = {path: _pictures(path) for path in inputs if path.is_dir()}
    if not folders:
        if output.is_dir():
            output = output / (inputs[0].stem + suffixes[0])
        if output.suffix.lower() not in suffixes:
            raise InputError(f"{output} must end in {' or '.join(suffixes)}{reason}.")
        jobs = [Job(tuple(inputs), output)]
    else:
        if output.is_file() or (not output.exists() and output.suffix.lower() in images.SUFFIXES):
            raise InputError(f"An input is a folder, so the output {output} must be a folder too.")
        names = next(iter(folders.values()))
        for folder, pictures in folders.items():
            if missing := sorted(names.keys() - pictures.keys()):
                raise InputError(f"{folder} has no match for {len(missing)} pictures, such as {names[missing[0]]}.")
        jobs = [
            Job(
                tuple(folders[path][name] if path in folders else path for path in inputs),
                output / (name + suffixes[0]),
            )
            for name in names
        ]
    refuse_overwriting([*inputs, *(path for found in folders.values() for path in found.values())], [output])
    refuse_overwriting([path for job in jobs for path in job.inputs], [job.output for job in jobs])
    return jobs


def refuse_overwriting(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    def identity(path: Path) -> tuple[int, int] | None:
        # Resolved first, as writing does: `new/../a.png` names a.png although `new` does not exist.
        return ((status := real.stat()).st_dev, status.st_ino) if (real := path.resolve()).exists() else None

    taken = set(map(identity, set(inputs))) - {None}
    for output in outputs:
        if identity(output) in taken:
            raise InputError(f"The output {output} is one of the inputs. Name another.")


def run(jobs: list[Job], edit: Callable[..., Any], save: Callable[[Any, Path], None], at_once: int) -> None:
    """Calls `edit` with a list of paths for each input. A bad file is named, and does not stop the others."""
    failures = []
    shared = set(jobs[0].inputs) & set(jobs[-1].inputs)

    def attempt(group: list[Job]) -> None:
        columns = zip(*(job.inputs for job in group), strict=True)
        try:
            results = edit(*(column[:1] if len(set(column)) == 1 else column for column in columns))
        except InputError as error:
            if not any(str(path) in str(error) for job in group for path in job.inputs if path not in shared):
                raise  # It would be the same for every file.
            if len(group) == 1:
                failures.append(group[0])
                tqdm.write(f"error: {error}", sys.stderr)
            else:
                attempt(group[: len(group) // 2])
                attempt(group[len(group) // 2 :])
            return
        for job, result in zip(group, results, strict=True):
            save(result, job.output)

    with tqdm(total=len(jobs), unit=" files", leave=False, disable=None if len(jobs) > 1 else True) as progress:
        for start in range(0, len(jobs), at_once):
            attempt(jobs[start : start + at_once])
            progress.update(min(at_once, len(jobs) - start))
    if len(jobs) == 1:
        print(f"Wrote {jobs[0].output}")
    else:
        print(f"Wrote {len(jobs) - len(failures):,} files to {jobs[0].output.parent}")
    if failures:
        raise InputError(f"{len(failures):,} of {len(jobs):,} files could not be edited.")
