"""Each model's task, as its own `train` hands it to the loop. Pretrained weights are seeded, or left out."""

import contextlib
import io
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import jax
from ml_collections import ConfigDict

import fm_jax
import s2f_jax
from benchmarks import s2fgan
from configs import classifier as classifier_presets
from configs import fm, parser, renderer, s2f
from face_core import bundle, classifier, compiling
from face_core.features import vgg
from face_core.training import loop
from face_core.training.config import TrainingData
from face_core.training.task import Task


class Preset(NamedTuple):
    config: Callable[[], ConfigDict]
    train: Callable[[ConfigDict], object]
    cpu_batch: int
    variant: str | None = None


PRESETS = {
    "frankenmask": Preset(fm.paper, fm_jax.train, 8),
    "frankenmask_compact": Preset(fm.compact, fm_jax.train, 16),
    "s2fgan": Preset(s2f.paper, s2f_jax.train, 2),
    "s2fgan_dec": Preset(s2f.paper, s2f_jax.train, 2, "dec"),
    "s2fgan_ndis": Preset(s2f.paper, s2f_jax.train, 2, "ndis"),
    "s2fgan_compact": Preset(s2f.compact, s2f_jax.train, 8),
    "sean": Preset(renderer.paper, fm_jax.train, 2),
    "sean_compact": Preset(renderer.compact, fm_jax.train, 4),
    "parser": Preset(parser.paper, fm_jax.train, 8),
    "classifier": Preset(classifier_presets.paper, classifier.train, 16),
}


class Built(NamedTuple):
    task: Task
    data: TrainingData
    config: ConfigDict


def build(name: str, changes: dict[str, Any] | None = None) -> Built:
    """A batch goes in one pass. `changes` are config fields, and without `data.dir` the faces are procedural."""
    preset = PRESETS[name]
    config = preset.config()
    config.update(
        {"pretrained": ""} if "pretrained" in config else {"variant": preset.variant} if preset.variant else {}
    )
    config.update_from_flattened_dict({"accumulation_steps": 1, "data.procedural_faces": 2000, **(changes or {})})
    with (
        mock.patch.object(loop, "train") as train,
        mock.patch.object(vgg, "load", lambda _: s2fgan.vgg_blocks()),
        mock.patch.object(compiling, "keep_programs"),  # Compiling is timed too.
        contextlib.redirect_stdout(io.StringIO()),
    ):
        preset.train(config)
    return Built(*train.call_args.args[:3])


def untrained(name: str) -> bundle.Bundle:
    task, data, _ = build(name)
    state = jax.jit(task.init)(jax.random.key(0))
    return bundle.Bundle(task.description | data.describe(), jax.device_get(state.params | state.ema))
