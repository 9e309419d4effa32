"""The shipped parser and the alignment around it, on a public-domain portrait and on generated faces."""

import cmath
import io
import math

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import fm_jax
from configs import parser as presets
from face_core import InputError, InputNotice
from face_core.io import masks
from face_core.parts import FACE
from face_core.photo.crops import Crop, Photo
from face_core.photo.parser import augment, task
from tests import samples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def parser():
    return fm_jax.Parser.load()


@pytest.fixture(scope="module")
def upright(parser):
    return parser.find(samples.portrait())


def centre(mask, part):
    rows, columns = np.nonzero(masks.plane(mask, FACE.select(part)))
    return complex(columns.mean() + 0.5, rows.mean() + 0.5)


def test_the_shipped_weights_are_small_and_carry_the_notice(parser):
    assert (parser.shipped / "weights.safetensors").stat().st_size <= 7e6
    assert "non-commercial" in parser.description["notice"] and parser.description["data"]["split"] == "frankenmask"


@given(st.floats(-math.pi, math.pi), st.floats(20, 150), st.integers(-20, 20))
def test_a_point_lies_where_its_crop_says(turn, half_side, shift):
    crop, point = Crop(200 + shift + 190j, cmath.rect(half_side, turn)), 0.3 - 0.2j
    where = crop.within(Crop(point, 1)).centre
    y, x = np.indices((401, 403)) + 0.5
    blob = 255 * np.exp(-np.square(abs(x + 1j * y - where) / (0.15 * half_side)))
    cut = Photo(np.dstack([blob] * 3).astype(np.uint8)).cut(crop, 48)[..., 0].astype(float)
    y, x = (np.indices(cut.shape) + 0.5) / 24 - 1
    assert np.average(x + 1j * y, weights=cut) == pytest.approx(point, abs=0.004)
    box, back = crop.spread(cut.astype(np.float32), blob.shape, cv2.INTER_LINEAR)
    assert np.abs(back - blob[box]).max() < 25


def test_outside_the_photo_is_reflected_and_blurred():
    noise = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    cut = Photo(noise).cut(Crop(64j, 64), 128)
    np.testing.assert_array_equal(cut[:, 66:], noise[:, 2:64])
    assert cut[:, :50].std() < 10 and cut[:, :50].mean() == pytest.approx(127, abs=5)


def test_an_aligned_face_that_the_detector_misses_is_found_by_its_labels(upright, monkeypatch):
    parser = fm_jax.Parser.load()
    monkeypatch.setattr(parser.detector, "search", lambda photo: iter(()))
    assert parser.find(aligned := upright.aligned(256)).is_whole_photo
    assert not parser.faces(aligned[::-1]) and not parser.faces(aligned[:, 40:]) and not parser.faces(0 * aligned)


def test_the_mask_lies_over_the_photo_and_the_aligned_one_as_celebas(parser, upright):
    mask = parser(samples.portrait())
    assert mask.shape == (512, 512) and mask.dtype == np.uint8
    for part, place in {"r_eye": 204 + 101j, "l_eye": 246 + 103j, "mouth": 223 + 146j}.items():
        assert abs(centre(mask, part) - place) < 5
    eyes = [centre(upright.mask, part) / 512 for part in ("r_eye", "l_eye")]
    assert eyes == pytest.approx([0.38 + 0.47j, 0.62 + 0.47j], abs=0.02)
    np.testing.assert_array_equal(parser(upright, aligned=True), upright.mask)


@pytest.mark.slow
@pytest.mark.parametrize("tilt", [20, -20, 45, 90])
def test_a_tilted_face_off_centre_in_12_megapixels(parser, upright, tilt):
    frame = Image.new("RGB", (4000, 3000), "gray")
    head = Image.fromarray(samples.portrait()[:300, 74:374]).resize((1500, 1500), Image.Resampling.BICUBIC)
    frame.paste(head.rotate(tilt, Image.Resampling.BICUBIC, fillcolor="gray"), (2400, 100))
    face = parser.find(frame)
    assert abs(face.crop.axis / upright.crop.axis / cmath.rect(5, -math.radians(tilt)) - 1) < 0.06
    features = [
        masks.plane(mask, FACE.select_distinct(["nose", "mouth", "eyes"])) for mask in (face.mask, upright.mask)
    ]
    assert np.all(features, 0).sum() > 0.75 * np.any(features, 0).sum()


def test_a_forehead_is_no_face(parser):
    with pytest.raises(InputError, match="No face was found"):
        parser(samples.portrait()[:104, 150:300])


def test_an_aligned_photo_is_its_own_crop(parser):
    face = parser.find(samples.generated_face())
    assert face.is_whole_photo and parser(face).shape == (128, 128)
    np.testing.assert_array_equal(face.aligned(128), samples.generated_face())
    assert parser(np.stack([samples.generated_face()] * 2)).shape == (2, 128, 128)


def saved(picture, format, **options):
    buffer = io.BytesIO()
    picture.save(buffer, format, **options)
    return Image.open(buffer)


