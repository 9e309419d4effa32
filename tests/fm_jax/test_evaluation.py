"""FrankenMask's tables, through `faces evaluate`."""

import contextlib
import json
import os
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import metrics

import fm_jax
from face_core import InputError, classifier
from face_core.data import procedural, sources
from face_core.io import masks
from face_core.metrics import networks
from face_core.parts import FACE
from fm_jax.architecture import Architecture
from fm_jax.evaluation import rendering, requests, transfer
from reference import parity
from tests import features, samples
from tests.samples import DRAWN, on_drawn_faces

NOTHING = dict.fromkeys(networks.KNOWN, "none")
NO_WEIGHTS = " ".join(f"--weights {name}=none" for name in NOTHING)
DATA = procedural.dataset(200, 64)
TEST_ROWS = np.flatnonzero(DATA.is_test("seeded"))


def small(code_size):
    sizes = {"resolution": 64, "stages": 3, "width": 2, "transformer_layers": 1, "heads": 1, "feed_forward": 4}
    return on_drawn_faces(samples.untrained(Architecture(code_size=code_size, **sizes)))


@pytest.fixture(scope="module")
def made(tmp_path_factory, classifier_workdir):
    folder = tmp_path_factory.mktemp("evaluated")
    on_drawn_faces(samples.hard_swap(64)).save(folder / "hard")
    fm_jax.Renderer.from_torch(parity.state_dict("sean_narrow")).save(folder / "sean")
    shutil.copytree(classifier_workdir, folder / "judge")
    return folder


@pytest.fixture
def faces(command, made, tmp_path):
    """Runs `faces evaluate` beside the models hard, sean and judge, and returns its tables if it prints JSON."""
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)

    def run(line, status=0):
        printed = command(f"evaluate {line} {NO_WEIGHTS}", status)
        return json.JSONDecoder().raw_decode(printed)[0]["tables"] if "--json" in line and not status else printed

    return run


def draw_outside(folder, output, paint):
    """Stands for someone else's generator."""
    for path in folder.glob("*/masks/*.png"):
        samples.save(paint(np.asarray(Image.open(path))), output / path.parents[1].name / path.name)


def coloured(mask):
    return FACE.palette()[mask]


@pytest.mark.slow
def test_table_1_scores_an_outside_generators_pictures(faces, tmp_path):
    assert f"{2 * len(TEST_ROWS)} masks" in faces("hard --write-masks out")
    draw_outside(tmp_path / "out", tmp_path / "drawn", coloured)
    table = faces("hard --pictures drawn --table 1 --json")["1"]
    test = DATA.read(TEST_ROWS, ["image", "mask"])
    pairs = list(zip(test["image"], coloured(test["mask"]), strict=True))
    assert list(table["rows"]) == ["drawn: true mask", "drawn: hard"]
    for row in table["rows"].values():
        assert row["PSNR"] == pytest.approx(np.mean([metrics.peak_signal_noise_ratio(*pair) for pair in pairs]), 1e-4)
        ssims = [metrics.structural_similarity(*pair, channel_axis=-1) for pair in pairs]
        assert row["SSIM"] == pytest.approx(np.mean(ssims), 1e-4)
        assert "--weights vggface2=FILE" in row["FRD"]["missing"]
    assert table["published"]["SEAN: FrankenMask"]["FID"] == 22.55
    assert table["protocol"].keys() >= {"data", "split", "count", "resolution", "resize", "weights", "seed"}
    assert (table["protocol"]["count"], table["protocol"]["resolution"]) == (len(TEST_ROWS), 64)
    assert list(faces("hard --pictures drawn/hard --table 1 --json")["1"]["rows"]) == ["drawn/hard"]

    first = tmp_path / f"drawn/hard/{TEST_ROWS[0]}.png"
    samples.save(np.zeros((64, 128, 3), np.uint8), first)
    assert "must be square" in faces("hard --pictures drawn", 1)
    first.unlink()
    assert f"has no picture named {TEST_ROWS[0]}" in faces("hard --pictures drawn", 1)


@pytest.mark.slow
def test_pictures_that_a_layout_numbered_are_found_by_its_table(faces, command, tmp_path):
    faces("hard --write-masks out --limit 3")
    command("layout maskgan out/true/masks out/true/photos --photo-masks out/true/photo_masks -o laid")
    shutil.copy("laid/names.csv", "laid/test_img")
    assert faces("hard --pictures laid/test_img --table 1 --limit 3 --json")["1"]["rows"]["laid/test_img"]["PSNR"] > 30


