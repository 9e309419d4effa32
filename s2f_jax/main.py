"""Trains S2FGAN. Run the same command again to resume.

python -m s2f_jax.main --config=configs/s2f.py[:PRESET] [--workdir=DIR] [--config.FIELD=VALUE]
"""

import shlex

from ml_collections import ConfigDict

from face_core import hosts, images
from face_core.training import checkpoints, command
from face_core.training.config import find_workdir
from face_core.training.history import preview_path
from s2f_jax import task


def main(config: ConfigDict, workdir: str | None) -> None:
    folder = find_workdir(config, workdir)
    state, data = task.run(config, folder)
    if not hosts.is_first():
        return

    example = folder / "examples" / "sketch.png"
    images.save(data.dataset.read([[*data.test_rows, *data.train_rows][0]], ["sketch"])["sketch"][0], example)
    attribute = checkpoints.read_description(folder)["model"]["attributes"][0]
    sketch = ["faces", "sketch", str(example), f"{attribute}=-3:3", "-m", str(folder), "-o", "slider.png"]
    if (preview := preview_path(folder, int(state.step))).exists():
        print(f"Slider picture: {preview}")
    print(f"Try next:\n  {shlex.join(sketch)}")


if __name__ == "__main__":
    command.run(main)
