"""Trains whichever of this package's models a config is for."""

from ml_collections import ConfigDict

from face_core.files import PathLike
from face_core.training.task import TrainState
from fm_jax import task
from fm_jax.parser import task as parser
from fm_jax.renderer.sean import task as renderer

_OTHER_KINDS = {"parser": parser.train, "renderer": renderer.train}


def train(config: ConfigDict, workdir: PathLike | None = None) -> TrainState:
    """Trains FrankenMask, the parser or SEAN, or resumes the run in `workdir`, which the model's `load` opens."""
    return _OTHER_KINDS.get(config.get("kind"), task.train)(config, workdir)
