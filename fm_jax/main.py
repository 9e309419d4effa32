"""Trains FrankenMask, or by their configs, the detector, parser, painter or SEAN. Run it again to resume.

python -m fm_jax.main --config=configs/fm.py[:PRESET] [--workdir=DIR] [--config.FIELD=VALUE]
"""

import numpy as np
from ml_collections import ConfigDict

from face_core.io import masks
from face_core.runtime import hosts
from face_core.training import command, loop
from face_core.training.config import find_workdir
from face_core.training.history import preview_path
from fm_jax import task
from fm_jax.evaluation import monitoring

_NEXT_STEPS = {
    "detector": "faces parse group.jpg --all -o numbered.jpg --detector",
    "parser": "faces parse photo.jpg -o mask.png -m",
    "painter": "faces edit photo.jpg bangs=1 -o edited.png --renderer",
    "renderer": "faces render mask.png -o face.png -m",
}


def main(config: ConfigDict, workdir: str | None) -> None:
    state, data = loop.run(task.build_task, config, folder := find_workdir(config, workdir), task.KINDS)
    if next_step := _NEXT_STEPS.get(config.get("kind")):
        command.suggest([*next_step.split(), str(folder)])
    elif hosts.is_first():
        examples = [folder / "examples" / name for name in ("target.png", "donor.png")]
        rows = np.resize(np.concatenate([data.test_rows, data.train_rows]), 2)
        for mask, path in zip(data.dataset.read(rows.tolist(), task.FIELDS)["mask"], examples, strict=True):
            masks.save_mask(mask, data.dataset.classes, path)
        part = monitoring.previewed_parts(data.dataset.classes)[0]
        swap = ["faces", "swap", str(examples[0]), f"{part}={examples[1]}", "-m", str(folder), "-o", "swapped.png"]
        command.suggest(swap, preview_path(folder, int(state.step)), "Swap picture")


if __name__ == "__main__":
    command.run(main)
