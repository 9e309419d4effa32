"""Edits of photos with the shipped weights, from Python and as users type them."""

import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

import fm_jax
from face_core import InputError
from face_core.io import images, masks
from face_core.parts import FACE
from face_core.photo import regions
from fm_jax.photo.warp import mouths
from reference import parity
from tests import samples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
HEAD = np.s_[20:230, 120:330]


@pytest.fixture(scope="module")
def editor():
    return fm_jax.PhotoEditor()


@pytest.fixture(scope="module")
def me(editor):
    return editor.read(samples.portrait())


@pytest.fixture(scope="module")
def friend(editor):
    return editor.read(samples.generated_face())


@pytest.fixture(scope="module")
def sean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sean") / "export"
    fm_jax.Renderer.from_torch(parity.state_dict("sean_narrow")).save(folder)
    return folder


@pytest.fixture
def faces(tmp_path, command, friend):
    """Runs a `faces` command in a folder that holds me.png, friend.jpg and mask.png."""
    samples.save(samples.portrait(), tmp_path / "me.png")
    samples.save(samples.generated_face(), tmp_path / "friend.jpg", quality=98)
    masks.save_mask(friend.mask, FACE, "mask.png")
    return command


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def assert_only_the_head_changed(result):
    changed = (result[..., :3] != samples.portrait()).any(-1)
    assert 100 < changed[HEAD].sum() == changed.sum()


@pytest.mark.filterwarnings("ignore:.*has no inner mouth")
@pytest.mark.parametrize("part", ["nose", "brows", "mouth"])
def test_the_result_parses_nearer_to_the_edited_mask(editor, me, friend, part):
    donor = editor.model.edit(friend.mask, big_nose=2) if part == "nose" else friend  # Their noses are much alike.
    result = editor.swap(me, **{part: donor})
    assert_only_the_head_changed(result)
    found, edited, original = (
        masks.plane(mask, FACE.select(part))
        for mask in (
            editor.parser(result),
            me.to_photo(editor.model.swap(me.mask, **{part: getattr(donor, "mask", donor)})),
            me.photo_mask(),
        )
    )
    assert (found != edited).sum() < (found != original).sum()


def test_masks_and_photos_mix(editor, me, friend):
    np.testing.assert_array_equal(editor.swap(me, nose=friend.mask), editor.swap(me, nose=friend))
    np.testing.assert_array_equal(editor.swap(friend.mask, nose=me), editor.model.swap(friend.mask, nose=me.mask))
    np.testing.assert_array_equal(editor.swap(skin=me), editor.model.compose(skin=me.mask))
    assert [result.shape for result in editor.swap([me, friend], nose=me)] == [(512, 512, 3), (128, 128, 3)]
    with pytest.raises(InputError, match=r"is a photo.*PhotoEditor"):
        editor.model.swap(samples.portrait(), nose=friend.mask)


@pytest.mark.parametrize("part", ["nose", pytest.param("hair", marks=pytest.mark.slow)])
def test_an_interpolation_runs_from_the_photo_to_the_swap(editor, me, friend, part):
    start, middle, end = editor.interpolate(me, friend, part, steps=3)
    np.testing.assert_array_equal(start, samples.portrait())
    np.testing.assert_array_equal(end, editor.swap(me, **{part: friend}))
    assert np.abs(middle - start.astype(int)).sum() < np.abs(end - start.astype(int)).sum()


def test_too_many_large_frames_are_refused(editor, me, monkeypatch):
    monkeypatch.setattr("face_core.photo.face.MAX_FRAME_PIXELS", 512 * 512 * 2)
    with pytest.raises(InputError, match="3 frames of The picture are past the limit"):
        editor.edit(me, big_nose=[0, 1, 2])


def test_swap_keeps_the_size_the_profile_and_the_alpha_and_turns_upright(faces):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112], alpha = 6, np.broadcast_to(np.where(np.arange(512) < 500, 255, 9), (512, 512)).astype(np.uint8)
    Image.fromarray(np.rot90(np.dstack([samples.portrait(), alpha]))).save("me.png", exif=exif, icc_profile=profile)
    for suffix in "png", "jpg":
        faces(f"swap me.png nose=friend.jpg -o out.{suffix}")
        with Image.open(f"out.{suffix}") as image:
            assert image.size == (512, 512) and image.info["icc_profile"] == profile and not image.getexif()
    assert_only_the_head_changed(pixels("out.png"))
    np.testing.assert_array_equal(pixels("out.png")[..., 3], alpha)


