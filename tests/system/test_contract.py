"""What every trainable model must do on the shared loop. A new model adds one entry to MODELS."""

import jax
import numpy as np
import optax
import pytest
from flax import traverse_util

import fm_jax
import s2f_jax
from configs import classifier as classifier_presets
from configs import detector, fm, painter, parser, renderer, s2f
from face_core import classifier
from face_core.training import checkpoints
from face_core.training.task import TrainState
from tests import processes, samples, toy


def s2fgan(variant, **changes):
    config = s2f.get_config("tiny")
    config.update_from_flattened_dict({"variant": variant, **changes})
    return config


def compact():
    config = fm.get_config("compact")
    config.update(num_train_steps=4, log_every_steps=1, shapes_every_steps=2)
    config.data.procedural_faces, config.model.width, config.optimizer.schedule = 32, 2, "constant"
    return config


def small():
    config = fm.get_config("small")
    config.update(num_train_steps=4, log_every_steps=1)
    config.data.procedural_faces, config.optimizer.schedule = 32, "constant"
    config.model.update(resolution=32, stages=4, width=2, code_size=32, heads=2, feed_forward=8)
    return config


PLAIN = {"ada.p": 0.0, "ada.target": 0.0}
PRACTICE = {"practice.sketches": 0.5, "practice.edits": 0.5, "losses.visible_edit": 1.0, "augment.rough": 0.5}
PRACTICE |= {"model.layout_channels": 2, "losses.stillness": 1.0, "augment.outline": 0.5}
MODELS = {
    "frankenmask": (lambda: fm.get_config("tiny"), fm_jax.train),
    "frankenmask_compact": (compact, fm_jax.train),
    "frankenmask_small": (small, fm_jax.train),
    "detector": (lambda: detector.get_config("tiny"), fm_jax.train),
    "painter": (lambda: painter.get_config("tiny"), fm_jax.train),
    "parser": (lambda: parser.get_config("tiny"), fm_jax.train),
    "renderer": (lambda: renderer.get_config("tiny"), fm_jax.train),
    "s2fgan_dis": (lambda: s2fgan("dis"), s2f_jax.train),
    "s2fgan_dec": (lambda: s2fgan("dec", **PLAIN), s2f_jax.train),
    "s2fgan_ndis": (lambda: s2fgan("ndis", **PLAIN, **PRACTICE), s2f_jax.train),
    "classifier": (lambda: classifier_presets.get_config("tiny"), classifier.train),
    "toy": (toy.config, toy.train),
}


def run(name, workdir, **changes):
    make_config, train = MODELS[name]
    config = make_config()
    config.update(batch_size=8, **changes)
    for decay in {"weight_decay", "l2"} & set(config.get("optimizer", ())):
        config.optimizer[decay] = 0.0  # So that only a gradient can move a weight.
    return jax.device_get(train(config, workdir))


def losses(workdir):
    return [(line["step"], line["loss"]) for line in samples.metrics(workdir)]


def unmoved(early, late):
    before, after = (traverse_util.flatten_dict(state.params, sep="/") for state in (early, late))
    return sorted(name for name in before if np.array_equal(before[name], after[name]))


@pytest.fixture(
    scope="module", params=[name if name == "toy" else pytest.param(name, marks=pytest.mark.slow) for name in MODELS]
)
def unbroken(request, tmp_path_factory):
    workdir = tmp_path_factory.mktemp(request.param)
    return request.param, workdir, run(request.param, workdir)


def test_a_restart_changes_nothing_and_every_weight_learns(unbroken, tmp_path):
    name, workdir, state = unbroken
    early = run(name, tmp_path, num_train_steps=1)
    resumed = run(name, tmp_path)
    jax.tree.map(np.testing.assert_array_equal, resumed, state)
    assert losses(tmp_path) == losses(workdir)
    assert [step for step, _ in losses(workdir)] == [1, 2, 3, 4]
    assert not unmoved(early, state)


@pytest.mark.slow
def test_a_weight_that_gets_no_gradient_is_found(tmp_path, monkeypatch):
    def without_the_heads_gradient(state, name, optimizer, gradient, descend=TrainState.descend):
        return descend(state, name, optimizer, gradient | {"head": optax.tree.zeros_like(gradient["head"])})

    monkeypatch.setattr(TrainState, "descend", without_the_heads_gradient)
    early, late = run("classifier", tmp_path, num_train_steps=1), run("classifier", tmp_path)
    assert unmoved(early, late) == ["classifier/head/bias", "classifier/head/kernel"]


@pytest.mark.slow
def test_four_devices_with_accumulation_agree_with_one(unbroken, tmp_path):
    name, workdir, _ = unbroken
    code = (
        "import pathlib, sys; from tests.system.test_contract import run; "
        "run(sys.argv[1], pathlib.Path(sys.argv[2]), accumulation_steps=2)"
    )
    result = samples.python("-c", code, name, tmp_path, JAX_NUM_CPU_DEVICES="4", XLA_FLAGS=processes.QUICK_COMPILES)
    assert "on 4 x cpu" in result.stdout, result.stderr
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(losses(tmp_path), losses(workdir), rtol=2e-4)
    one, four = (samples.metrics(folder)[-1] for folder in (workdir, tmp_path))
    for key in one.keys() - {"examples_per_sec"}:
        assert four[key] == pytest.approx(one[key], rel=0.02), key
    assert jax.tree.structure(checkpoints.read_weights(tmp_path)) == jax.tree.structure(
        checkpoints.read_weights(workdir)
    )
