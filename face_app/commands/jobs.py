"""Pairs a command's input files with its output files, for single files and for folders."""

import contextlib
import functools
import itertools
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from face_app.commands import outputs
from face_app.commands.outputs import Job
from face_app.commands.outputs import refuse_overwriting as refuse_overwriting
from face_core import InputError, PictureError
from face_core.errors import NoFaceError, listed, notify
from face_core.io import images
from face_core.runtime import parallel

PARALLEL_BATCHES = min(parallel.CORES, 4)  # Each may hold a few large photos.
_PIXELS_PER_BATCH = 1 << 24


def pictures(folder: Path) -> dict[str, Path]:
    found = images.in_folder(folder)
    others = (path.name for path in folder.iterdir() if path.stem not in found)
    if skipped := sorted(filter(images.is_unreadable, others)):
        notify(f"{folder} holds unreadable pictures, which are left out: {listed(skipped, 3)}. Save them as JPEG.")
    if inner := sorted(path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")):
        notify(f"The folders inside {folder} are left out: {listed(inner, 3)}. Name each in a command of its own.")
    if not found:
        raise InputError(f"{folder} holds no pictures.")
    return found


def check_exist(inputs: Sequence[Path]) -> None:
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist.")


def matched(inputs: Sequence[Path]) -> list[tuple[Path, ...]]:
    """The inputs, or a row of them for each picture of the first folder among them. Other folders go by name."""
    check_exist(inputs)
    folders = {path: pictures(path) for path in inputs if path.is_dir()}
    names = next(iter(folders.values()), {"": inputs[0]})
    for folder, found in folders.items():
        if missing := sorted(names.keys() - found.keys()):
            raise InputError(f"{folder} has no match for {len(missing)} pictures, such as {names[missing[0]]}.")
    return [tuple(folders[path][name] if path in folders else path for path in inputs) for name in names]


def plan(
    inputs: Sequence[Path], arguments: Namespace, suffixes: Sequence[str], reason: str = "", keep_suffix: bool = False
) -> list[Job]:
    """A job for each row of `matched`. A file in a folder gets the first suffix, or if asked, its first input's."""
    rows, folders = matched(inputs), [path for path in inputs if path.is_dir()]

    output: Path = arguments.output

    def in_folder(row: tuple[Path, ...]) -> Job:
        suffix = row[0].suffix if keep_suffix and row[0].suffix.lower() in suffixes else suffixes[0]
        source = row[inputs.index(folders[0]) if folders else 0]
        return Job(row, output / (source.stem + suffix), source)

    if folders and (output.is_file() or (not output.exists() and output.suffix.lower() in images.SUFFIXES)):
        raise InputError(f"An input is a folder, so the output {output} must be a folder too.")
    jobs = [in_folder(row) if folders or output.is_dir() else Job(row, output) for row in rows]
    if jobs[0].output.suffix.lower() not in suffixes:
        raise InputError(f"{output} must end in {' or '.join(suffixes)}{reason}.")
    among = [*folders, *(path for folder in folders for path in pictures(folder).values())]
    refuse_overwriting([*among, *(path for row in rows for path in row)], [output, *(job.output for job in jobs)])
    if not arguments.overwrite:
        outputs.refuse_losing(jobs)
    return jobs


def plan_beside(planned: Sequence[Job], ending: str, overwrite: bool) -> dict[Path, Job]:
    """For each job's output, a second one, whose name has this `ending` in place of its suffix."""
    beside = {
        output: Job(inputs, output.with_name(output.stem + ending), source or inputs[0])
        for inputs, output, source in planned
    }
    taken = [path for job in planned for path in job.inputs]
    refuse_overwriting(taken, [job.output for job in beside.values()])
    if shared := sorted(beside.keys() & {job.output for job in beside.values()}):
        raise InputError(f"Two results would both be written to {shared[0]}. Rename one of the inputs.")
    if not overwrite:
        outputs.refuse_losing([*beside.values()])
    return beside


def _groups(jobs: list[Job], batch_size: int) -> list[list[Job]]:
    """Large pictures go in smaller groups."""
    groups, pixels, area = [list[Job]()], 0, functools.cache(images.area)
    for job in jobs:
        pixels += (added := sum(map(area, job.inputs)) if batch_size > 1 else 0)
        if groups[-1] and (len(groups[-1]) == batch_size or pixels > _PIXELS_PER_BATCH):
            groups.append([])
            pixels = added
        groups[-1].append(job)
    return groups


def run(jobs: list[Job], edit: Callable[..., Any], save: Callable[[Any, Path], None], batch_size: int) -> None:
    """Calls `edit` with a list of paths for each input. A bad file is named, and does not stop the others."""
    shared = set(jobs[0].inputs) & set(jobs[-1].inputs)

    def attempt(group: list[Job]) -> list[PictureError]:
        """Returns why each file that failed did."""
        columns = zip(*(job.inputs for job in group), strict=True)
        try:
            results = edit(*(column[:1] if len(set(column)) == 1 else column for column in columns))
        except PictureError as error:
            if Path(error.name) in shared or not any(Path(error.name) in job.inputs for job in group):
                raise  # It would be the same for every file.
            half = len(group) // 2
            return attempt(group[:half]) + attempt(group[half:]) if half else [error.with_traceback(None)]
        for job, result in zip(group, results, strict=True):
            save(result, job.output)
            outputs.record(job)
        return []

    groups, unwritten = _groups(jobs, batch_size), Counter[str]()
    with (
        tqdm(total=len(jobs), unit=" files", leave=False, disable=None if len(jobs) > 1 else True) as progress,
        contextlib.closing(parallel.stream(attempt, groups[1:], PARALLEL_BATCHES)) as later,
    ):
        # The first group goes alone, since it compiles, and reads what all share.
        for group, reasons in zip(groups, itertools.chain(map(attempt, groups[:1]), later), strict=True):
            for reason in reasons:
                unwritten[outcome := "skipped" if isinstance(reason, NoFaceError) else "error"] += 1
                tqdm.write(f"{outcome}: {reason}", sys.stderr)
            progress.update(len(group))
    if len(jobs) == 1:
        print(f"Wrote {jobs[0].output}")
    else:
        skipped = f", and skipped {unwritten['skipped']:,} with no face" if unwritten["skipped"] else ""
        print(f"Wrote {len(jobs) - unwritten.total():,} files to {jobs[0].output.parent}{skipped}")
    if failures := len(jobs) if unwritten.total() == len(jobs) else unwritten["error"]:
        raise InputError(f"{failures:,} of {len(jobs):,} files could not be edited.")
