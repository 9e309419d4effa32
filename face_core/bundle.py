"""A trained model apart from its training state: `config.json` and `weights.safetensors`."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from face_core import files
from face_core.errors import InputError
from face_core.files import PathLike

FORMAT_VERSION = 1
_CONFIG = "config.json"
_WEIGHTS = "weights.safetensors"
_CELEBA_NOTICE = "Trained on CelebAMask-HQ (Lee, Liu, Wu and Luo, CVPR 2020): for non-commercial research only."


@dataclasses.dataclass(frozen=True)
class Bundle:
    """`description` has the model's kind, its sizes, and the classes, attributes, data and split of its training."""

    description: dict[str, Any]
    networks: dict[str, Any]

    def save(self, path: PathLike, half: bool = False) -> None:
        """Writes an export. An earlier export at `path` is replaced, and anything else there is refused."""
        path = Path(path)
        if not (files.is_vacant(path) or _is_export(path)):
            raise InputError(f"{path} exists and is not an export. Name a new folder.")
        flat = traverse_util.flatten_dict(self.networks, sep="/")
        with np.errstate(over="ignore"):
            flat = {
                name: np.ascontiguousarray(value, np.float16 if half else np.float32) for name, value in flat.items()
            }
        if broken := [name for name, value in flat.items() if not np.isfinite(value).all()]:
            raise InputError(f"{broken[0]} is not finite{' in half precision' if half else ''}.")
        config = {"format_version": FORMAT_VERSION, **self.description}
        if (config["data"] or {}).get("is_celeba"):
            config["notice"] = _CELEBA_NOTICE

        def write(folder: Path) -> None:
            with files.staged(folder / _WEIGHTS) as partial:
                safetensors.numpy.save_file(flat, partial)
            files.write_json(folder / _CONFIG, config)
            shutil.copymode(folder / _CONFIG, folder / _WEIGHTS)  # safetensors lets only the owner read its files.

        if path.exists():
            write(path)
        else:
            with files.staged(path) as folder:
                write(folder)


def _is_export(path: Path) -> bool:
    try:
        return (path / _WEIGHTS).exists() and "kind" in files.read_versioned(path / _CONFIG, "export", FORMAT_VERSION)
    except InputError:
        return False


def load(path: PathLike, kind: str | None = None) -> Bundle:
    """Opens an export, or the newest checkpoint of a workdir. With a `kind`, other models are refused."""
    path = Path(path).expanduser()
    if (path / "model.json").is_file():
        from face_core.training import checkpoints  # Orbax takes a second to import, and exports do not need it.

        description = checkpoints.read_description(path)
        step, networks = checkpoints.read_weights(path)
        description["step"] = step
    elif (path / _CONFIG).is_file():
        description = files.read_versioned(path / _CONFIG, "export", FORMAT_VERSION)
        try:
            networks = traverse_util.unflatten_dict(safetensors.numpy.load_file(path / _WEIGHTS), sep="/")
        except (OSError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{path / _WEIGHTS} is missing or cut short ({error}). Copy it again, or name another "
                f"folder that holds {_CONFIG} and {_WEIGHTS}."
            ) from error
    elif path.suffix in (".pt", ".pth"):
        raise InputError(f"{path} is a PyTorch file. Convert it first: faces import {path} OUT")
    else:
        raise InputError(f"{path} is not a model. Name a workdir, or a folder that holds {_CONFIG} and {_WEIGHTS}.")
    if kind and description.get("kind") != kind:
        raise InputError(f"{path} holds a model of the kind {description.get('kind')}, not {kind}.")
    return Bundle(description, networks)


def check_weights(weights: Any, expected: Any, source: object) -> None:
    """Refuses weights whose names or shapes are not the network's."""
    found, wanted = (
        {name: value.shape for name, value in traverse_util.flatten_dict(tree, sep="/").items()}
        for tree in (weights, expected)
    )
    for name in sorted(found.keys() | wanted.keys()):
        if found.get(name) != wanted.get(name):
            has, needs = found.get(name, "missing"), wanted.get(name, "no such weight")
            raise InputError(f"{source} does not fit its network: {name} is {has}, and the network has {needs}.")
