"""Each model's task at a preset's size. Pretrained weights are seeded, or left out."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import safetensors.numpy
from ml_collections import ConfigDict

import fm_jax
import s2f_jax
from benchmarks import s2fgan
from configs import classifier as classifier_presets
from configs import detector, fm, painter, parser, renderer, s2f
from face_core import classifier
from face_core.io import bundle
from face_core.training.config import Job, TrainingData
from face_core.training.task import Task


class Preset(NamedTuple):
    config: Callable[[], ConfigDict]
    build_task: Callable[[ConfigDict], Job]
    cpu_batch: int
    variant: str | None = None


PRESETS = {
    "frankenmask": Preset(fm.paper, fm_jax.build_task, 8),
    "frankenmask_compact": Preset(fm.compact, fm_jax.build_task, 16),
    "s2fgan": Preset(s2f.paper, s2f_jax.build_task, 2),
    "s2fgan_dec": Preset(s2f.paper, s2f_jax.build_task, 2, "dec"),
    "s2fgan_ndis": Preset(s2f.paper, s2f_jax.build_task, 2, "ndis"),
    "s2fgan_compact": Preset(s2f.compact, s2f_jax.build_task, 4),
    "sean": Preset(renderer.paper, fm_jax.build_task, 2),
    "sean_compact": Preset(renderer.compact, fm_jax.build_task, 4),
    "detector": Preset(detector.compact, fm_jax.build_task, 8),
    "painter": Preset(painter.compact, fm_jax.build_task, 2),
    "parser": Preset(parser.paper, fm_jax.build_task, 8),
    "classifier": Preset(classifier_presets.paper, classifier.build_task, 16),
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
    config.update({"balance": 0.0} if "balance" in config else {})  # It reads every face.
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as vgg, contextlib.redirect_stdout(io.StringIO()):
        if config.get("vgg"):
            safetensors.numpy.save_file(s2fgan.vgg_state(), vgg.name)
            config.vgg = vgg.name
        task, data, _ = preset.build_task(config)
    return Built(task, data, config)


def untrained(name: str) -> bundle.Bundle:
    task, data, _ = build(name)
    state = jax.jit(task.init)(jax.random.key(0))
    return bundle.Bundle(task.description | data.describe(), jax.device_get(state.params | state.ema))