def turned_by_exif(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(picture.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)


WAYS_TO_SAVE = {
    "turned by EXIF": turned_by_exif,
    "CMYK": lambda picture: saved(picture.convert("CMYK"), "JPEG", quality=95),
    "RGBA": lambda picture: picture.convert("RGBA"),
    "palette": lambda picture: picture.quantize(),
    "grey": lambda picture: picture.convert("L"),
    "16-bit grey": lambda picture: saved(Image.fromarray(np.asarray(picture.convert("L")) * np.uint16(257)), "PNG"),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_a_photo_as_users_save_it(parser, upright, way):
    picture = WAYS_TO_SAVE[way](Image.fromarray(samples.portrait()))
    assert masks.is_photo(picture, FACE)
    assert parser.find(picture).crop == pytest.approx(upright.crop, abs=5)


@pytest.mark.parametrize(
    "picture",
    [data.coffee, data.brick, data.rocket, lambda: np.zeros((300, 300), np.uint8), lambda: np.ones((1, 900), np.uint8)],
)
def test_no_face_is_an_error(parser, picture):
    with pytest.raises(InputError, match="No face was found in The photo"):
        parser(picture())
    assert parser.faces(picture()) == []


def test_of_two_faces_the_largest_is_taken_and_the_other_can_be_chosen(parser):
    frame, head = Image.new("RGB", (800, 450), "gray"), Image.fromarray(samples.portrait()[:300, 74:374])
    frame.paste(head, (0, 100))
    frame.paste(head.resize((450, 450)), (350, 0))
    with pytest.warns(InputNotice, match=r"several faces: 1 at x 5\d\d, y 1\d\d, 2 at x 1\d\d, y 2\d\d.*--face"):
        assert parser.find(frame).crop.centre.real > 400
    assert parser.find(frame, 2).crop.centre.real < 400
    assert [face.crop for face in parser.faces(frame)] == [parser.find(frame, number).crop for number in (1, 2)]
    with pytest.raises(InputError, match=r"has no face 3\. Its faces are: 1 at"):
        parser.find(frame, 3)
    with pytest.raises(InputError, match="counted from 1"):
        parser.find(frame, 0)


@pytest.mark.parametrize("seed", range(4))
def test_augmentation_moves_photo_and_mask_together(seed):
    mask = samples.face_with("l_eye", "r_eye", size=128)
    is_nose = np.dstack([mask == FACE.select("nose")[0]] * 3)
    photo, labels, counted = jax.jit(augment.augment)(
        np.where(is_nose, 0.9, -0.9), mask, jax.random.key(seed), jnp.asarray(FACE.mirrored())
    )
    bright = np.where(np.asarray(photo).mean(-1) > np.asarray(photo).mean((0, 1)).mean() + 0.5, FACE.select("nose"), 0)
    assert abs(centre(bright, "nose") - 2 * centre(np.asarray(labels), "nose")) < 1
    assert centre(np.asarray(labels), "l_eye").real > centre(np.asarray(labels), "r_eye").real and counted.mean() > 0.4


@pytest.mark.slow
def test_a_wide_view_shows_a_smaller_face_where_its_labels_say(monkeypatch):
    monkeypatch.setattr(augment, "degraded", lambda photo, key: photo)
    mask = samples.face_with("hair", size=64)
    photo = np.dstack([np.where(mask == FACE.select("nose")[0], 1.0, -1.0)] * 3)
    vary = jax.vmap(lambda key: augment.augment(photo, mask, key, FACE.mirrored(), None, 0 * photo - 1, 2.5))
    photos, labels, is_known = jax.device_get(jax.jit(vary)(jax.random.split(jax.random.key(0), 40)))
    shown, is_nose = photos[..., 0].reshape(-1, 32, 2, 32, 2).mean((2, 4)), labels == FACE.select("nose")[0]
    assert shown[is_nose].mean() > 0.5 and shown[~is_nose & is_known].mean() < -0.98
    assert np.sort(areas := is_nose.sum((1, 2)))[2] < np.median(areas) / 2


def test_a_neighbour_is_background_and_never_hides_the_face(monkeypatch):
    monkeypatch.setattr(augment, "degraded", lambda photo, key: photo)
    mask, light = samples.face_with("hair", "cloth", size=64), np.ones((64, 64, 3), np.float32)
    keys, vary = jax.random.split(jax.random.key(0), 40), jax.vmap(augment.augment, (None, None, 0, None, None))
    (photos, labels, is_known), (_, alone, _) = (
        jax.device_get(jax.jit(vary)(-light, mask, keys, FACE.mirrored(), other)) for other in ((light, mask), None)
    )
    is_face = masks.plane(alone, FACE.select_distinct(["skin", "nose", "eyes", "mouth"]))
    is_other = photos[..., 0].reshape(-1, 32, 2, 32, 2).min((2, 4)) > 0.9
    assert (labels == alone)[is_face].all() and (labels != alone).any()
    assert is_other.any() and not labels[is_other].any() and is_known[is_other].all()


def test_the_losses_follow_their_formulas():
    labels = np.array([[[0, 1], [1, 2]]], np.uint8)
    terms = task.losses(jnp.zeros((1, 2, 2, 4)), labels, labels < 2)
    assert terms["cross_entropy"] == pytest.approx(math.log(4))
    assert terms["dice"] == pytest.approx(1 - (1.5 / 2.75 + 2 / 3.75) / 2)


@pytest.mark.slow
def test_a_parser_of_other_classes_takes_the_middle_square(tmp_path):
    stripes = np.indices((64, 64))[0].astype(np.uint8) // 22
    for name in "abcdefgh":
        samples.save(np.dstack([100 * stripes] * 3), tmp_path / f"raw/images/{name}.jpg")
        samples.save(stripes, tmp_path / f"raw/labels/{name}.png")
    config = presets.get_config("tiny")
    config.update(num_train_steps=0)
    config.data.dir = str(tmp_path / "raw")
    fm_jax.train(config, tmp_path / "run")
    own = fm_jax.Parser.load(tmp_path / "run")
    mask = own(data.coffee())
    assert len(own.classes) == 3 and mask.shape == (400, 600) and mask.max() < 3
    assert not mask[:, :100].any() and not mask[:, 500:].any()
    with pytest.raises(InputError, match="are not the parser's"):
        fm_jax.PhotoEditor(parser=own)
