"""Commands on photos of several people, and on photos without masks."""

import numpy as np
import pytest
from PIL import Image

import fm_jax
from face_core.data import records
from face_core.io import masks
from face_core.parts import FACE
from tests import samples

pytestmark = pytest.mark.slow


def test_parse_all_marks_each_face_and_nothing_else(command, tmp_path):
    frame, head = Image.new("RGB", (900, 450), "gray"), Image.fromarray(samples.portrait()[:300, 74:374])
    frame.paste(head, (0, 100))
    frame.paste(head.resize((450, 450)), (450, 0))
    command(f"parse {samples.save(frame, tmp_path / 'two.png')} --all -o numbered.png")
    is_marked = (np.asarray(Image.open("numbered.png")) != frame).any(-1).any(0)
    crops = [face.crop.placement for face in fm_jax.Parser.load().faces(frame)]
    assert [x for x, *_ in crops] == pytest.approx([675, 150], abs=8) and not is_marked[250:550].any()
    assert all(is_marked[round(x - side / 4) : round(x + side / 4)].all() for x, _, side, _ in crops)
    assert "Leave out --aligned" in command("parse two.png --all --aligned -o other.png", 1)


def test_prepare_crops_and_labels_photos_and_never_tests_on_those_masks(command, tmp_path):
    raw = samples.plain_folder(tmp_path / "raw/test", "a").parent
    samples.save(samples.portrait(), raw / "test/images/b.png")
    samples.save(samples.portrait(), raw / "train/images/c.png")
    samples.save(np.full((300, 300, 3), 90, np.uint8), raw / "train/images/wall.png")
    report = command("prepare raw data --size 128 --parse")
    assert "model-labelled by the parser: 2" in report and "No face was found in train/images/wall.png" in report

    data = records.load(tmp_path / "data")
    names = [
        [data.ids[row] for row in rows] for fields in (["mask"], ["image"]) for rows in data.rows(fields, "folders")
    ]
    assert names == [["c"], ["a"], ["c"], ["a", "b"]]
    face = data.read([data.ids.index("c")], ["mask", "image"])
    is_nose = masks.plane(face["mask"][0], FACE.select("nose"))
    assert np.argwhere(is_nose).mean(0) == pytest.approx([72, 64], abs=5)
    assert face["image"][0][is_nose].mean(0) == pytest.approx(samples.portrait()[105:130, 218:232].mean((0, 1)), abs=15)
    assert "is not empty" in command("prepare raw data --size 128", 1)


def test_parse_gives_the_hairs_matte(command, tmp_path):
    command(f"parse {samples.save(samples.portrait(), tmp_path / 'me.png')} --matte -o matte.png")
    matte = np.asarray(Image.open("matte.png"))
    assert matte.shape == (512, 512) and matte[45, 220] == 255 and not matte[120, 224] and len(np.unique(matte)) > 100


def test_new_hair_goes_behind_a_neighbours_face(command, tmp_path):
    left, right = samples.portrait()[:300, 74:272], samples.portrait()[:300, 272:74:-1]
    both, donor = np.hstack([left, right]), samples.ROOT / "face_app/studio/static/examples/face-2.jpg"
    command(f"swap {samples.save(both, tmp_path / 'two.png')} hair={donor} --face 1 -o out.png")
    command("parse two.png --face 2 -o other.png")
    is_changed = (np.asarray(Image.open("out.png")) != both).any(-1)
    is_theirs = masks.plane(np.asarray(Image.open("other.png")), FACE.select_distinct(["skin", "eyes", "brows"]))
    assert is_changed.sum() > 3000 and is_changed[is_theirs].mean() < 0.03
