"""`S2FGAN` and `faces sketch`, with the shipped weights."""

import json
import shlex

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import s2f_jax
from configs import s2f as presets
from face_app import cli
from face_core import InputError
from face_core.io import bundle
from face_core.nn import convolution
from s2f_jax.architecture import Architecture
from s2f_jax.editing import calibrate
from tests import samples

SKETCHES = [samples.sketch(seed) for seed in (2, 3, 5)]
SHIPPED = samples.ROOT / "s2f_jax/weights"


@pytest.fixture(scope="module")
def s2f():
    return s2f_jax.S2FGAN.load()


def distance(a, b):
    return np.abs(a.astype(int) - b).mean()


def test_the_shipped_weights_are_small_and_say_what_they_are(s2f):
    config = json.loads((SHIPPED / "config.json").read_text())
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 12_000_000
    assert "non-commercial" in config["notice"] and config["data"]["split"] == "s2fgan"
    assert s2f.architecture == Architecture(critic_sees_attributes=True, **presets.get_config("compact").model)


@pytest.mark.parametrize("way", samples.WAYS_TO_DRAW)
def test_the_same_drawing_gives_nearly_the_same_face(s2f, way):
    faces = [s2f(sketch) for sketch in SKETCHES]
    again = s2f(samples.WAYS_TO_DRAW[way](SKETCHES[0]))
    assert again.shape == (128, 128, 3) and again.dtype == np.uint8
    assert 2 * distance(again, faces[0]) < min(distance(again, other) for other in faces[1:])


@given(st.lists(st.floats(-4, 4), min_size=12, max_size=12))
def test_an_edit_moves_each_score_by_its_own_shift(s2f, shifts):
    code = s2f.encode_sketch(SKETCHES[0])
    edited = s2f.edit(code, **dict(zip(s2f.attributes, shifts, strict=True)))
    np.testing.assert_allclose(s2f.scores(edited) - s2f.scores(code), shifts, atol=0.03)


@pytest.mark.parametrize("attribute", ["smiling", "male", "young", "eyeglasses"])
def test_the_photo_encoder_sees_each_edit_in_the_picture(s2f, attribute):
    column = s2f.attributes.index(attribute)
    less, more = (s2f.scores(s2f.encode_photo(s2f(SKETCHES[0], **{attribute: shift})))[column] for shift in (-3, 3))
    assert less < 0 < more


@pytest.mark.slow
def test_the_module_draws_the_apis_face_and_has_gradients(s2f):
    ink, shifts = (s2f.read(SKETCHES[0]) < 128).astype(np.float32), 2 * np.eye(12, dtype=np.float32)[0]

    def face(ink, shifts):
        drawn = s2f.module.apply(s2f.variables, ink[None], shifts[None])[0]
        return drawn.mean(), drawn

    gradients, faces = jax.jit(jax.vmap(jax.grad(face, (0, 1), has_aux=True)))(ink[None], shifts[None])
    np.testing.assert_allclose(((faces[0] + 1) * 127.5).clip(0, 255), s2f(SKETCHES[0], smiling=2), atol=0.6)
    assert all(np.isfinite(gradient).all() and gradient.any() for gradient in gradients)


def test_huge_shifts_level_off(s2f):
    assert distance(s2f(SKETCHES[0], smiling=6), s2f(SKETCHES[0], smiling=30)) < 2


def test_batches_and_sliders_give_what_single_calls_give(s2f):
    strengths = [-2, 0, 2.5]
    singles = np.stack([s2f(sketch, male=shift) for sketch, shift in zip(SKETCHES, strengths, strict=True)])
    np.testing.assert_allclose(s2f(np.stack(SKETCHES), male=strengths), singles, atol=1)
    np.testing.assert_allclose(s2f(SKETCHES[2], male=strengths)[2], singles[2], atol=1)
    np.testing.assert_array_equal(s2f.decode(s2f.edit(s2f.encode_sketch(SKETCHES[0]), male=-2)), singles[0])