def test_align_keeps_what_was_erased(faces):
    alpha = np.full((512, 512), 255, np.uint8)
    alpha[:, 280:] = 0
    samples.save(np.dstack([samples.portrait(), alpha]), Path("erased.png"))
    faces("align erased.png -o crop.png")
    assert (pixels("crop.png")[:, -20:] == (255, 255, 255, 0)).all() and pixels("crop.png")[:, :256, 3].min() == 255


@pytest.mark.slow
def test_a_grey_photo_stays_grey(editor, friend):
    grey = np.asarray(Image.fromarray(samples.portrait()).convert("L"))
    result = editor.swap(grey, hair=friend)
    assert (result[..., 0] != grey).sum() > 1000 and not np.ptp(result, axis=-1).any()


@pytest.mark.slow
def test_render_draws_an_edited_mask_of_the_crop_or_of_the_whole_photo(faces, editor, me):
    edited = editor.model.edit(me.mask, big_nose=2)
    nose = me.to_photo(edited) == FACE.names.index("nose")
    masks.save_mask(edited, FACE, "crop.png")
    masks.save_mask(np.where(nose, np.uint8(FACE.names.index("nose")), me.photo_mask()), FACE, "whole.png")
    for name in "crop", "whole":
        faces(f"render me.png {name}.png -o {name}-drawn.png")
    np.testing.assert_array_equal(pixels("crop-drawn.png"), editor.edit(me, big_nose=2))
    assert_only_the_head_changed(pixels("whole-drawn.png"))


@pytest.mark.slow
def test_the_painter_draws_what_the_warp_cannot_and_keeps_the_rest(faces, editor, me):
    editor.renderer.save("copy")
    faces("edit me.png eyeglasses=1 --renderer copy -o glasses.png")
    assert_only_the_head_changed(pixels("glasses.png"))
    np.testing.assert_array_equal(pixels("glasses.png"), editor.edit(me, eyeglasses=1))
    faces("swap me.png hair=friend.jpg -o hair.png")
    changed = (pixels("hair.png") != samples.portrait()).any(-1)
    assert changed[me.photo_mask() == FACE.names.index("hair")].mean() > 0.9 and not changed[330:].any()
    faces("edit me.png big_nose=1 --renderer warp -o nose.png")
    np.testing.assert_array_equal(pixels("nose.png"), editor.edit(me, big_nose=1))


@pytest.mark.slow
@pytest.mark.parametrize(("attribute", "part"), [("eyeglasses", "glasses"), ("bangs", "hair")])
def test_the_parser_sees_what_is_painted_without_a_donor(editor, me, attribute, part):
    before, wanted, seen = (
        mask == FACE.names.index(part)
        for mask in (
            me.photo_mask(),
            me.to_photo(editor.model.edit(me.mask, **{attribute: 1})),
            editor.parser(editor.edit(me, **{attribute: 1})),
        )
    )
    assert (wanted & ~before).sum() > 300 and seen[wanted & ~before].mean() > 0.5


@pytest.mark.slow
def test_the_painter_shuts_a_smile(editor, me):
    teeth = FACE.names.index("mouth")
    before, after = me.photo_mask() == teeth, editor.parser(editor.render(me, mouths.shut(me.mask))) == teeth
    assert before.sum() > 100 and after.sum() < 0.05 * before.sum()


@pytest.mark.slow
def test_new_glasses_show_the_persons_own_face_under_other_hair(editor, me, friend):
    worn = editor.model.edit(editor.model.swap(me.mask, hair=friend.mask), eyeglasses=1)
    lenses = regions.shrunk(me.to_photo(worn) == FACE.names.index("glasses"), 3)
    both, alone = editor.render(me, worn, {"hair": friend}), editor.edit(me, eyeglasses=1)
    assert lenses.sum() > 100 and np.abs(both.astype(int) - alone)[lenses].mean() < 8


