"""A face's wider canvases, its matte and its small copy, on plain shapes with known labels."""

import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from face_core import InputError
from face_core.data import backdrops
from face_core.parts import FACE
from face_core.photo.crops import Crop, Photo
from face_core.photo.face import CANVASES, Face
from face_core.photo.finishing import finished
from tests import samples

HAIR = FACE.names.index("hair")
CROP = Crop(400 + 400j, 128)


def dark_is_hair(photo, crop, side):
    return np.uint8(HAIR) * (photo.cut(crop, side)[..., 0] < 128)


def head(radius, shape=(800, 800), crop=CROP):
    """A dark disc on white."""
    y, x = np.indices(shape) + 0.5
    pixels = np.where(abs(x + 1j * y - crop.centre) < radius, 30, 255).astype(np.uint8)
    return Face("", Photo(np.dstack([pixels] * 3)), crop, None, dark_is_hair)


@pytest.mark.parametrize(("radius", "side"), list(zip([150, 200, 300], CANVASES, strict=True)))
def test_all_the_hair_is_labelled_on_the_least_canvas_that_holds_it(radius, side):
    face = head(radius)
    assert face.head_side == side
    assert ((face.photo_mask() == HAIR) != (face.photo.pixels[..., 0] < 128)).mean() < 0.002


def test_hair_that_only_the_photos_reflection_shows_widens_nothing():
    assert head(150, (300, 800), Crop(400 + 150j, 128)).head_side == CANVASES[0]


def test_a_matte_has_the_strands_that_the_labels_lack():
    pixels = (face := head(100)).photo.pixels.copy()
    pixels[400, 495:503], pixels[380, 495:501] = 30, 142
    matte = Face("", Photo(pixels), CROP, None, lambda _, *view: dark_is_hair(face.photo, *view)).matte()
    assert matte[400, 502] > 200 and 80 < matte[380, 500] < 150 and not matte[390, 502:].any()
    assert (matte[320:480, 380:420] == 255).all()


@given(st.floats(-3.14, 3.14), st.floats(30, 500), st.floats(0, 700))
def test_a_reduced_face_shows_the_same_and_knows_where_its_photo_ends(turn, radius, x):
    face = head(0.8 * radius, (600, 700), Crop(x + 300j, cmath.rect(radius, turn)))
    object.__setattr__(face, "known_mask", np.zeros((512, 512), np.uint8))
    views = [(own.photo, own.canvas_of(CANVASES[-1])) for own in (face, face.reduced())]
    seen, seen_reduced = (photo.covers(canvas, 256) for photo, canvas in views)
    assert (seen != seen_reduced).mean() < 0.01 and views[1][1].side <= CANVASES[-1] + 1e-6
    assert cv2.absdiff(*(photo.cut(canvas, 256) for photo, canvas in views))[seen].mean() < 2


@pytest.mark.parametrize(("radius", "opacity"), [(120, 255), (80, 0)])
def test_a_cut_outs_opacity_follows_its_new_outline(radius, opacity):
    old, new = head(100), head(radius).photo.pixels
    alpha = 255 * (old.photo.pixels[..., 0] < 128).view(np.uint8)
    ring = np.s_[400, min(radius, 100) + 403 : max(radius, 100) + 397, 3]
    assert (finished(Face("", old.photo, CROP, None, dark_is_hair, alpha), new.copy())[ring] == opacity).all()
    opaque = Face("", old.photo, CROP, None, dark_is_hair, np.full_like(alpha, 255))
    assert (finished(opaque, new.copy())[..., 3] == 255).all()


def test_backdrops_are_a_folders_middle_squares(tmp_path):
    assert backdrops.frozen("", 8) == {}
    with pytest.raises(InputError, match="has 0"):
        backdrops.frozen(str(tmp_path), 8)
    samples.save(np.pad(np.full((20, 20), 200, np.uint8), ((0, 0), (10, 10))), tmp_path / "wall.png")
    np.testing.assert_allclose(backdrops.frozen(str(tmp_path), 8)["backdrops"][0, :, 1:-1], 200, atol=3)