def test_a_remembered_sketch_is_not_confused_with_a_changed_one(s2f):
    canvas = SKETCHES[0].copy()
    first = s2f.encode_sketch(canvas)
    kept = first.copy()
    first[:] = 0
    canvas[:] = SKETCHES[1]
    assert not np.allclose(s2f.encode_sketch(canvas), kept, atol=0.1)
    np.testing.assert_array_equal(s2f.encode_sketch(SKETCHES[0]), kept)


def test_refinement_pulls_a_scribble_towards_usual_faces(s2f):
    scribble = np.minimum(SKETCHES[0].T, SKETCHES[1][::-1])
    usual = s2f.params["centres"]["codes"].astype(np.float32).mean(0)
    gaps = [np.linalg.norm(s2f.refine(s2f.encode_sketch(scribble), share) - usual) for share in (0, 0.5, 1)]
    assert gaps[0] > gaps[1] > gaps[2]
    assert distance(s2f(scribble, refine=1), s2f(scribble)) > 3


def test_a_reference_gives_colours(s2f):
    face = s2f(SKETCHES[1])
    for channel in range(3):
        tinted = (face * (0.6 + 0.4 * np.eye(3)[channel]) + 60 * np.eye(3)[channel]).clip(0, 255).astype(np.uint8)
        gain = s2f(SKETCHES[0], colours=tinted).mean((0, 1)) - s2f(SKETCHES[0]).mean((0, 1))
        assert gain.argmax() == channel
    np.testing.assert_array_equal(s2f(SKETCHES[0], colours=s2f.encode_photo(face)), s2f(SKETCHES[0], colours=face))


def test_an_export_draws_the_same_face(s2f, tmp_path):
    s2f.save(tmp_path / "copy", half=True)
    np.testing.assert_array_equal(s2f_jax.S2FGAN.load(tmp_path / "copy")(SKETCHES[0], 0.5), s2f(SKETCHES[0], 0.5))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("must be one of: smiling, male", lambda s2f: s2f(SKETCHES[0], happy=1)),
        ("smiling must be a number", lambda s2f: s2f(SKETCHES[0], smiling=float("nan"))),
        ("smiling must be a number", lambda s2f: s2f(SKETCHES[0], smiling="lots")),
        ("from 0 to 1", lambda s2f: s2f(SKETCHES[0], refine=2)),
        ("one length", lambda s2f: s2f(SKETCHES, male=[1, 2])),
        ("A picture is uint8", lambda s2f: s2f(SKETCHES[0] / 255)),
        ("empty batch", lambda s2f: s2f([])),
        (r"row 1\) is blank", lambda s2f: s2f([SKETCHES[0], SKETCHES[0] * 0])),
        ("or a photo", lambda s2f: s2f(s2f(SKETCHES[1]))),
        ("A code is 256 floats", lambda s2f: s2f.decode(np.zeros(512))),
        ("finite", lambda s2f: s2f.edit(np.full(256, np.inf))),
    ],
)
def test_bad_input_is_named(s2f, message, call):
    with pytest.raises(InputError, match=message):
        call(s2f)


