"""The detector's scenes, and the shipped weights on a public-domain portrait and on generated faces."""

import cmath
import itertools
import math

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fm_jax
from face_core.data import procedural
from face_core.photo.crops import Crop, Photo
from face_core.photo.detector import api, model, scenes, task
from tests import samples

PORTRAIT_CROP = Crop(225 + 106.5j, 84 + 3j)  # CelebA-HQ's formula, on the portrait's eyes and mouth.


@pytest.fixture(scope="module")
def detector():
    return fm_jax.Detector.load()


def crops(detector, picture):
    return [face.crop for face in itertools.chain(*detector.search(Photo(np.asarray(picture))))]


def misfit(crop, true):
    return (abs(crop.centre - true.centre) + abs(crop.axis - true.axis)) / abs(true.axis)


def test_with_the_parser_it_ships_in_ten_megabytes(detector):
    assert sum((kind.shipped / "weights.safetensors").stat().st_size for kind in (detector, fm_jax.Parser)) <= 1e7
    assert "non-commercial" in detector.description["notice"]
    fm_jax.Detector.load(detector.shipped)  # By its path, its shapes are checked.


@given(st.integers(1, 8192), st.integers(1, 8192))
def test_every_search_covers_the_photo_and_the_last_shows_the_smallest_face(height, width):
    reductions = api._reductions(height, width)
    assert len(api._tiles(height, width, reductions[0])) == 1
    assert reductions[-1] <= api.SMALLEST_FACE / api._SMALLEST_RADIUS
    for reduction in reductions:
        first, *_, last = 2 * api._tiles(height, width, reduction)
        start, end = first.centre - first.axis * (1 + 1j), last.centre + last.axis * (1 + 1j)
        assert max(start.real, start.imag, width - end.real, height - end.imag) < 0.01


@pytest.mark.parametrize("quarter_turns", range(4))
def test_a_face_is_framed_at_any_turn(detector, quarter_turns):
    turn, middle = (-1j) ** quarter_turns, 256 + 256j
    (crop,) = crops(detector, np.rot90(samples.portrait(), quarter_turns).copy())
    assert misfit(crop, Crop(middle + turn * (PORTRAIT_CROP.centre - middle), turn * PORTRAIT_CROP.axis)) < 0.15


def test_a_group_is_listed_once_each_from_the_largest(detector):
    frame, head = Image.new("RGB", (1500, 700), "gray"), Image.fromarray(samples.portrait()[:240, 105:345])
    places = [(0, 0, 680), (1000, 300, 380), (720, 20, 230), (760, 450, 160), (1350, 40, 120)]
    for left, top, side in places:
        frame.paste(head.resize((side, side), Image.Resampling.LANCZOS), (left, top))
    wanted = [
        Crop(complex(x, y) + (120 + 106.5j) * side / 240, PORTRAIT_CROP.axis * side / 240) for x, y, side in places
    ]
    assert max(itertools.starmap(misfit, zip(crops(detector, frame), wanted, strict=True))) < 0.2


def test_a_drawing_is_told_from_a_grey_photo(detector):
    drawing = Image.open(samples.ROOT / "docs/sketch.png").convert("RGB")
    photo = Image.fromarray(samples.portrait()).convert("L").convert("RGB")
    assert [next(detector.search(Photo(np.asarray(picture))))[0].is_drawn for picture in (drawing, photo)] == [
        True,
        False,
    ]


@pytest.mark.slow
@given(st.floats(-math.pi, math.pi), st.floats(11, 100), st.floats(0, 128), st.floats(0, 128))
def test_each_cell_of_a_face_points_at_its_crop(turn, radius, x, y):
    targets = scenes._targets((np.complex64(complex(x, y)), np.complex64(cmath.rect(radius, turn))), False, 128)
    is_face = np.asarray(targets.share) > 0
    across, down, log_radius, cos, sin = np.asarray(targets.framing)[is_face].T
    radii = model.USUAL_RADIUS * np.exp(log_radius)
    assert targets.share.sum() == pytest.approx(1, abs=1e-4) and not targets.is_empty[is_face].any()
    assert model.cell_centres(128, 128)[is_face] + radii * (across + 1j * down) == pytest.approx(
        complex(x, y), abs=0.01
    )
    assert radii * (cos + 1j * sin) == pytest.approx(cmath.rect(radius, turn), abs=0.01)


def test_a_layer_lies_where_its_crop_says():
    layer = np.zeros((64, 64, 1), np.float32)
    layer[14:18, 46:50] = 1  # At 0.5 - 0.5j.
    placed, places = jax.jit(scenes._placed)(layer, 30 + 20j, 16j, 1.0)
    y, x = np.indices((64, 64)) + 0.5
    assert np.average(x + 1j * y, weights=placed[..., 0] * (abs(places) < 1)) == pytest.approx(38 + 28j, abs=0.1)


@pytest.mark.slow
def test_right_answers_cost_nothing_in_a_composed_scene():
    face = procedural.generate(0, 64, ["image", "mask"])
    portrait = scenes.Portrait(face["image"] / np.float32(127.5) - 1, face["mask"], np.full((64, 64), 255, np.uint8))
    layers = jax.tree.map(lambda field: np.stack([field] * scenes.LAYERS), portrait)
    scene, targets = jax.jit(jax.vmap(scenes.compose, (None, 0)))(layers, jax.random.split(jax.random.key(0), 8))
    right = model.Cells(60.0 * (targets.share > 0) - 30, 60.0 * targets.is_drawn - 30, targets.framing)
    assert np.isfinite(scene).all() and targets.share.sum() > 4
    assert max(value.max() for value in task.losses(right, targets).values()) < 1e-6
    assert task.losses(right._replace(is_face=-right.is_face), targets)["missed"].sum() > 20
