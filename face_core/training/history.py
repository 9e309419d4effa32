"""Finds what a run has logged. TensorBoard's writer is slow to import, and this does not need it."""

import contextlib
import json
from pathlib import Path

METRICS = "metrics.jsonl"


def read_metrics(workdir: Path) -> list[dict[str, float]]:
    """The whole lines of a run's log: a crash may have cut the last ones short. An export has none."""
    path, lines = workdir / METRICS, []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):
            lines.append(json.loads(line))
    return lines


def preview_path(workdir: Path, step: int) -> Path:
    return workdir / "previews" / f"{step:07}.png"
