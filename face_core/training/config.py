"""The config fields that every model's training shares, and the data that they name."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict, config_dict

from face_core.data import procedural
from face_core.data.dataset import Dataset
from face_core.data.sources import open_dataset
from face_core.errors import InputError, check_choice
from face_core.io import PathLike, buckets
from face_core.runtime import sharding
from face_core.training.task import Task

_CPU_MICRO_BATCH = 16
_MOST_REPEATS = 4
_AT_LEAST = {
    **dict.fromkeys(["batch_size", "accumulation_steps", "cpu_rows_at_once", "keep_checkpoints"], 1),
    **dict.fromkeys(["log_every_steps", "eval_every_steps", "checkpoint_every_steps"], 1),
    **dict.fromkeys(["seed", "num_train_steps", "num_epochs", "max_minutes", "profile_steps"], 0),
}


def base_config(name: str, kind: str = "frankenmask") -> ConfigDict:
    """`name` goes into the default workdir. docs/training.md describes the fields."""
    return ConfigDict(
        {
            "name": name,
            "kind": kind,
            "data": {
                "dir": config_dict.placeholder(str),
                "split": "auto",
                "split_seed": 0,
                "procedural_faces": 0,
                "in_memory": False,
            },
            "init_from": "",
            "seed": 0,
            "batch_size": 64,
            "accumulation_steps": config_dict.placeholder(int),
            "cpu_rows_at_once": _CPU_MICRO_BATCH,
            "num_train_steps": config_dict.placeholder(int),
            "num_epochs": 50,
            "max_minutes": 0.0,
            "log_every_steps": 50,
            "eval_every_steps": 1000,
            "checkpoint_every_steps": 1000,
            "keep_checkpoints": 2,
            "platform": "auto",
            "dtype": "auto",
            "sharding": "data",
            "profile_steps": 0,
        }
    )


def choose_preset(name: str, *presets: Callable[[], ConfigDict]) -> ConfigDict:
    """The config is locked, so that setting a misspelt field is an error."""
    check_choice("The preset", name, by_name := {preset.__name__: preset for preset in presets})
    return by_name[name]().lock()


def accumulation_steps(config: ConfigDict) -> int:
    """Unless the config says, one pass on accelerators. On a CPU, larger passes only take more memory."""
    if config.accumulation_steps is not None:
        return int(config.accumulation_steps)
    rows = max(1, config.batch_size // jax.device_count())
    most = config.get("cpu_rows_at_once", _CPU_MICRO_BATCH) if jax.default_backend() == "cpu" else rows
    return next(steps for steps in range(1, rows + 1) if rows % steps == 0 and rows // steps <= most)


def find_workdir(config: ConfigDict, given: PathLike | None) -> Path:
    if given:
        return buckets.locate(given)
    data = Path(config.data.dir).resolve().stem if config.data.dir else None
    return Path("runs", "_".join(filter(None, [config.name, config.get("variant"), data])))


def check(config: ConfigDict) -> None:
    check_choice("sharding", config.sharding, sharding.MODES)
    for field, least in _AT_LEAST.items():
        if config.get(field) is not None and config[field] < least:
            raise InputError(f"{field} must be {least} or more, not {config[field]}.")


@dataclasses.dataclass(frozen=True)
class TrainingData:
    """A data set, divided."""

    dataset: Dataset
    split: str
    split_seed: int
    train_rows: np.ndarray
    test_rows: np.ndarray

    def describe(self) -> dict[str, Any]:
        data = self.dataset
        source = {"name": data.name, "digest": data.digest, "is_celeba": data.is_celeba}
        faces = len(np.unique(self.train_rows))
        return {
            "classes": data.classes.names,
            "attributes": data.attributes,
            "data": source | {"split": self.split, "split_seed": self.split_seed, "faces": faces},
        }

    def balanced(self, attributes: Sequence[str], share: float) -> "TrainingData":
        """Repeats the training faces that have a rare value of one of `attributes`, towards this `share` of all."""
        rows, known = self.train_rows, self.dataset.attributes
        if not (share and (columns := [known.index(name) for name in attributes if name in known])):
            return self
        labels = self.dataset.read(rows.tolist(), ["attributes"])["attributes"][:, columns]
        commonness = np.select([labels > 0, labels < 0], [(labels > 0).mean(0), (labels < 0).mean(0)], 1)
        repeats = np.round(share / commonness.min(1)).clip(1, _MOST_REPEATS).astype(int)
        return dataclasses.replace(self, train_rows=rows.repeat(repeats))

    def steps(self, config: ConfigDict) -> int:
        if config.num_train_steps is not None:
            return int(config.num_train_steps)
        return math.ceil(config.num_epochs * len(self.train_rows) / config.batch_size)


class Job(NamedTuple):
    """What a package's `build_task(config)` returns: a task, its data, and the step to train up to."""

    task: Task
    data: TrainingData
    steps: int


def load_data(config: ConfigDict, fields: tuple[str, ...], size: int, paper_split: str) -> TrainingData:
    """Opens the config's data and says which it is. Procedural faces stand in only where the preset allows them."""
    check(config)
    if config.data.dir is not None:
        if not config.data.dir:
            raise InputError("data.dir is empty. Name a folder or a zip.")
        print(f"Data: {config.data.dir}", flush=True)
        dataset = open_dataset(config.data.dir, max(size, 256), sketches="sketch" in fields)
    elif config.data.procedural_faces > 0:
        print("Data: procedural faces, not real ones. Set --config.data.dir=DIR to train on your own.", flush=True)
        dataset = procedural.dataset(config.data.procedural_faces, size)
    else:
        raise InputError(f"The preset {config.name} needs real data: add --config.data.dir=CelebAMask-HQ.zip")
    dataset = dataset.in_memory() if config.data.get("in_memory") else dataset
    split = dataset.choose_split(config.data.split, paper_split)
    train_rows, test_rows = dataset.rows(fields, split, config.data.split_seed)
    if not len(train_rows):
        raise InputError(f"The {split} split leaves none of the {len(test_rows)} faces in {dataset.name} to train on.")
    no_test = "" if len(test_rows) else ", so nothing will be evaluated"
    print(f"Split {split}: {len(train_rows):,} training faces, {len(test_rows):,} test faces{no_test}.", flush=True)
    return TrainingData(dataset, split, config.data.split_seed, train_rows, test_rows)
