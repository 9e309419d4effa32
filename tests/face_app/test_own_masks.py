"""True masks go in with photos, and edited masks come out with them."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fm_jax
from face_core import InputError
from face_core.io import images, masks
from face_core.parts import FACE
from tests import samples

pytestmark = pytest.mark.slow
HAIR, HAT = map(FACE.names.index, ("hair", "hat"))
EXAMPLES = samples.ROOT / "face_app/studio/static/examples"


@pytest.fixture(scope="module")
def editor():
    return fm_jax.PhotoEditor()


def pixels(path):
    return np.asarray(Image.open(path))


@pytest.mark.parametrize("is_aligned", [False, True])
def test_a_true_mask_lies_over_the_photo_or_its_crop_at_any_size(editor, is_aligned):
    parsed = editor.read(samples.portrait())
    true = np.where((labels := editor.parser(parsed, aligned=is_aligned)) == HAIR, HAT, labels)
    face = editor.read(samples.portrait(), mask=images.resize_labels(true, 768, 768))
    assert (face.mask == np.where(parsed.mask == HAIR, HAT, parsed.mask)).mean() > 0.97
    with pytest.raises(InputError, match="fits neither"):
        editor.read(samples.portrait(), mask=images.resize_labels(true, 512, 400))


def test_swap_takes_true_masks_and_saves_the_one_that_it_drew(editor, command, tmp_path):
    samples.save(samples.portrait(), tmp_path / "me.png")
    true = editor.parser(samples.portrait())
    true[300:320, 220:240], donor = FACE.names.index("cloth"), editor.parser(friend := EXAMPLES / "face-2.jpg")
    masks.save_mask(true, FACE, "true.png")
    masks.save_mask(np.where(donor == HAIR, 0, donor), FACE, "bald.png")
    command(line := f"swap me.png hair={friend} --mask true.png --save-mask -o out.png")
    saved, seen = pixels("out_mask.png") == HAIR, editor.parser("out.png") == HAIR
    assert (saved & seen).sum() > 0.75 * (saved | seen).sum()
    command(f"{line} --donor-mask hair=bald.png")
    assert (pixels("out_mask.png") == HAIR).sum() < saved.sum() / 4

    Path("out_mask.png").write_text("The user's own.")
    assert "files that it did not write" in command(line, 1)
    assert "is a mask already" in command("swap me.png hair=true.png --donor-mask hair=true.png -o other.png", 1)
    assert "need a photo" in command("swap true.png hair=true.png --save-mask -o other.png", 1)


def test_augment_writes_seeded_pairs_of_training_faces_that_prepare_reads(editor, command, tmp_path):
    for number, subset in (1, "train"), (2, "train"), (3, "train"), (4, "test"):
        photo = Image.open(EXAMPLES / f"face-{number}.jpg").resize((256, 256))
        samples.save(photo, tmp_path / f"raw/{subset}/images/{subset}{number}.png")
        masks.save_mask(editor.parser(photo), FACE, tmp_path / f"raw/{subset}/labels/{subset}{number}.png")
    for count in 4, 2:
        command(f"augment raw out{count} --count {count}")
    rows = list(csv.DictReader(Path("out4/sources.csv").read_text().splitlines()))
    for row in rows:
        name, target, *donors = filter(None, row.values())
        assert donors and target not in donors and all(face.startswith("train") for face in (target, *donors))
        photo = pixels(f"out4/images/{name}.png")
        assert (photo != pixels(f"raw/train/images/{target}.png")).any()
        assert (pixels(f"out4/labels/{name}.png") == editor.parser.as_framed(photo)).mean() > 0.85
    np.testing.assert_array_equal(*(pixels(f"out{count}/images/{rows[1]['name']}.png") for count in (4, 2)))
    assert "with a mask: 4" in command("prepare out4 data --sketches none")
    assert "is not empty" in command("augment raw out4 --count 1", 1)
