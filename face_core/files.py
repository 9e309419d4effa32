"""Writes files and folders whole or not at all, and versions what is stored."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from face_core.errors import InputError

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write a file or folder at, which becomes `path` if the block finishes."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def cache(name: str) -> Path:
    """A folder in the user's cache, for what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "frankenface" / name


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def write_json(path: Path, content: dict[str, Any]) -> None:
    with staged(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_versioned(path: Path, what: str, newest: int) -> dict[str, Any]:
    """Reads the JSON description of something stored, unless a later release wrote it."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = int(content.pop("format_version"))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} does not describe a frankenface {what}: {error!r}") from error
    if version > newest:
        raise InputError(
            f"{path} is in {what} format version {version}, and this release reads up to {newest}. Upgrade frankenface."
        )
    return dict(content)
