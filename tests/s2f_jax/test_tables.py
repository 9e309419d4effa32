"""S2FGAN's tables, with a model and a classifier whose right answers are known."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import special

import s2f_jax
from face_core import InputError
from face_core.classifier.evaluate import NamedClassifier
from face_core.data import procedural
from face_core.data.held_out import HeldOut
from face_core.metrics import networks
from s2f_jax.evaluation import baselines, edit_scores
from tests import features, samples

STORED = samples.ROOT / "tests/stored/version1/s2fgan/export"
TEST = HeldOut(procedural.dataset(400, 32), "seeded")
NAMES = "smiling", "male", "young"


class Sliders:
    """A face is its scores. `male` drags `young` along by half, and `young` itself turns back beyond 1.5."""

    attributes = NAMES

    def encode_prepared(self, sketches):
        return np.zeros((len(sketches), len(NAMES)))

    def edit(self, codes, smiling=0, male=0, young=0):
        return codes + np.stack(np.broadcast_arrays(smiling, male, male / 2 + np.sin(young)), -1)

    def decode(self, codes):
        return codes


class Reader:
    """Reads the scores back, in an order of its own."""

    attributes = NAMES[::-1]

    def __call__(self, faces):
        return faces[:, ::-1]


def test_leakage_is_how_far_the_other_attributes_move():
    found = edit_scores.edits(Sliders(), TEST, NamedClassifier("reader", Reader()), 2)
    assert [found[name]["edited"] for name in NAMES] == [1, 1, 1]
    dragged = special.expit(1) - 0.5
    assert [found[name]["leakage"] for name in NAMES] == pytest.approx([0, dragged / 2, 0])
    assert found["male"]["moves"] == pytest.approx({"smiling": 0, "male": special.expit(2) - 0.5, "young": dragged})


@pytest.mark.parametrize(("shift", "young"), [(1, 1), (3, 0)])
def test_a_slider_that_turns_back_is_not_monotonic(shift, young):
    found = edit_scores.sliders(Sliders(), TEST, NamedClassifier("reader", Reader()), shift)
    assert [found[name]["monotonic"] for name in NAMES] == [1, 1, young]
    assert found["male"]["slider"] == pytest.approx(shift * np.linspace(-1, 1, 5))


@pytest.fixture(scope="module")
def model():
    model = s2f_jax.S2FGAN.load(STORED)
    model.description["data"] = {**model.description["data"], "name": procedural.NAME, "digest": "procedural-100"}
    return model


class Brightness:
    """Sees every attribute in a bright picture."""

    attributes, resolution = NAMES[::-1], 8

    def __call__(self, faces):
        return np.tile(faces.mean((1, 2, 3))[:, None] - 128, len(NAMES))


@pytest.mark.slow
def test_another_methods_edits_are_scored_in_the_directions_that_it_was_given(tmp_path):
    count = baselines.write(tmp_path / "todo", TEST, NAMES, 0.3)
    with (tmp_path / "todo/edits.csv").open() as table:
        lines = list(csv.DictReader(table))
    assert count == len(lines) == len(list(tmp_path.glob("todo/rough/*"))) == len(TEST.rows(edit_scores.FIELDS))
    for name, sign in ("smiling", 1), ("young", -1):
        (folder := tmp_path / "drawn" / name).mkdir(parents=True)
        for line in lines:
            Image.new("L", (20, 20), 128 + 100 * sign * int(line[name])).save(folder / f"{line['name']}.jpg")
    baseline = baselines.Baseline(tmp_path / "drawn", TEST, NAMES)
    assert baseline.edit_accuracy(NamedClassifier("", Brightness())) == {"smiling": 1, "young": 0}

    next(folder.iterdir()).unlink()
    for path, message in (tmp_path / "drawn", "young has no picture named"), (folder, "holds none of the folders"):
        with pytest.raises(InputError, match=message):
            baselines.Baseline(path, TEST, NAMES)


@pytest.mark.slow
def test_a_models_own_faces_score_the_same_from_a_folder(model, tmp_path):
    weights = dict.fromkeys(networks.KNOWN, "none") | {"inception": features.saved(tmp_path, "inception2015", 16)}
    s2f_jax.write_sketches({"m": model}, tmp_path / "todo")
    shutil.copytree(tmp_path / "todo/rough", drawn := tmp_path / "drawn/rough")
    for path in drawn.iterdir():
        Image.fromarray(model(path)).save(path)
    rows = s2f_jax.report({"m": model}, pictures=[drawn.parent], weights=weights).tables[0].rows
    theirs, ours = (rows[name]["FID (inception2015.safetensors)"] for name in (str(drawn.parent), "m"))
    assert theirs == pytest.approx(ours, rel=0.02)


@pytest.mark.slow
def test_table_2_is_seeded_and_names_its_network(model, tmp_path):
    weights = dict.fromkeys(networks.KNOWN, "none") | {"inception": features.saved(tmp_path, "inception2015", 16)}

    def table(**options):
        report = s2f_jax.report({"m": model}, weights=weights, **options)
        assert "table 1, leakage, monotonic. That needs an attribute classifier" in report.not_made[0]
        return report.tables[0]

    def ink(table):
        return np.mean([row[1] == 0 for row in table.figures[0].rows.values()])

    first, again, rougher, reseeded = table(), table(), table(roughness=0.6), table(seed=1)
    column = "FID (inception2015.safetensors)"
    assert first.rows == again.rows and first.rows["m"][column] not in (0, reseeded.rows["m"][column])
    assert first.rows["m"]["FID"].brief == first.rows["m"]["IS"].brief == "no weights"
    assert ink(rougher) > 1.2 * ink(first) > 0 and first.published["DIS"] == {"FID": 26.14, "IS": 3.04}
    with pytest.raises(InputError, match="from 0 to 1"):
        table(roughness=float("nan"))
