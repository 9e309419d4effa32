"""The warp renderer, on drawn faces whose photos are their masks' colours. The right picture is then known exactly."""

import cmath
import functools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from face_core import InputError, InputNotice
from face_core.io import masks
from face_core.parts import FACE
from face_core.photo import regions
from face_core.photo.crops import Crop, Photo
from face_core.photo.face import CANVAS, MARGIN, SIDE, Face
from fm_jax.photo.interface import Edit
from fm_jax.photo.warp import displacement, mouths, outlines
from fm_jax.photo.warp.api import WarpRenderer
from tests import samples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SKIN, NOSE, GLASSES, TEETH, HAIR = (FACE.names.index(name) for name in ("skin", "nose", "glasses", "mouth", "hair"))
COLOURS = 40 + FACE.palette() // 2
COVERS = ("glasses", "hat", "earring", "necklace")


@functools.cache
def drawn(*wanted, without=COVERS, skip=0):
    return samples.face_with(
        "l_eye", "r_eye", "l_brow", "r_brow", "hair", *wanted, without=without, size=SIDE, skip=skip
    )


def face(mask):
    return Face("The face", Photo(COLOURS[mask]), Crop.middle(SIDE, SIDE), mask, None)


def render(target, mask):
    return WarpRenderer().render(Edit(target, mask, {}, {}))


def labels_of(pixels):
    return np.square(pixels[..., None, :].astype(np.int32) - COLOURS).sum(-1).argmin(-1)


def reshaped(mask, part, across, down, shift=0.0):
    """The part, stretched about its centre."""
    inside = masks.plane(mask, FACE.select(part))
    y, x = np.argwhere(inside).mean(0)
    matrix = np.array([[across, 0, x * (1 - across)], [0, down, y * (1 - down) + shift]])
    moved = cv2.warpAffine(mask * inside, matrix, mask.shape, flags=cv2.INTER_NEAREST)
    bare = np.where(inside, SKIN, mask)
    return np.where((moved > 0) & (bare == SKIN), moved, bare).astype(np.uint8)


def overlap(a, b, part):
    a, b = (np.isin(mask, FACE.select(part)) for mask in (a, b))
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize(
    ("part", "change"),
    [("nose", (1.3, 0.9)), ("l_eye", (1.2, 1.3)), ("r_brow", (0.8, 1.2, -7)), ("mouth", (0.8, 1.25))],
)
def test_a_feature_takes_its_new_shape_and_the_rest_stays(part, change):
    old = drawn()
    new, target = reshaped(old, part, *change), face(old)
    result = render(target, new)
    assert overlap(old, new, part) < 0.8 < 0.85 < overlap(labels_of(result), new, part)
    far = ~regions.grown(masks.plane(old, FACE.select(part)) | (old != new), 60)
    np.testing.assert_array_equal(result[far], target.photo.pixels[far])


def test_no_edit_changes_no_pixel():
    np.testing.assert_array_equal(render(face(drawn()), drawn()), COLOURS[drawn()])


@settings(max_examples=12)
@given(
    st.sampled_from(["nose", "mouth", "l_eye", "l_brow"]), st.floats(0.3, 2.5), st.floats(0.3, 2.5), st.floats(-15, 15)
)
def test_a_displacement_never_folds(part, across, down, shift):
    old, new = (np.pad(mask, MARGIN) for mask in (drawn(), reshaped(drawn(), part, across, down, shift)))
    moves = displacement.fit(outlines.match(new, old))
    (xy, xx), (yy, yx) = (np.gradient(moves[..., axis], displacement.CELL) for axis in (0, 1))
    assert ((1 + xx) * (1 + yy) - xy * yx).min() > 0


def test_a_tilted_photo_is_moved_where_it_lies():
    old = drawn()
    new, crop = reshaped(old, "nose", 1.4, 1), Crop(900 + 700j, cmath.rect(500, 0.4))
    placed = Face("", Photo(np.zeros((1500, 1700, 3), np.uint8)), crop, old, None).to_photo(old)
    target = Face("", Photo(COLOURS[placed]), crop, old, None)
    result = render(target, new)
    assert overlap(labels_of(Photo(result).cut(crop, SIDE)), new, "nose") > 0.88
    assert (result != target.photo.pixels).any(-1).mean() < 0.02


def test_shutting_a_smile_is_refused_and_shut_lips_stay_so():
    smile = reshaped(drawn("mouth"), "mouth", 1, 1.5)
    shut = mouths.shut(smile)
    assert (smile == TEETH).sum() > 300 and not (shut == TEETH).any()
    assert all((shut == lip).sum() == (smile == lip).sum() for lip in FACE.select("lips"))
    with pytest.raises(InputError, match=r"cannot add or remove mouth.*painter"):
        render(face(smile), shut)
    with pytest.warns(InputNotice, match="lips stay shut.*painter"):
        np.testing.assert_array_equal(render(face(shut), smile), COLOURS[shut])


@pytest.mark.parametrize(("label", "rows"), [(GLASSES, slice(225, 260)), (HAIR, slice(330, 470))])
def test_what_no_photo_shows_is_refused_with_the_painters_name(label, rows):
    new = drawn().copy()
    new[rows, 170:340] = label
    with pytest.raises(InputError, match=f"cannot add or remove {FACE.names[label]} in The face.*painter"):
        render(face(drawn()), new)


def test_inpainting_keeps_a_plain_colour_and_ignores_the_rest():
    known = np.indices((CANVAS, CANVAS))[1] < 40
    values = np.where(known[..., None], np.float32([10, 20, 30]), np.float32(255))
    np.testing.assert_allclose(regions.inpainted(values, known), np.broadcast_to([10, 20, 30], values.shape), rtol=1e-3)


@given(st.integers(0, 2**32), st.floats(0, 0.3), st.sampled_from([1, 2.5, 4, 10]))
def test_the_quick_forms_equal_those_by_distance(seed, share, pixels):
    region = np.pad(np.random.default_rng(seed).random((12, 30)) < share**2, ((25, 0), (3, 40)))
    distance = regions.distance_to(region)
    np.testing.assert_array_equal(regions.grown(region, pixels), distance <= pixels)
    np.testing.assert_array_equal(regions.shrunk(~region, pixels), distance > pixels)
    np.testing.assert_allclose(
        regions.faded(region, 5, pixels), regions.ramp((distance - pixels).clip(0), 5), atol=1e-5
    )
