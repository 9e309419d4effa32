"""`init_from` starts any model from stored weights."""

import json

import jax
import numpy as np
import pytest

import fm_jax
from configs import fm, parser, renderer
from face_core import InputError
from face_core.training import warm_start
from face_core.training.task import TrainState
from tests import samples

STORED = samples.ROOT / "tests/stored/version1"


def started(config, source):
    config.init_from, config.data.procedural_faces = str(source), 16
    return jax.jit(fm_jax.build_task(config).task.init)(jax.random.key(0))


def sized_as(config, export):
    sizes = json.loads((export / "config.json").read_text())["model"]
    config.model.update({name: value for name, value in sizes.items() if name in config.model})
    return config


@pytest.mark.slow
@pytest.mark.parametrize(
    ("presets", "model", "source"),
    [(fm, fm_jax.FrankenMask, STORED / "export"), (renderer, fm_jax.Renderer, STORED / "photos/renderer")],
)
def test_a_run_starts_from_an_export(presets, model, source):
    state = started(sized_as(presets.get_config("tiny"), source), source)
    jax.tree.map(np.testing.assert_array_equal, state.weights(model.kind), model.open(source).networks[model.kind])


@pytest.mark.slow
def test_shipped_weights_go_by_name_and_may_take_other_attributes():
    fresh = started(fm.get_config("compact"), "compact").params["frankenmask"]
    pairs = jax.tree.map(np.array_equal, fresh, fm_jax.FrankenMask.open("compact").networks["frankenmask"])
    assert np.mean(jax.tree.leaves(pairs)) > 0.9


def test_weights_that_do_not_fit_are_refused():
    config = parser.get_config("tiny")
    config.init_from = "parser"
    with pytest.raises(InputError, match="weights in init_from fit"):
        jax.eval_shape(fm_jax.build_task(config).task.init, jax.random.key(0))


@pytest.mark.parametrize(
    ("stored", "moved"), [({"net": 0}, [0, 0, 1]), ({"net": 0, "critic": 0}, [1, 1, 1]), ({}, [1] * 3)]
)
def test_only_a_new_critic_learns_at_first(stored, moved):
    def learn(state, batch, key):
        return state.replace(params=jax.tree.map(lambda weight: weight + 1, state.params)), {}

    step = warm_start.with_warm_critics(learn, stored, ["critic"], steps=20)
    results = [step(TrainState(number, {"net": 0, "critic": 0}, {}, {}, {}), {}, None)[0].params for number in range(3)]
    assert [(own["net"], own["critic"]) for own in results] == [(change, 1) for change in moved]
