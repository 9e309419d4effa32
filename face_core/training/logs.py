"""Writes a run's figures and pictures: metrics.jsonl, TensorBoard events and previews."""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from tensorboardX import SummaryWriter

from face_core import files

_METRICS = "metrics.jsonl"


class RunLog:
    """Opening a log drops what was written after `resumed_step`, since those steps will run again."""

    def __init__(self, workdir: Path, resumed_step: int) -> None:
        self._workdir, self._metrics = workdir, workdir / _METRICS
        if self._metrics.exists():
            kept = [json.dumps(line) for line in read_metrics(workdir) if line["step"] <= resumed_step]
            with files.staged(self._metrics) as partial:
                partial.write_text("".join(f"{line}\n" for line in kept))
        self._board = SummaryWriter(str(workdir / "tensorboard"), purge_step=resumed_step + 1, flush_secs=10)

    def write(self, step: int, values: dict[str, float]) -> None:
        with self._metrics.open("a") as lines:
            lines.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)

    def show(self, step: int, picture: Image.Image) -> None:
        with files.staged(preview_path(self._workdir, step)) as partial:
            picture.save(partial)
        self._board.add_image("preview", np.asarray(picture), step, dataformats="HWC")

    def close(self) -> None:
        self._board.close()


def read_metrics(workdir: Path) -> list[dict[str, float]]:
    """The whole lines of a run's log. An export has none."""
    path = workdir / _METRICS
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def preview_path(workdir: Path, step: int) -> Path:
    return workdir / "previews" / f"{step:07}.png"
