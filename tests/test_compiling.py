"""A second start traces nothing, and no size of a batch or a picture compiles anew."""

import contextlib
import dataclasses
import shutil

import jax
import numpy as np
import pytest
from PIL import Image

import fm_jax
import s2f_jax
from face_core import compiling, errors, files, images
from fm_jax.parser import api as parsing
from tests import samples

TRACED = []


@dataclasses.dataclass(frozen=True)
class Scale:
    factor: int

    def first_weights(self, key):
        TRACED.append(self)
        return {"layer": {"kernel": jax.random.normal(key, (self.factor, 2))}}


def scaled(scale, values):
    TRACED.append(scale)
    return {"result": scale.factor * values["given"]}


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Runs a program as a new process would, and says whether it was traced."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(compiling, "_is_keeping", True)

    def run(factor=2, given=(1.0, 2.0)):
        TRACED.clear()
        found = compiling.program(static=1)(scaled)(Scale(factor), {"given": np.array(given)})
        np.testing.assert_array_equal(found["result"], factor * np.array(given))
        return bool(TRACED)

    return run


def test_a_program_is_traced_again_only_when_something_differs(start, monkeypatch):
    assert [start(), start(), start(given=(5.0, 7.0))] == [True, False, False]
    assert start(factor=3) and start(given=(1, 2)) and start(given=(1.0, 2.0, 3.0))
    with jax.default_matmul_precision("highest"):
        assert start()
    monkeypatch.setattr(compiling, "_source_digest", lambda _: "edited")
    assert [start(), start()] == [True, False]


def test_a_damaged_or_unwritable_cache_only_costs_time(start):
    start()
    [path] = files.cache("traced").iterdir()
    for content in b"", path.read_bytes()[:-9], path.read_bytes()[:50] + b"?" + path.read_bytes()[51:]:
        path.write_bytes(content)
        assert [start(), start()] == [True, False]
    shutil.rmtree(path.parent)
    path.parent.touch()
    assert [start(), start()] == [True, True]


def test_the_shapes_of_weights_are_kept_for_each_network(start):
    TRACED.clear()
    assert [compiling.weight_shapes(Scale(rows)) for rows in (3, 3, 4)] == [{"layer/kernel": [n, 2]} for n in (3, 3, 4)]
    assert [scale.factor for scale in TRACED] == [3, 4]


def test_a_second_command_traces_nothing_and_gives_the_same_file(tmp_path):
    code = (
        "import sys; from fm_jax.compact import stack; from face_app import cli; {}; sys.exit(cli.main(sys.argv[1:]))"
    )
    for name, change in ("first", "pass"), ("second", "stack.tag = stack.paint = stack.rows = None"):
        line = "swap", "docs/target.png", "hair=docs/donor.png", "-o", tmp_path / f"{name}.png"
        result = samples.python("-c", code.format(change), *line, XDG_CACHE_HOME=str(tmp_path))
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "first.png").read_bytes() == (tmp_path / "second.png").read_bytes()


@contextlib.contextmanager
def compilations():
    seen = []

    def note(event, _, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(note)


def test_no_size_compiles_anew():
    editor, s2f, rng = fm_jax.PhotoEditor(), s2f_jax.S2FGAN.load(), np.random.default_rng(0)
    photo = Image.fromarray(samples.generated_face())

    def use_everything(count, side):
        seeds = rng.integers(1000, size=count)
        masks = [images.resize_labels(samples.face(seed), side, side + 9) for seed in seeds]
        editor.model.swap(masks, hair=masks[::-1])
        editor.model.edit(masks, smiling=1)
        editor.model.interpolate(masks[0], masks[-1], steps=count + 1)
        s2f([Image.fromarray(samples.sketch(seed)).resize((side, side)) for seed in seeds], refine=0.5, smiling=2)
        for resized in photo.resize((side, side)), photo.resize((side, side)).crop((0, 0, side + 40, side)):
            assert editor.parser(resized).shape == editor.swap(resized, nose=masks[0]).shape[:2] == resized.size[::-1]

    with errors.collected_notices():
        with compilations() as first:
            use_everything(1, 256)
            use_everything(8, 256)
        with compilations() as later:
            for count, side in zip((2, 5, 11), rng.integers(200, 900, 3).tolist(), strict=True):
                use_everything(count, side)
    assert first and not later


@pytest.mark.parametrize("side", [20, 256, 300, 672])
def test_tiles_of_labels_are_those_of_the_resized_logits(side):
    logits = np.random.default_rng(side).normal(size=(32, 32, 5)).astype(np.float32)
    expected = jax.image.resize(logits, (side, side, 5), "cubic").argmax(-1)
    assert (parsing._labels_at(logits, side) != expected).mean() < 1e-4
