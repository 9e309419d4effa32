"""A workdir's checkpoints, and the description of the model that they hold."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orbax.checkpoint as ocp
from flax import traverse_util

from face_core import files
from face_core.errors import InputError

FORMAT_VERSION = 1
DESCRIPTION = "model.json"


def manager(workdir: Path, keep: int) -> ocp.CheckpointManager:
    policy = ocp.checkpoint_managers.LatestN(keep)
    options = ocp.CheckpointManagerOptions(preservation_policy=policy, cleanup_tmp_directories=True)
    return ocp.CheckpointManager(_folder(workdir), options=options)


def _folder(workdir: Path) -> Path:
    return workdir.resolve() / "checkpoints"  # Orbax fails on a relative path, and only in the background.


def is_workdir(path: Path) -> bool:
    return (path / DESCRIPTION).is_file()


def write_description(workdir: Path, description: dict[str, Any]) -> None:
    files.write_json(workdir / DESCRIPTION, {"format_version": FORMAT_VERSION, **description})


def read_description(workdir: Path) -> dict[str, Any]:
    return files.read_versioned(workdir / DESCRIPTION, "checkpoint", FORMAT_VERSION)


@contextlib.contextmanager
def _reading(workdir: Path, step: int) -> Iterator[tuple[ocp.PyTreeCheckpointer, Path]]:
    folder = _folder(workdir) / str(step)
    try:
        with ocp.PyTreeCheckpointer() as reader:
            yield reader, folder / "default"
    except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"The checkpoint {folder} cannot be read ({reason}). Move that folder away to use the checkpoint before it."
        ) from error


def restore(workdir: Path, step: int, target: Any, partial: bool = False) -> Any:
    """Reads a checkpoint into the shapes and shardings of `target`."""
    leaves = ocp.checkpoint_utils.construct_restore_args(target)
    with _reading(workdir, step) as (reader, path):
        return reader.restore(path, args=ocp.args.PyTreeRestore(target, restore_args=leaves, partial_restore=partial))


def read_weights(workdir: Path) -> tuple[int, dict[str, Any]]:
    """The newest checkpoint's step and networks, averaged where an average is kept. Optimisers are not read."""
    steps = ocp.utils.checkpoint_steps(_folder(workdir)) if _folder(workdir).is_dir() else []
    if not steps:
        raise InputError(f"{workdir} holds no checkpoint yet.")
    with _reading(workdir, max(steps)) as (reader, path):
        stored = traverse_util.flatten_dict(reader.handler.metadata(path).tree)
    wanted = {
        name: np.empty(leaf.shape, leaf.dtype)
        for name, leaf in stored.items()
        if name[0] in ("params", "ema") and hasattr(leaf, "shape")
    }
    state = restore(workdir, max(steps), traverse_util.unflatten_dict(wanted), partial=True) if wanted else {}
    return max(steps), state.get("params", {}) | state.get("ema", {})