def test_a_layouts_table_may_be_saved_again_by_a_spreadsheet(tmp_path):
    picture, table = samples.save(np.zeros((4, 4), np.uint8), tmp_path / "0.png"), tmp_path / "names.csv"
    table.write_text("\ufeffFaces\r\nphoto;mask;number\r\na.jpg;b, c.png;0\r\n", "utf-8")
    assert rendering._renderings(tmp_path) == {"b, c": picture}
    table.write_text("number,photo\n0,a.jpg\n")
    with pytest.raises(InputError, match="lacks the columns number and mask"):
        rendering._renderings(tmp_path)


@given(st.lists(st.sampled_from(["a", "runs/a", "a-swaps", "true", ".", "..", "1-a", "a\\b"]), unique=True))
def test_each_models_masks_get_a_folder_of_their_own(models):
    folders = [requests.TRUE, *(own + end for own in requests.groups(models).values() for end in ("", requests.SWAPS))]
    assert len(set(folders)) == len(folders) and all(re.fullmatch(r"\w[\w%.-]*", folder) for folder in folders)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:These weights have no mean style")
def test_table_1_draws_each_mask_in_its_own_photos_style(faces):
    table = faces("hard --renderer sean --renderer warp --table 1 --limit 2 --size 64 --json")["1"]
    rows = np.sort(np.random.default_rng(0).permutation(TEST_ROWS)[:2])
    sean, test = fm_jax.Renderer.load("sean", label_order="official"), DATA.read(rows, ["image", "mask"])

    def psnr(photo, mask):
        drawn = Image.fromarray(sean(mask, (photo, mask))).resize((64, 64), Image.Resampling.LANCZOS)
        return metrics.peak_signal_noise_ratio(photo, np.asarray(drawn))

    expected = np.mean(list(map(psnr, test["image"], test["mask"])))
    assert table["rows"]["sean: true mask"]["PSNR"] == pytest.approx(expected, 1e-4)
    assert table["rows"]["warp: true mask"]["PSNR"] == "inf"


@pytest.mark.slow
def test_table_4_gives_changes_from_the_first_code_size(tmp_path):
    models, weights = (
        {"wide": small(8), "slim": small(4)},
        NOTHING | {"inception": features.saved(tmp_path, "inception2015", 16)},
    )
    fm_jax.write_masks(models, tmp_path / "out", limit=4)
    draw_outside(tmp_path / "out", tmp_path / "drawn", coloured)
    report = fm_jax.report(models, pictures=[tmp_path / "drawn"], tables=["1", "4"], limit=4, weights=weights)
    whole, sizes = (list(table.rows.values()) for table in report.tables)
    assert [row["code size"] for row in sizes] == [4, 8]
    for column in "PSNR", "FID (inception2015.safetensors)":
        assert [row[f"{column} change"] for row in sizes] == [whole[2][column] - whole[1][column], 0] != [0, 0]
    assert "inception2015=FILE" in sizes[0]["FID change"].reason


@pytest.fixture
def sees_glasses(monkeypatch):
    """A classifier that sees every attribute in a photo, and in a coloured mask only if it shows glasses."""

    def classify(self, photos):
        def sees(photo):
            is_mask = len(np.unique(photo.reshape(-1, 3), axis=0)) <= len(FACE) and not photo[0, 0].any()
            return not is_mask or (photo == FACE.palette()[FACE.select("glasses")[0]]).all(-1).any()

        return np.outer([1 if sees(photo) else -1 for photo in photos], np.ones(len(self.attributes)))

    monkeypatch.setattr(classifier.Classifier, "__call__", classify)


def test_transfer_swaps_five_donors_into_every_face_with_the_attribute(faces, sees_glasses, tmp_path):
    faces("hard --classifier judge --table 2 --write-masks out")
    draw_outside(tmp_path / "out", tmp_path / "drawn", coloured)
    table = faces("hard --classifier judge --pictures drawn --table 3 --json")["2"]
    test = DATA.read(TEST_ROWS, ["attributes", "mask"])
    smiles, wears = (test["attributes"][:, DATA.attributes.index(name)] > 0 for name in ("smiling", "eyeglasses"))
    rows = table["rows"]
    assert rows["real photos"]["smiling"] == rows["drawn: hard"]["eyeglasses"] == 1
    assert (
        0 < rows["drawn: hard"]["smiling"] == pytest.approx(wears[smiles].mean()) == rows["drawn: no swap"]["smiling"]
    )
    assert "lacks this attribute" in rows["drawn: hard"]["oval_face"]["missing"]
    swapped = sorted((tmp_path / "out/hard-swaps/masks").glob("smiling-*"))
    donors, targets = ({int(path.stem.split("-")[at]) for path in swapped} for at in (1, 2))
    assert len(donors) == 5 and donors <= targets == set(TEST_ROWS[smiles]) and len(swapped) == 5 * len(targets)
    for path in swapped[::7]:
        donor, target = DATA.read([int(number) for number in path.stem.split("-")[1:]], ["mask"])["mask"]
        mouths = [masks.plane(mask, FACE.select("mouth")) for mask in (np.asarray(Image.open(path)), donor)]
        np.testing.assert_array_equal(mouths[0], mouths[1] & (target <= FACE.select("l_lip")[0]))


