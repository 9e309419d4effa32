"""A workdir's checkpoints, and the description of the model that they hold."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import traverse_util

from face_core import files
from face_core.errors import InputError

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
_FOLDER = "checkpoints"


def manager(workdir: Path, keep: int | None = None, read_only: bool = False) -> ocp.CheckpointManager:
    policy = ocp.checkpoint_managers.LatestN(keep) if keep else None
    options = ocp.CheckpointManagerOptions(
        preservation_policy=policy, read_only=read_only, create=not read_only, cleanup_tmp_directories=not read_only
    )
    # Orbax fails on a relative path, and only in the background.
    return ocp.CheckpointManager(
        workdir.resolve() / _FOLDER, options=options, item_handlers=ocp.PyTreeCheckpointHandler()
    )


def is_workdir(path: Path) -> bool:
    return (path / DESCRIPTION).is_file()


def write_description(workdir: Path, description: dict[str, Any]) -> None:
    files.write_json(workdir / DESCRIPTION, {"format_version": FORMAT_VERSION, **description})


def read_description(workdir: Path) -> dict[str, Any]:
    return files.read_versioned(workdir / DESCRIPTION, "checkpoint", FORMAT_VERSION)


def restore(checkpoints: ocp.CheckpointManager, target: Any, partial: bool = False) -> Any:
    """Reads the newest checkpoint into the shapes and shardings of `target`."""
    step = checkpoints.latest_step()
    arguments = ocp.checkpoint_utils.construct_restore_args(target)
    try:
        return checkpoints.restore(
            step, ocp.args.PyTreeRestore(target, restore_args=arguments, partial_restore=partial)
        )
    except Exception as error:  # Orbax and TensorStore raise many types for a damaged file.
        raise _damaged(checkpoints, error) from error


def _damaged(checkpoints: ocp.CheckpointManager, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0][:200]
    return InputError(
        f"The checkpoint {checkpoints.directory / str(checkpoints.latest_step())} cannot be read ({reason}). "
        "Move that folder away to use the checkpoint before it."
    )


def read_weights(workdir: Path) -> tuple[int, dict[str, Any]]:
    """The newest checkpoint's step and networks, averaged where an average is kept. Optimisers are not read."""
    if not (workdir / _FOLDER).is_dir():
        raise InputError(f"{workdir} holds no checkpoint yet.")
    with manager(workdir, read_only=True) as checkpoints:
        if (step := checkpoints.latest_step()) is None:
            raise InputError(f"{workdir} holds no checkpoint yet.")
        try:
            stored = checkpoints.item_metadata(step).tree
        except Exception as error:
            raise _damaged(checkpoints, error) from error
        shapes = {
            path: np.empty(leaf.shape, leaf.dtype)
            for path, leaf in traverse_util.flatten_dict({key: stored[key] or {} for key in ("params", "ema")}).items()
            if hasattr(leaf, "shape")
        }
        state = restore(checkpoints, traverse_util.unflatten_dict(shapes), partial=True) if shapes else {}
    return step, jax.device_get(state.get("params", {}) | state.get("ema", {}))
