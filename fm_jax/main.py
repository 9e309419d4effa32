"""Trains FrankenMask, or with their configs, the parser or the SEAN renderer. Run the same command again to resume.

python -m fm_jax.main --config=configs/fm.py[:PRESET] [--workdir=DIR] [--config.FIELD=VALUE]
"""

import shlex

import numpy as np
from ml_collections import ConfigDict

from face_core import hosts, masks
from face_core.training import command
from face_core.training.config import find_workdir
from face_core.training.history import preview_path
from fm_jax import monitoring, task, training

_NEXT_STEPS = {"parser": "faces parse photo.jpg -o mask.png -m", "renderer": "faces render mask.png -o face.png -m"}


def main(config: ConfigDict, workdir: str | None) -> None:
    folder = find_workdir(config, workdir)
    if next_step := _NEXT_STEPS.get(config.get("kind")):
        training.train(config, folder)
        print(f"Try next:\n  {next_step} {shlex.quote(str(folder))}")
        return
    state, data = task.run(config, folder)
    if not hosts.is_first():
        return

    examples = [folder / "examples" / name for name in ("target.png", "donor.png")]
    rows = np.resize(np.concatenate([data.test_rows, data.train_rows]), 2)
    for mask, path in zip(data.dataset.read(rows.tolist(), task.FIELDS)["mask"], examples, strict=True):
        masks.save_mask(mask, data.dataset.classes, path)
    part = monitoring.previewed_parts(data.dataset.classes)[0]
    swap = ["faces", "swap", str(examples[0]), f"{part}={examples[1]}", "-m", str(folder), "-o", "swapped.png"]
    if (preview := preview_path(folder, int(state.step))).exists():
        print(f"Swap picture: {preview}")
    print(f"Try next:\n  {shlex.join(swap)}")


if __name__ == "__main__":
    command.run(main)