@pytest.fixture
def faces(s2f, tmp_path, monkeypatch, capsys):
    """Runs `faces sketch` in a folder that holds a.png, photo.png and three sketches in in/."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(s2f_jax.S2FGAN, "load", lambda *_: s2f)  # Loading anew for each command only takes time.
    samples.save(SKETCHES[0], tmp_path / "a.png")
    samples.save(s2f(SKETCHES[1]), tmp_path / "photo.png")
    for name, sketch in zip("abc", SKETCHES, strict=True):
        samples.save(sketch, tmp_path / f"in/{name}.png")

    def run(line, status=0):
        found = cli.main(["sketch", *shlex.split(line)])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


def assert_picture(path, expected):
    np.testing.assert_allclose(np.asarray(Image.open(path)), expected, atol=1)


def test_the_command_gives_what_python_gives(faces, s2f):
    faces("a.png Smiling=2 --refine 0.5 young=-1 -o out.png")
    assert_picture("out.png", s2f("a.png", smiling=2, young=-1, refine=0.5))
    faces("a.png --colours photo.png -o out.png")
    assert_picture("out.png", s2f("a.png", colours="photo.png"))
    faces("photo.png --photo male=2 -o out.png")
    assert_picture("out.png", s2f.edit_photo("photo.png", male=2))
    faces("photo.png --trace -o out.png")
    assert_picture("out.png", s2f(s2f.trace("photo.png")))


def test_sliders_as_a_strip_and_as_a_gif(faces, s2f):
    faces("a.png smiling=-2:2 male=1 --steps 3 -o strip.png")
    assert_picture("strip.png", np.hstack(s2f("a.png", smiling=[-2, 0, 2], male=1)))
    faces("a.png male=2 --steps 4 -o slider.gif")
    frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open("slider.gif"))]
    assert len(frames) == 4 and distance(frames[0], s2f("a.png")) < 4 and distance(frames[3], s2f("a.png", male=2)) < 4


def test_a_blank_sketch_does_not_stop_its_folder(faces, s2f, tmp_path):
    samples.save(SKETCHES[0] * 0, tmp_path / "in/b.png")
    assert "b.png is blank" in faces("in smiling=0:2 --steps 2 --colours photo.png -o out", status=1)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.png", "c.png"]
    assert_picture("out/c.png", np.hstack(s2f("in/c.png", smiling=[0, 2], colours="photo.png")))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.png smiling -o out.png", "ATTRIBUTE=STRENGTH"),
        ("a.png smiling=1,5 -o out.png", "ATTRIBUTE=STRENGTH"),
        ("a.png smiling=1 smiling=2 -o out.png", "named twice"),
        ("a.png refine=1 -o out.png", "must be one of: smiling"),
        ("a.png smiling=inf -o out.png", "must be a number"),
        ("a.png -o out.gif", "needs an attribute"),
        ("a.png male=1 --steps 1 -o out.png", "from 2 to"),
        ("a.png -o out.txt", "must end in"),
        ("a.png -o a.png", "one of the inputs"),
        ("a.png --colours photo.png -o photo.png", "one of the inputs"),
        ("photo.png -o out.png", "--photo"),
    ],
)
def test_a_bad_command_writes_nothing(faces, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert message in faces(line, status=1)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_calibration_changes_where_edits_lead_and_nothing_else(s2f):
    rng, count = np.random.default_rng(0), len(s2f.attributes)
    labels, wanted = rng.choice([-1.0, 1.0], (200, count)), rng.normal(0, 0.05, (count, 256))
    np.testing.assert_allclose(calibrate.drift(3 + labels @ wanted, labels), wanted, atol=1e-6)
    sheared = s2f_jax.S2FGAN(bundle.Bundle(s2f.description, calibrate.shear(s2f.params, wanted)))
    before, after = (model.encode_sketch(SKETCHES[0]) for model in (s2f, sheared))
    np.testing.assert_allclose(sheared.scores(after), s2f.scores(before), atol=1e-4)
    np.testing.assert_allclose(sheared.decode(after), s2f.decode(before), atol=1)
    steps = s2f.edit(0 * before, **dict(zip(s2f.attributes, np.eye(count), strict=True)))
    aside = wanted[0] - s2f.scores(wanted[0]) @ steps
    assert distance(sheared(SKETCHES[0], smiling=1), s2f.decode(s2f.edit(before, smiling=1) + aside)) < 0.5
    assert distance(sheared(SKETCHES[0], smiling=1), s2f(SKETCHES[0], smiling=1)) > 2


def test_bfloat16_in_an_accelerators_forms_draws_nearly_the_same_face(s2f, monkeypatch):
    expected = s2f(SKETCHES[0], smiling=2)
    monkeypatch.setattr(convolution, "on_cpu", lambda: False)
    assert distance(s2f_jax.S2FGAN.load(dtype="bfloat16")(SKETCHES[0], smiling=2), expected) < 2
