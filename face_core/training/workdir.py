"""Claims a workdir for one run, and checks that a resumed run is the same run."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from flax import traverse_util

from face_core import files
from face_core.errors import InputError
from face_core.training import checkpoints

CONFIG = "config.json"
_LOCK = ".lock"


@contextlib.contextmanager
def claimed(workdir: Path) -> Iterator[None]:
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"The workdir {workdir} is a file.")
    taken = [name for name in (CONFIG, "metrics.jsonl", "checkpoints") if (workdir / name).exists()]
    if taken and not checkpoints.is_workdir(workdir):
        raise InputError(f"{workdir} is not a workdir, and training would overwrite its {taken[0]}. Name another.")
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(workdir / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is using {workdir}.") from None
    with lock:
        yield


def record(workdir: Path, description: dict[str, Any], config: dict[str, Any], resuming: bool) -> None:
    """Stores what is being trained. Checkpoints of another model, or of other data, are refused."""
    if resuming:
        before = traverse_util.flatten_dict(checkpoints.read_description(workdir), sep=".")
        now = traverse_util.flatten_dict(json.loads(json.dumps(description)), sep=".")
        changes = [
            f"{key} was {before[key]} and is now {now[key]}"
            for key in sorted(before.keys() & now.keys() - {"data.name"})
            if before[key] != now[key]
        ]
        if changes:
            raise InputError(f"{workdir} holds another run: {'; '.join(changes)}. Undo that, or pass a new --workdir.")
    checkpoints.write_description(workdir, description)
    files.write_json(workdir / CONFIG, config)
