"""Keeps commands from replacing files that they did not write."""

import contextlib
import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from face_core import InputError
from face_core.errors import listed
from face_core.io import buckets, files


class Job(NamedTuple):
    """`named_after` is the input whose name the output took, if the user named only a folder."""

    inputs: tuple[Path, ...]
    output: Path
    named_after: Path | None = None


def refuse_overwriting(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    def identity(path: Path) -> object:
        if buckets.is_remote(path := buckets.locate(path)):
            return path
        # Resolved first, as writing does: `new/../a.png` names a.png although `new` does not exist.
        return ((status := real.stat()).st_dev, status.st_ino) if (real := path.resolve()).exists() else None

    taken = set(map(identity, set(inputs))) - {None}
    for output in outputs:
        if identity(output) in taken:
            raise InputError(f"The output {output} is one of the inputs. Name another.")


def _real(path: Path) -> Path:
    return Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 - pathlib refuses a name like ~draft.png.


def _ledger(output: Path) -> Path:
    """Lists what was written into the output's folder. It lies in the cache, so that an album holds only pictures."""
    return files.cache("written") / hashlib.sha256(os.fsencode(_real(output).parent)).hexdigest()[:32]


def _entry(output: Path, source: Path) -> str:
    with _real(output).open("rb") as file:
        return hashlib.sha256(hashlib.file_digest(file, "sha256").digest() + os.fsencode(_real(source))).hexdigest()


def record(job: Job) -> None:
    # Without a cache, the next run only has to ask.
    with contextlib.suppress(OSError):
        if job.named_after:
            (ledger := _ledger(job.output)).parent.mkdir(parents=True, exist_ok=True)
            with ledger.open("a", encoding="ascii") as lines:
                lines.write(_entry(job.output, job.named_after) + "\n")


def refuse_losing(jobs: Sequence[Job]) -> None:
    """A file may be replaced if the user named it, or if it is an unchanged result of the same input."""
    existing, entries = [job for job in jobs if _real(job.output).is_file()], defaultdict[Path, set[str]](set)
    for ledger in filter(Path.exists, {_ledger(job.output) for job in existing}):
        entries[ledger] = set(ledger.read_text(encoding="ascii", errors="replace").split())

    def is_foreign(job: Job) -> bool:
        return job.named_after is not None and _entry(job.output, job.named_after) not in entries[_ledger(job.output)]

    locked = [job.output for job in existing if not _real(job.output).stat().st_mode & stat.S_IWUSR]
    foreign = [job.output for job in existing if is_foreign(job)]
    for paths, reason in (locked, "read-only files"), (foreign, "files that it did not write"):
        if paths:
            raise InputError(
                f"This would replace {reason}: {listed(paths, 3)}. Name another output, or add --overwrite."
            )