def test_a_renderer_may_place_a_donors_hair_unless_it_was_reshaped(editor, me, friend):
    class Recorder:
        def render(self, edit):
            self.own = edit.mask_with_own_hair
            return edit.target.photo.pixels.copy()

    recording = fm_jax.PhotoEditor(editor.model, editor.parser, recorder := Recorder())
    recording.swap(me, hair=friend)
    np.testing.assert_array_equal(recorder.own, me.mask)
    recording.swap(me, hair=friend, nose=friend)
    assert (recorder.own != me.mask).any() and (recorder.own[:200] == me.mask[:200]).all()
    painted = editor.model.swap(me.mask, hair=friend.mask).copy()
    painted[300:400, 200:300] = FACE.names.index("hair")
    recording.render(me, painted, {"hair": friend})
    assert recorder.own is None


@pytest.mark.slow
def test_a_films_frames_are_held_once(editor):
    large = editor.read(
        np.pad(samples.generated_face().repeat(4, 0).repeat(4, 1), ((600,) * 2, (600,) * 2, (0, 0)), "edge")
    )
    editor.edit(large, big_nose=[0, 1])
    tracemalloc.start()
    frames = editor.edit(large, big_nose=np.linspace(0, 1, 12))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert frames.nbytes < peak < 1.7 * frames.nbytes


def test_sliders_and_films(faces):
    faces("edit me.png big_nose=2 -o one.png")
    faces("edit me.png big_nose=0:2 --steps 2 -o strip.png")
    np.testing.assert_array_equal(pixels("strip.png"), np.hstack([samples.portrait(), pixels("one.png")]))
    faces("interpolate friend.jpg me.png --parts nose,mouth --steps 3 -o film.gif")
    with Image.open("film.gif") as film:
        assert (film.n_frames, film.size) == (3, (128, 128))


