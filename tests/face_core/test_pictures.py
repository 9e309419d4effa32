"""Photos as cameras, phones and editors save them."""

import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageSequence, JpegImagePlugin

from face_core import InputError
from face_core.io import images
from face_core.photo import monochrome
from face_core.photo.crops import Crop, Photo
from face_core.photo.face import Face
from tests import samples

PHOTO = samples.portrait()[40:168, 160:288]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# Its tags for red and blue have changed places, so a picture that is read without it is plainly wrong.
SWAPPED = SRGB.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")


def linear_grey():
    """A profile whose one tag is a tone curve of gamma 1."""
    body = struct.pack(">I4sII", 1, b"kTRC", 144, 12) + b"curv" + bytes(8)
    return struct.pack(">I", 128 + len(body)) + SRGB[4:16] + b"GRAY" + SRGB[20:128] + body


def face(pixels, **more):
    return Face("", Photo(pixels), Crop.middle(*pixels.shape[:2]), np.zeros((1, 1)), None, **more)


def distance(a, b):
    return np.abs(np.asarray(a, int) - b).mean()


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_a_phones_formats_are_read_upright_and_a_cut_file_is_named(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6
    path = samples.save(np.rot90(PHOTO[:, :96]), tmp_path / f"a.{suffix}", exif=exif.tobytes(), quality=95)
    assert images.in_folder(tmp_path) == {"a": path} and distance(images.open_picture(path, ""), PHOTO[:, :96]) < 4
    with pytest.raises(InputError, match=r"half (cannot be read|is not a picture)"):
        images.open_picture(path.read_bytes()[: path.stat().st_size // 2], "half")


def test_a_grey_photos_profile_is_applied(tmp_path):
    path = samples.save(np.full((8, 8), 55, np.uint8), tmp_path / "a.png", icc_profile=linear_grey())
    assert distance(images.colours_and_alpha(images.open_picture(path, ""))[0], 128) < 2
    assert images.settings_of(path).profile is None


def test_a_cmyk_photos_profile_is_applied(tmp_path):
    """In this profile only black ink shows, so cyan is white."""
    corners = b"".join(bytes([255 - 127 * (corner % 2), 128, 128]) for corner in range(16))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + (np.eye(3) * 65536).astype(">i4").tobytes()
    table += bytes(range(256)) * 4 + corners + bytes(range(256)) * 3
    body = struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    profile = struct.pack(">I", 128 + len(body)) + SRGB[4:8] + b"\2\0\0\0prtrCMYKLab " + SRGB[24:128] + body
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(path := tmp_path / "a.tif", icc_profile=profile)
    assert distance(images.colours_and_alpha(images.open_picture(path, ""))[0], 255) < 2


def test_a_damaged_profile_is_passed_over(tmp_path):
    path = samples.save(PHOTO, tmp_path / "a.png", icc_profile=b"not a profile")
    np.testing.assert_array_equal(images.square(images.open_picture(path, ""), 128), PHOTO)


def test_donors_and_references_are_brought_into_one_profile(tmp_path):
    stored = np.ascontiguousarray(PHOTO[..., ::-1])
    assert distance(face(stored, profile=SWAPPED).in_profile(None).aligned(128), PHOTO) < 1
    assert distance(face(PHOTO).in_profile(SWAPPED).aligned(128), stored) < 1
    path = samples.save(stored, tmp_path / "a.png", icc_profile=SWAPPED)
    assert distance(images.square(images.open_picture(path, ""), 128), PHOTO) < 1


@pytest.mark.parametrize("suffix", ["gif", "bmp"])
def test_a_format_without_profiles_gets_srgb(tmp_path, suffix):
    source = samples.save(PHOTO[..., ::-1], tmp_path / "a.png", icc_profile=SWAPPED)
    images.save(np.ascontiguousarray(PHOTO[None, ..., ::-1]), tmp_path / f"b.{suffix}", images.settings_of(source))
    assert distance(images.open_picture(tmp_path / f"b.{suffix}", "").convert("RGB"), PHOTO) < 4


def test_a_gif_keeps_what_is_erased_and_what_is_still(tmp_path):
    frames = np.stack([np.dstack([PHOTO, np.tri(128, dtype=np.uint8) * 255])] * 2)
    frames[1, 100:, :20, :3] = 0, 255, 0
    images.save(frames, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as film:
        first, second = (np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(film))
    np.testing.assert_array_equal([first[..., 3], second[..., 3]], frames[..., 3])
    np.testing.assert_array_equal(*(frame[:100][frame[:100, :, 3] > 0] for frame in (first, second)))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("jpg", {"subsampling": 0, "dpi": (300, 300)}), ("jpg", {"subsampling": 2}), ("tif", {"dpi": (600, 600)})],
)
def test_a_result_is_saved_as_its_original_was(tmp_path, suffix, options):
    source = samples.save(PHOTO, tmp_path / f"a.{suffix}", **options)
    images.save(PHOTO, tmp_path / f"b.{suffix}", images.settings_of(source))
    with Image.open(tmp_path / f"b.{suffix}") as saved:
        assert saved.info.get("dpi") == options.get("dpi")
        assert JpegImagePlugin.get_sampling(saved) == options.get("subsampling", -1)


@pytest.mark.parametrize("lossless", [False, True])
def test_a_lossless_webp_stays_so(tmp_path, lossless):
    source = samples.save(PHOTO, tmp_path / "a.webp", lossless=lossless, icc_profile=SRGB)
    images.save(PHOTO, tmp_path / "b.webp", images.settings_of(source))
    assert np.array_equal(images.open_picture(tmp_path / "b.webp", ""), PHOTO) == lossless


def test_erased_colours_are_gone_as_soon_as_a_photo_is_read():
    erased = Image.fromarray(np.dstack([PHOTO, np.tri(128, dtype=np.uint8) * 255]))
    for colours in images.colours_and_alpha(erased)[0], images.square(erased, 128):
        np.testing.assert_array_equal(colours, np.where(np.tri(128)[..., None], PHOTO, 255))


def test_a_negative_size_is_refused():
    with pytest.raises(InputError, match="-5 x -5"):
        images.check_size(-5, -5, "The size")


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.85, 0.65), None])
def test_borrowed_colour_takes_the_tone_of_a_grey_or_sepia_photo(tint):
    photo = PHOTO if tint is None else (PHOTO.mean(-1, keepdims=True) * tint).round().astype(np.uint8)
    edited = photo.copy()
    edited[:20] = 200, 40, 220
    monochrome.keep_tone(face(photo), edited)
    np.testing.assert_array_equal(edited[20:], photo[20:])
    hue = edited[:20] / edited[:20, :, :1]
    np.testing.assert_allclose(hue, np.broadcast_to(tint or (1, 0.2, 1.1), hue.shape), atol=0.03)