def test_transfers_margin_holds_the_true_mean_in_95_of_100_samples():
    rng = np.random.default_rng(0)
    samples = [transfer.summary({"a": rng.random(40) < 0.3, "b": rng.random(200) < 0.7}) for _ in range(1000)]
    assert 0.92 < np.mean([abs(cells["mean"] - 0.5) < cells["margin"] for cells in samples]) < 0.97


def test_what_a_renderer_refuses_counts_as_unseen(faces, sees_glasses, monkeypatch):
    def refuse(self, edit):
        raise InputError("No donor")

    monkeypatch.setattr(rendering.WarpRenderer, "render", refuse)
    table = faces("hard --classifier judge --renderer warp --table 2 --limit 8 --json")["2"]
    assert (table["rows"]["warp: no swap"]["smiling"], table["rows"]["warp: hard"]["smiling"]) == (1, 0)
    assert "count as unseen" in table["notes"][1] and "of 5 donors" in table["notes"][-1]


def test_tables_that_lack_an_input_are_named(faces):
    printed = " ".join(faces("hard --no-swaps").split())
    assert "Not made: table 1, 2, 3, 4. That needs a renderer" in printed and "0.00340" in printed
    assert "data.split=seeded" in faces("hard --renderer warp --table 2", 1)
    assert "two code sizes" in faces("hard --renderer warp --table 4", 1)


def test_the_page_is_written_even_if_nothing_reads_the_tables(faces, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as closed, contextlib.redirect_stdout(closed):
        faces("judge --report new/page.html", 141)
    page = (tmp_path / "new/page.html").read_text(encoding="utf-8")
    assert "Accuracy on real photos" in page and "eval/accuracy" in page


@pytest.mark.parametrize("seen", ["judge/model.json", "sean/config.json", "other/config.json"])
def test_any_network_that_trained_on_the_test_faces_is_refused(faces, tmp_path, seen):
    shutil.copytree("hard", "other")
    description = json.loads((tmp_path / seen).read_text())
    (tmp_path / seen).write_text(json.dumps(description | {"data": DRAWN | {"split_seed": 1}}))
    printed = faces("hard other --renderer sean --classifier judge", 1)
    assert f"{seen.partition('/')[0]}, whose split is seeded (split_seed 1)" in printed


def test_faces_that_were_prepared_again_are_still_known(tmp_path):
    raw = samples.plain_folder(tmp_path / "mine", range(30), 32)
    trained_on = {"name": sources.open_dataset(raw).name, "digest": "at another size"}
    models = {str(seed): on_drawn_faces(samples.hard_swap(64), **trained_on, split_seed=seed) for seed in (0, 1)}
    with pytest.raises(InputError, match="training faces of 1"):
        fm_jax.report(models, data=raw)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hard --table 7", "must be one of: masks, swaps, 1, 2, 3, 4"),
        ("hard --limit 1", "2 faces or more"),
        ("hard --size 5000", "from 32 to 1024"),
        ("hard --seed -1", "seed must be"),
        ("hard --shift 2", "--shift is for s2fgan"),
        ("hard judge", "several kinds"),
        ("sean", "with --renderer"),
        ("hard --weights vgg=a", "must be one of"),
        ("hard --weights a.pth", "--weights inception2015=FILE"),
        ("hard --report hard/config.json", "ends in .html"),
        ("hard --write-masks sean", "exists already"),
        ("hard --write-masks out --json", "second run"),
        ("hard --pictures nowhere", "not a folder"),
        ("hard --pictures judge", "no folder judge/true"),
        ("hard --renderer warp --renderer warp", "named twice"),
    ],
)
def test_mistakes_get_a_message(faces, line, message):
    assert message in faces(line, 1)


def test_the_classifiers_accuracy_stands_beside_the_papers(faces):
    table, judge = faces("judge --json")["classifier"], classifier.Classifier.load("judge")
    data = procedural.dataset(64, 32)
    test = data.read(np.flatnonzero(data.is_test("seeded")), ["image", "attributes"])
    assert list(table["rows"]["judge"].values()) == (judge(test["image"]) * test["attributes"] > 0).mean(0).tolist()
    [published] = table["published"].values()
    assert [published[name] for name in ("smiling", "male", "eyeglasses")] == [0.93, 0.976, 0.995]