@pytest.mark.parametrize(("suffix", "longest"), [("webp", 16_383), ("jpg", 65_500), ("gif", 65_535)])
def test_a_strip_that_its_format_cannot_hold_is_refused(tmp_path, suffix, longest):
    images.save(np.zeros((1, 2, longest, 3), np.uint8), tmp_path / f"fits.{suffix}")
    shape = (1, 2, longest + 1, 3) if suffix == "gif" else (2, 2, longest // 2 + 1, 3)
    with pytest.raises(InputError, match=f"holds {longest:,}"):
        images.save(np.zeros(shape, np.uint8), tmp_path / f"long.{suffix}")
    assert [path.stem for path in tmp_path.iterdir()] == ["fits"]


def test_a_folder_keeps_its_formats_and_names_what_fails(faces, tmp_path):
    for name, picture in ("a.jpg", samples.portrait()), ("b.png", samples.generated_face()), ("c.png", samples.face(0)):
        samples.save(picture, tmp_path / "in" / name)
    samples.save(samples.portrait()[260:], tmp_path / "in/d.jpg")
    printed = faces("swap in nose=mask.png -o out", 1)
    assert "c.png is a mask among photos" in printed and "No face was found in in/d.jpg" in printed
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.jpg", "b.png"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("edit me.png eyeglasses=1 --renderer warp -o out.png", "cannot add or remove glasses"),
        ("swap me.png nose=friend.jpg --style nose=friend.jpg -o out.png", "For nose, use the SEAN renderer"),
        ("swap me.png nose=mask.png --style hair=friend.jpg --renderer warp -o out.png", "takes no styles"),
        ("swap me.png nose=friend.jpg -o friend.jpg", "is one of the inputs"),
        ("swap me.png nose=mask.png --style hair=friend.jpg -o friend.jpg", "is one of the inputs"),
        ("swap mask.png nose=friend.jpg -o out.jpg", "keeps class ids exact"),
        ("swap mask.png nose=friend.jpg --renderer warp -o out.png", "need a photo as the target"),
        ("swap me.png nose=friend.jpg --donor-face 2 -o out.png", "friend.jpg has no face 2"),
        ("swap me.png nose=friend.jpg --donor-face hair=1 -o out.png", "for a part that has a donor"),
        ("render mask.png -o out.png", "No SEAN weights are shipped"),
        ("swap cut.jpg nose=friend.jpg -o out.jpg", "cut.jpg cannot be read as a picture: image file is truncated"),
        ("align me.png --size=-4 -o out.png", "--size is -4 x -4"),
        ("align me.png --size 0 -o out.png", "--size is 0 x 0"),
        ("layout sean mask.png me.png -o .", "exists already"),
    ],
)
def test_mistakes_are_named_and_write_nothing(faces, tmp_path, line, message):
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "friend.jpg").read_bytes()[:3000])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in faces(line, 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_parse_align_and_evaluate(faces, me, tmp_path):
    assert "--aligned" in faces("parse me.png -o whole.png")
    faces("parse me.png --aligned -o crop.png")
    faces("align me.png -o raw/images/me.png")
    for path, expected in ("whole.png", me.photo_mask()), ("crop.png", me.mask), ("raw/images/me.png", me.aligned()):
        np.testing.assert_array_equal(pixels(path), expected)
    for number in range(30):
        samples.save(me.aligned(256), tmp_path / f"set/images/{number}.png")
        samples.save(me.mask, tmp_path / f"set/labels/{number}.png")
    printed = faces("evaluate parser --data set --json")
    assert json.JSONDecoder().raw_decode(printed)[0]["pixel_accuracy"] > 0.97


@pytest.mark.slow
def test_sean_draws_an_edit_into_the_photo_and_draws_masks(faces, sean, friend):
    faces(f"swap me.png nose=friend.jpg --renderer {sean} -o plain.png")
    faces(f"swap me.png nose=friend.jpg --style nose=friend.jpg --renderer {sean} -o styled.png")
    assert_only_the_head_changed(pixels("plain.png"))
    assert (pixels("plain.png") != pixels("styled.png")).any()
    faces(f"render mask.png hair=me.png --style friend.jpg --style-mask mask.png -m {sean} -o drawn.png")
    expected = fm_jax.Renderer.load(sean)(friend.mask, ("friend.jpg", "mask.png"), hair="me.png")
    np.testing.assert_array_equal(pixels("drawn.png"), expected)


LAYOUTS = {
    "sean": ["test/edited_labels/0.png", "test/images/0.jpg", "test/labels/0.png"],
    "inade": ["test/labels/0.png", "test/images/0.jpg", "test/instances/0.png"],
    "maskgan": ["test_label/0.png", "test_img/0.jpg", "test_labelref/0.png"],
    "scgan": ["CelebAMaskHQ-mask/0.png", "CelebA-HQ-img/0.jpg", "test_list.txt"],
}


@pytest.mark.parametrize("generator", LAYOUTS)
def test_layouts_for_other_generators(faces, tmp_path, me, friend, generator):
    faces(f"layout {generator} mask.png me.png -o out")
    mask, photo, *more = paths = [tmp_path / "out" / name for name in LAYOUTS[generator]]
    assert set((tmp_path / "out").rglob("*.*")) == {*paths, table := tmp_path / "out/names.csv"}
    assert list(csv.reader(table.read_text().splitlines()))[1] == ["0", "mask.png", "me.png"]
    np.testing.assert_array_equal(pixels(mask), friend.mask)
    assert np.abs(pixels(photo) - me.aligned().astype(int)).mean() < 2
    if generator in ("maskgan", "sean"):
        np.testing.assert_array_equal(pixels(more[0]), me.mask)
    if generator == "inade":
        np.testing.assert_array_equal(np.unique(friend.mask)[pixels(more[0])], friend.mask)


@pytest.mark.parametrize("quality", [30, 90])
def test_a_blurred_mask_is_not_taken_for_a_photo(tmp_path, quality):
    mask = samples.face(3)
    for name, picture in ("ids.jpg", mask), ("colours.jpg", FACE.palette()[mask]):
        with Image.open(samples.save(picture, tmp_path / name, quality=quality)) as image:
            assert not masks.is_photo(image, FACE)
            assert not masks.is_photo(image.resize((700, 700), Image.Resampling.BICUBIC), FACE)
