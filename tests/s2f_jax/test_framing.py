"""Drawings are framed by their faces, wherever those lie."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage
from skimage import data

import s2f_jax
from face_core import InputError
from tests import samples

DRAWING = Image.open(samples.ROOT / "docs/sketch.png").convert("RGB")


@pytest.fixture(scope="module")
def s2f():
    return s2f_jax.S2FGAN.load()


def signed():
    page = Image.new("RGB", (650, 850), "white")
    page.paste(DRAWING.resize((480, 480), Image.Resampling.LANCZOS), (120, 60))
    ImageDraw.Draw(page).text((30, 780), "Drawn in 2027", "black", font_size=40)
    return page


def on_a_table():
    table = Image.fromarray(data.coffee()).resize((1400, 1000))
    table.paste(signed(), (500, 80))
    return table


@pytest.mark.parametrize(
    "picture", [signed, on_a_table, lambda: on_a_table().rotate(90, expand=True), lambda: ImageOps.invert(signed())]
)
def test_a_drawing_on_paper_reads_as_the_drawing_alone(s2f, picture):
    read, alone = (s2f.read(source) == 0 for source in (picture(), DRAWING))
    features = np.s_[100:210, 80:176]
    assert (ndimage.distance_transform_edt(~read)[features][alone[features]] <= 8).mean() > 0.9
    assert 0.7 < read.sum() / alone.sum() < 1.3


def test_the_frame_can_be_kept(s2f):
    assert not (s2f.read(signed().crop((0, 0, 650, 650)), keep_frame=True)[230:] == 0).any()


def test_a_photo_with_lines_all_around_it_is_no_drawing(s2f):
    picture = Image.new("RGB", (700, 700), "white")
    for offset in range(0, 700, 12):
        ImageDraw.Draw(picture).line((0, offset, 700, offset), "black", 2)
    picture.paste(Image.fromarray(samples.portrait()[40:180, 160:290]).convert("L"), (280, 280))
    with pytest.raises(InputError, match="a photo, add --photo"):
        s2f.read(picture)


@pytest.mark.slow
def test_a_box_overrides_the_frame(s2f, command, tmp_path):
    page = samples.save(signed().rotate(-90, expand=True), tmp_path / "page.png")
    x, y, side, degrees = s2f.head_box(page)
    np.testing.assert_array_equal(s2f.read(page, box=(x, y, side, degrees)), s2f.read(page))
    assert degrees == pytest.approx(90, abs=10)
    lines, alone = s2f.read(page, box=(550, 360, 480, 90)), s2f.read(DRAWING, keep_frame=True)
    assert (ndimage.distance_transform_edt(lines)[alone == 0] <= 2).mean() > 0.95
    command("sketch page.png --box 550,360,480,90 -o out.png")
    np.testing.assert_array_equal(Image.open("out.png"), s2f.decode(s2f.encode_prepared(lines[None]))[0])
    assert "does not lie on page.png" in command("sketch page.png --box 5000,360,480 -o other.png", 1)
