"""Drawings as users save them, traced photos, and sketches in prepared data."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from face_app import cli
from face_core import InputError
from face_core.data import prepare, procedural, records, sources
from face_core.io import images
from face_core.sketches import drawings, tracing
from tests import samples


def tidy(picture):
    return drawings.tidy(images.open_any(picture, "it"), "it")


def agreement(a, b, reach=2):
    """The smaller share of one sketch's ink that lies near the other's."""
    return min((ndimage.distance_transform_edt(y >= 128)[x < 128] <= reach).mean() for x, y in ((a, b), (b, a)))


@pytest.mark.parametrize("way", samples.WAYS_TO_DRAW)
def test_a_drawing_reads_the_same_however_it_was_made(way):
    for seed in 0, 3:
        read = tidy(samples.WAYS_TO_DRAW[way](samples.sketch(seed)))
        assert read.shape == (256, 256) and set(np.unique(read)) == {0, 255}
        assert agreement(read, samples.sketch(seed), reach=3) > 0.9
        assert 0.7 < (read == 0).sum() / (tidy(samples.sketch(seed)) == 0).sum() < 1.2
        assert agreement(read, samples.sketch(seed + 1), reach=3) < 0.7


@given(st.integers(0, 360), st.integers(0, 360), st.integers(150, 400), st.integers(150, 400))
def test_a_small_drawing_is_found_anywhere_on_its_canvas(left, top, right, bottom):
    drawn = samples.sketch(1)
    placed, middle = (np.pad(drawn, pads, constant_values=255) for pads in (((top, bottom), (left, right)), 200))
    np.testing.assert_array_equal(tidy(placed), tidy(middle))


def test_a_filled_area_becomes_its_outline():
    filled, outlined = samples.sketch(0).copy(), samples.sketch(0).copy()
    filled[20:50, 90:160] = outlined[20:50, 90:160] = 0
    outlined[21:49, 91:159] = 255
    assert agreement(tidy(filled), outlined, reach=3) > 0.95


@pytest.mark.parametrize(
    "blank",
    [
        Image.new("RGB", (256, 256), "white"),
        Image.new("L", (1, 1)),
        Image.new("RGBA", (300, 200)),
        Image.fromarray(np.random.default_rng(0).normal(230, 6, (400, 300)).clip(0, 255).astype(np.uint8)),
        Image.fromarray(np.pad(np.zeros((2, 1), np.uint8), 100, constant_values=255)),
        Image.fromarray(np.pad(np.zeros((3, 3), np.uint8), 100, constant_values=255)),
    ],
)
def test_a_blank_drawing_is_an_error(blank):
    with pytest.raises(InputError, match="blank"):
        tidy(blank)


def studio_portrait():
    """A real head, cut out on an even, light backdrop."""
    head = Image.fromarray(samples.portrait()[10:200, 150:300])
    oval = Image.new("L", head.size)
    ImageDraw.Draw(oval).ellipse((0, 0, *head.size), 255)
    portrait = Image.new("RGB", (320, 320), (222, 224, 222))
    portrait.paste(head, (85, 50), oval)
    return portrait


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("margin", [0, 200])
def test_a_portrait_on_a_plain_backdrop_is_no_drawing(mode, margin):
    with pytest.raises(InputError, match="a photo, add --photo"):
        tidy(ImageOps.expand(studio_portrait(), margin, (222, 224, 222)).convert(mode))


def test_a_drawing_with_shading_keeps_its_features():
    drawn, mask = samples.sketch(0), samples.face(0)
    pencil = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=mask.shape), (4, 0.6))
    shading = np.where(
        np.isin(mask, (0, 13, 14, 18)), 110 + 55 * pencil / pencil.std(), 242 + 12 * pencil / pencil.std()
    )
    read = drawings.tidy(Image.fromarray(np.minimum(drawn, shading).clip(0, 255).astype(np.uint8)), "it", False)
    assert agreement(read[130:200, 95:160], drawn[130:200, 95:160], reach=3) > 0.8


@pytest.mark.parametrize(
    "spread", [lambda drawn: ndimage.gaussian_filter(drawn, 2), lambda drawn: ndimage.minimum_filter(drawn, 11)]
)
def test_soft_or_very_broad_strokes_are_still_a_drawing(spread):
    assert agreement(tidy(spread(samples.sketch(0))), samples.sketch(0), reach=7) > 0.8


def test_tracing_draws_thin_lines_on_a_photos_edges():
    photo = procedural.generate(2)["image"]
    traced = tracing.trace(Image.fromarray(photo))
    assert agreement(traced, samples.sketch(2), reach=3) > 0.9
    assert not ndimage.binary_erosion(traced < 128, np.ones((3, 2))).any()
    assert set(np.unique(traced)) <= {0, 32, 64, 96, 255}
    assert tracing.trace(Image.new("RGB", (40, 30), "teal")).min() == 255


def test_hed_edges_are_thinned_and_cleaned():
    edges = np.zeros((256, 256), np.float32)
    edges[:, 100], edges[:, 200], edges[50, 30] = 4, 0.3, 12  # A bold line, a faint one and a dot.
    sketch = tracing.simplify(ndimage.gaussian_filter(edges, 2))
    assert (sketch[:, 100] == 0).all() and (sketch[:, 101:] == 255).all()
    assert (sketch[:, 40:100] == 255).all()


NAMES = ["ann", "bob", "café 3"]


def sketches_of(folder):
    data = records.load(folder)
    return dict(zip(data.ids, data.read(range(len(data.ids)), ["sketch"])["sketch"], strict=True)), data


def test_prepare_traces_by_default_and_reading_traces_what_was_not_stored(tmp_path):
    raw = samples.plain_folder(tmp_path / "raw", NAMES, size=256)
    assert "with a sketch (trace): 3" in prepare.prepare(raw, tmp_path / "traced")
    prepare.prepare(raw, tmp_path / "none", prepare.Options(sketches="none"))
    (stored, first), (late, second) = sketches_of(tmp_path / "traced"), sketches_of(tmp_path / "none")
    assert first.digest == second.digest and second.has["sketch"].all()
    for name in NAMES:
        np.testing.assert_array_equal(stored[name], tracing.trace(Image.open(raw / "images" / f"{name}.jpg")))
        assert agreement(stored[name], late[name]) > 0.85


@pytest.mark.parametrize("place", ["zip", "folder", "beside"])
def test_supplied_sketches_are_matched_by_name(tmp_path, place):
    raw = samples.plain_folder(tmp_path / "raw", NAMES)
    folder = raw / "sketches" if place == "beside" else tmp_path / "edges" / "hed_256"
    for seed, name in (10, "ann.jpg"), (11, "café 3.png"), (12, "stranger.png"):
        samples.save(samples.WAYS_TO_DRAW["white on black"](samples.sketch(seed)), folder / name)
    with zipfile.ZipFile(tmp_path / "edges.zip", "w") as archive:
        archive.writestr("__MACOSX/hed_256/._ann.jpg", b"junk")
        for path in folder.iterdir():
            archive.write(path, f"hed_256/{path.name}")
    option = {"zip": ["--sketches", tmp_path / "edges.zip"], "folder": ["--sketches", folder.parent], "beside": []}
    assert cli.main(list(map(str, ["prepare", raw, tmp_path / "data", *option[place]]))) == 0
    found, data = sketches_of(tmp_path / "data")
    assert dict(zip(data.ids, data.has["sketch"], strict=True)) == {"ann": True, "bob": False, "café 3": True}
    assert agreement(found["ann"], samples.sketch(10)) > 0.95 and agreement(found["café 3"], samples.sketch(11)) > 0.95
    report = (tmp_path / "data" / "report.txt").read_text()
    assert "stranger.png has no photo" in report and "bob has no sketch" in report
    with pytest.raises(InputError, match="not empty"):
        prepare.prepare(raw, tmp_path / "data", prepare.Options(sketches="trace"))


def test_bad_sketch_sources_are_refused(tmp_path):
    raw = samples.plain_folder(tmp_path / "raw", NAMES)
    samples.save(samples.sketch(0), tmp_path / "other" / "zed.png")
    cases = {
        "holds no sketch that is named": {"sketches": str(tmp_path / "other")},
        "does not exist": {"hed": str(tmp_path / "hed.pytorch")},
        "not both": {"sketches": "trace", "hed": "x"},
    }
    for message, options in cases.items():
        with pytest.raises(InputError, match=message):
            prepare.prepare(raw, tmp_path / "data", prepare.Options(**options))
    assert not (tmp_path / "data").exists()


def test_raw_data_is_cached_with_sketches_only_for_models_that_read_them(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    raw = samples.plain_folder(tmp_path / "raw", NAMES)
    assert sources.open_dataset(raw).digest == sources.open_dataset(raw, sketches=True).digest
    stored = {json.loads(path.read_text())["sketches"] for path in (tmp_path / "cache").rglob("manifest.json")}
    assert stored == {None, "trace"}


def test_faces_kept_in_memory_are_the_same_faces():
    data = procedural.dataset(5, 32)
    kept = data.in_memory()
    for _ in range(2):
        batch = kept.read([3, 1, 3], ["image", "sketch"])
        np.testing.assert_equal(batch, data.read([3, 1, 3], ["image", "sketch"]))
        batch["image"][:] = 0
