"""Photos without people, which stand for the world around the aligned faces of a data set."""

from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray, UInt8

from face_core.data.colours import Photo
from face_core.errors import InputError
from face_core.io import batching, images

FIELD = "backdrops"
MOST_BACKDROPS = 5000  # Every device holds them all.


def frozen(folder: str, side: int) -> dict[str, UInt8[np.ndarray, "count side side 3"]]:
    """The middle square of each photo in `folder`, for a task's `frozen`. An empty name gives none."""
    if not folder:
        return {}
    paths = list(images.in_folder(path).values()) if (path := Path(folder).expanduser()).is_dir() else []
    if not 0 < len(paths) <= MOST_BACKDROPS:
        raise InputError(f"backdrops must be a folder of 1 to {MOST_BACKDROPS:,} photos. {folder} has {len(paths):,}.")
    return {FIELD: np.stack(batching.squares(paths, side)[0])}


def choose(batch: dict[str, Array], key: PRNGKeyArray, *shape: int) -> Photo | None:
    """A `shape` of random backdrops, if a training batch has any."""
    return jax.random.choice(key, batch[FIELD], shape) / 127.5 - 1 if FIELD in batch else None
