"""Attributes of a user's own photo."""

import numpy as np
import pytest
from PIL import Image

import fm_jax
import s2f_jax
from face_core import InputError
from tests import samples

pytestmark = pytest.mark.slow
CHEEKS = np.s_[112:128, 195:255]


@pytest.fixture(scope="module")
def s2f():
    return s2f_jax.S2FGAN.load()


@pytest.fixture(scope="module")
def me():
    return fm_jax.Parser.load().find(samples.portrait())


def test_only_the_face_changes_and_with_no_edit_nothing(s2f, me):
    darker, same, paler = s2f.edit_photo(me, pale_skin=[-2, 0, 2])
    np.testing.assert_array_equal(same, samples.portrait())
    assert darker[CHEEKS].mean() + 3 < same[CHEEKS].mean() < paler[CHEEKS].mean() - 3
    assert np.corrcoef(paler[CHEEKS].ravel(), same[CHEEKS].ravel())[0, 1] > 0.8
    rows, columns = np.nonzero((paler != same).any(-1))
    assert rows.min() > 20 and rows.max() < 215 and columns.min() > 130 and columns.max() < 320


def test_transparency_and_grey_are_kept(s2f):
    grey = Image.fromarray(samples.portrait()).convert("LA")
    grey.putalpha(200)
    result = s2f.edit_photo(grey, young=-2)
    assert (result[..., 3] == 200).all() and not np.ptp(result[..., :3], axis=-1).any()


def test_what_is_worn_is_left_to_the_painter(s2f, me, command, tmp_path):
    with pytest.raises(InputError, match="PhotoEditor"):
        s2f.edit_photo(me, bangs=2)
    samples.save(samples.portrait(), tmp_path / "me.png", dpi=(300, 300))
    command("sketch me.png --photo eyeglasses=0:2 --steps 2 -o strip.png")
    with Image.open("strip.png") as strip:
        np.testing.assert_array_equal(strip, np.hstack([me.photo.pixels, fm_jax.PhotoEditor().edit(me, eyeglasses=1)]))
        assert round(strip.info["dpi"][0]) == 300
    assert "has no face 2" in command("sketch me.png --photo --face 2 young=1 -o out.png", 1)
    assert "must be one of" in command("sketch me.png --photo face=2 -o out.png", 1)
