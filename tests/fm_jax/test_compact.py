"""The shipped FrankenMask, through its public calls, on drawn faces."""

import importlib.resources
import json
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import fm_jax
import s2f_jax
from face_app import cli
from face_core import InputError, InputNotice
from face_core.data import procedural
from face_core.io import images
from face_core.metrics import segmentation
from face_core.parts import FACE
from fm_jax.compact import touch
from fm_jax.evaluation import swap_benchmark
from fm_jax.evaluation import swap_scores as measure
from tests import samples

pytestmark = pytest.mark.filterwarnings("ignore::face_core.errors.InputNotice")
PLAIN = {"without": ["glasses", "hat"], "size": 256}
A, B, C = (samples.face_with("mouth", "l_brow", "r_brow", **PLAIN, skip=index) for index in range(3))
SHUT = samples.face_with("l_brow", without=["glasses", "hat", "mouth"], size=256)
WEARER = samples.face_with("glasses", without=["hat"], size=256)
HATTED = samples.face_with("hat", size=256)


@pytest.fixture(scope="module")
def fm():
    return fm_jax.FrankenMask.load()


def area(mask, part):
    return int(measure.plane(mask, FACE.select(part)).sum())


def turned(sign, count):
    faces = (procedural.generate(seed, fields=["mask", "pose"]) for seed in range(400))
    return [face["mask"] for face in faces if sign * face["pose"][0] > 15 and area(face["mask"], "eyes")][:count]


def test_the_weights_are_small_and_carry_their_notice():
    folder = importlib.resources.files("fm_jax") / "weights"
    config = json.loads((folder / "config.json").read_text())
    assert len((folder / "weights.safetensors").read_bytes()) < 6e6
    assert "non-commercial" in config["notice"] and config["data"]["split"] == "frankenmask"


@pytest.mark.parametrize("kind", [fm_jax.FrankenMask, fm_jax.Parser, s2f_jax.S2FGAN])
def test_shipped_weights_fit_their_networks(kind):
    """Without a path, `load` skips that check."""
    assert kind.load(kind.shipped).description == kind.load().description


@pytest.mark.slow
def test_the_papers_l1_is_not_set_beside_the_compact_networks(fm, monkeypatch):
    drawn = {"name": procedural.NAME, "digest": f"{procedural.NAME}-40", "is_celeba": False}
    monkeypatch.setitem(fm.description, "data", drawn | {"split": "seeded", "split_seed": 0})
    [table] = fm_jax.report({"shipped": fm}, tables=["masks"]).tables
    assert not table.published and "not the paper's" in table.protocol["models"]["shipped"]


def test_codes_hold_the_mask(fm):
    masks = np.stack([samples.face(seed) for seed in range(24)])
    drawn = fm.decode(fm.encode(masks))
    scores = segmentation.scores(np.asarray(segmentation.confusion(masks, drawn, 19)).sum(0), FACE.names)
    assert scores["pixel_accuracy"] > 0.985 and scores["miou"] > 0.9
    np.testing.assert_array_equal(fm.reconstruct(masks[0]), drawn[0])
    assert (fm.logits(fm.encode(masks[0])).argmax(-1) != drawn[0]).sum() < 3


@pytest.mark.parametrize("part", ["nose", "eyes", "mouth"])
def test_a_feature_takes_the_donors_shape_and_the_targets_place(fm, part):
    donor = np.roll(fm.edit(A, big_nose=2.5, narrow_eyes=-1.5, big_lips=1.5), (5, -6), (0, 1))
    result = fm.swap(A, **{part: donor})
    for labels in measure.pieces(part):
        assert measure.shape(A, donor, labels) < 0.8 < 0.88 < measure.shape(result, donor, labels)
        assert measure.placement(result, A, labels) < 1
    assert measure.holes(result, A) == 0 and measure.kept(result, A, part) == 1


@pytest.mark.parametrize("shape", [(512, 512), (1024, 1024), (700, 500), (128, 128)])
@pytest.mark.parametrize("part", ["nose", "hair"])
def test_any_size_keeps_its_untouched_pixels(fm, shape, part):
    target = images.resize_labels(samples.face_with("mouth", **PLAIN | {"size": 1024}), *shape).copy()
    target[-2:, shape[1] // 2] = FACE.names.index("earring")  # Too small for any code.
    result = fm.swap(target, **{part: B})
    edited = measure.plane(result, FACE.select(part)) | measure.plane(target, FACE.select(part))
    far = ndimage.distance_transform_edt(~edited, 256 / np.array(shape)) > 6
    assert result.shape == shape and (result != target).any()
    np.testing.assert_array_equal(result[far], target[far])


def test_a_large_result_has_smooth_edges(fm):
    def steps(mask):
        """The longest jump of the nose's left edge from one row to the next, along its middle."""
        edge = [np.flatnonzero(row)[0] for row in mask == 2 if row.any()]
        return np.abs(np.diff(edge[len(edge) // 4 : -len(edge) // 4])).max()

    assert steps(fm.swap(images.resize_labels(A, 1024, 1024), nose=B)) <= 2
    assert steps(images.resize_labels(fm.swap(A, nose=B), 1024, 1024)) >= 4


def test_hair_fits_a_head_that_looks_the_other_way(fm):
    pairs = [*zip(turned(1, 6), turned(-1, 6), strict=True), *zip(turned(-1, 6), turned(1, 6), strict=True)]
    results = [fm.swap(target, hair=donor) for target, donor in pairs]
    hard = np.mean(
        [measure.hair_gaps(swap_benchmark.BASELINES["hard_swap"](target, "hair", donor)) for target, donor in pairs]
    )
    assert np.mean([measure.hair_gaps(result) for result in results]) < hard / 5
    for result, (target, _) in zip(results, pairs, strict=True):
        assert measure.covered_eyes(result, target) < 0.02


def test_new_hair_leaves_no_ear_loose(fm):
    target = samples.face_with("l_ear", "r_ear", **PLAIN)
    donor = target.copy()
    donor[ndimage.binary_dilation(np.isin(target, [8, 9]), iterations=6) & (target == 1)] = FACE.names.index("hair")
    assert touch.loose_ears(donor).any() and not touch.loose_ears(target).any()
    assert not touch.loose_ears(fm.swap(target, hair=donor)).any()


def test_absent_parts_are_removed_and_added(fm):
    with pytest.warns(InputNotice, match="has no glasses"):
        bare = fm.swap(WEARER, glasses=A)
    assert not area(bare, "glasses") and area(bare, "eyes") > 100 and measure.holes(bare, WEARER) < 0.01
    assert area(fm.swap(A, glasses=WEARER), "glasses") > area(WEARER, "glasses") / 2
    assert area(fm.swap(A, hat=HATTED), "hat") > area(HATTED, "hat") / 2
    assert not area(fm.swap(A, mouth=SHUT), "inner_mouth")
    noseless = np.where(A == 2, 1, A)
    assert measure.placement(fm.swap(noseless, nose=B), A, (2,)) < 10


def test_a_donor_gives_nothing_that_its_mask_does_not_show(fm):
    assert not area(WEARER, "eyes") and not area(fm.swap(A, eyes=WEARER), "eyes")


def test_a_bald_head_is_whole(fm):
    bald = fm.swap(A, hair=np.where(B == 13, 0, B))
    assert not area(bald, "hair") and area(bald, "skin") > area(A, "skin")
    assert ndimage.label(bald == 0)[1] <= 2


def test_rows_of_codes_can_be_exchanged_by_hand(fm):
    codes, nose = fm.encode(A), FACE.names.index("nose") - 1
    expected = fm.swap(codes, nose=B)
    codes[nose] = fm.encode(B)[nose]
    assert (fm.decode(codes) != expected).sum() < 100 < (fm.reconstruct(A) != expected).sum()
    codes[nose] = 0
    assert not area(fm.decode(codes), "nose") and measure.holes(fm.decode(codes), fm.reconstruct(A)) == 0


def test_compose_puts_the_parts_on_the_skins_head(fm):
    face = fm.compose(nose=B, skin=A, hair=C)
    assert set(np.unique(face)) == {0, 1, 2, 13} and measure.placement(face, A, (2,)) < 1


@pytest.mark.parametrize("parts", ["hair", "nose,mouth", None])
def test_interpolation_is_smooth_from_the_target_to_the_swap(fm, parts):
    film = fm.interpolate(A, B, parts, steps=11)
    np.testing.assert_array_equal(film[0], A)
    end = fm.swap(A, **dict.fromkeys(parts.split(","), B)) if parts else B
    assert (film[-1] != end).mean() < (1e-4 if parts else 0.015)
    assert (film[1:] != film[:-1]).sum((1, 2)).max() < 0.4 * (film[0] != film[-1]).sum()
    assert all(ndimage.label(frame == 2)[1] == 1 for frame in film)


def test_a_hat_that_begins_to_appear_cuts_no_hair(fm):
    for skip in range(4):
        film = fm.interpolate(B, samples.face_with("hat", size=256, skip=skip), "hat", steps=21)
        assert ((film[1] == 0) & (B != 0)).sum() < 10


def _arch(mask):
    """How far the brows' middles rise above their inner ends."""
    brows = [np.nonzero(mask == label) for label in FACE.select("brows")]
    curves = [np.polyfit(np.abs(columns - 128), rows, 2) for rows, columns in brows]
    return sum(np.polyval(curve, 15) - np.polyval(curve, 35) for curve in curves)


@pytest.mark.parametrize(
    ("name", "part", "amount"),
    [
        ("smiling", "mouth", lambda mask: measure.plane(mask, FACE.select("mouth")).any(0).sum()),
        ("mouth_slightly_open", "mouth", lambda mask: area(mask, "inner_mouth")),
        ("big_lips", "mouth", lambda mask: area(mask, "lips")),
        ("big_nose", "nose", lambda mask: area(mask, "nose")),
        ("narrow_eyes", "eyes", lambda mask: -area(mask, "eyes")),
        ("arched_eyebrows", "brows", _arch),
        ("bushy_eyebrows", "brows", lambda mask: area(mask, "brows")),
        ("bangs", "hair", lambda mask: area(mask, "hair")),
        ("chubby", "skin", lambda mask: area(mask, "skin")),
    ],
)
def test_an_attribute_changes_its_own_part_in_step_with_its_strength(fm, name, part, amount):
    edits = fm.edit(A, **{name: [-1, -0.5, 0, 0.5, 1]})
    assert (np.diff([amount(mask) for mask in edits]) > 0).all()
    np.testing.assert_array_equal(edits[2], A)
    alone = edits[:3] if name == "smiling" else edits  # A smile takes the cheeks along.
    assert part == "skin" or min(measure.kept(mask, A, part) for mask in alone) == 1
    np.testing.assert_array_equal(fm.edit(A, **{name: 1}), edits[-1])


def test_a_smile_moves_the_cheeks_and_the_nose_and_leaves_the_top_of_the_head(fm):
    smile = fm.edit(A, smiling=1)
    assert np.isin(smile, range(1, 13)).sum() > np.isin(A, range(1, 13)).sum() and area(smile, "nose") != area(
        A, "nose"
    )
    np.testing.assert_array_equal(smile[:70], A[:70])


@pytest.mark.parametrize("strength", [-2, 2])
def test_bangs_keep_the_silhouette(fm, strength):
    assert ((fm.edit(A, bangs=strength) == 0) != (A == 0)).sum() < 30


def test_glasses_go_on_and_off(fm):
    worn = fm.edit(A, eyeglasses=1)
    assert area(worn, "glasses") > 1500 and area(worn, "eyes") > 0.9 * area(A, "eyes")
    assert not area(fm.edit(WEARER, eyeglasses=-1), "glasses")
    np.testing.assert_array_equal(fm.edit(WEARER, eyeglasses=1), WEARER)
    with pytest.warns(InputNotice, match="shows no glasses"):
        np.testing.assert_array_equal(fm.edit(A, eyeglasses=-1), A)


@given(st.integers(0, 200), st.data())
def test_any_strengths_leave_a_face(fm, seed, data):
    strengths = data.draw(st.dictionaries(st.sampled_from(fm.attributes), st.floats(-1e9, 1e9), max_size=3))
    face = samples.face(seed)
    result = fm.edit(face, **strengths)
    assert all(area(result, part) for part in ("skin", "nose", "u_lip", "l_lip"))
    assert "chubby" in strengths or measure.holes(result, face) < 0.02


@pytest.mark.parametrize("part", ["nose", "eyes", "mouth", "hair", "skin"])
def test_a_variation_follows_its_seed(fm, part):
    first, other = (fm.edit(A, vary=part, seed=seed) for seed in (1, 2))
    np.testing.assert_array_equal(fm.edit([B, A], vary=part, seed=1)[1], first)
    assert min((first != A).sum(), (first != other).sum()) > 20 and 0.5 < area(first, part) / area(A, part) < 2
    np.testing.assert_array_equal(fm.edit(A, vary=part, variation=0), A)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smile": 1}, "smiling.*eyeglasses"),
        ({"smiling": float("nan")}, "finite"),
        ({"smiling": "much"}, "finite"),
        ({"smiling": [1, 2], "bangs": [1, 2, 3]}, "one length"),
        ({"vary": "chin"}, "no part 'chin'"),
        ({"vary": "nose", "seed": -1}, "seed"),
    ],
)
def test_bad_edits(fm, options, message):
    with pytest.raises(InputError, match=message):
        fm.edit(A, **options)


def test_only_the_compact_network_edits():
    with pytest.raises(InputError, match="shipped weights"):
        samples.hard_swap().edit(A, smiling=1)


@pytest.mark.parametrize(
    "odd", [np.zeros((9, 9), np.uint8), np.full((256, 256), 13, np.uint8), A[::-1], A[:90], np.where(A == 2, A, 0)]
)
def test_masks_that_are_not_faces_give_finite_codes(odd):
    fm = fm_jax.FrankenMask.load(label_order="official")
    assert np.isfinite(fm.encode(odd)).all() and (fm.reconstruct(odd) == odd).mean() > 0.97
    assert np.isfinite(fm.logits(fm.encode(odd))).all()
    assert area(fm.swap(A, skin=odd), "nose") and fm.swap(odd, hair=A).shape == odd.shape


def test_the_commands_use_the_shipped_weights(fm, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, mask in ("a", A), ("b", B):
        samples.save(mask, tmp_path / f"in/{name}.png")
    for line, expected in {
        "swap in/a.png hair=in/b.png": fm.swap(A, hair=B),
        "edit in/a.png Smiling=1 --vary nose --seed 3 bangs=0.5": fm.edit(A, "nose", 3, smiling=1, bangs=0.5),
        "edit in/a.png big_nose=-1:1 --steps 3": np.hstack(fm.edit(A, big_nose=[-1, 0, 1])),
        "edit in/a.png --vary nose,eyes --variation 2": fm.edit(A, vary=["nose", "eyes"], variation=2),
    }.items():
        assert cli.main([*shlex.split(line), "-o", "out.png"]) == 0
        np.testing.assert_array_equal(Image.open("out.png"), expected)
    assert cli.main(shlex.split("edit in smiling=1 -o out")) == 0
    np.testing.assert_array_equal(Image.open("out/b.png"), fm.edit(B, smiling=1))
    assert cli.main(shlex.split("edit in/a.png smiling=2 --steps 4 -o out.gif")) == 0
    assert Image.open("out.gif").n_frames == 4
    for words, message in {"": "Name an attribute", "seed=1": "smiling", "smiling": "ATTRIBUTE=STRENGTH"}.items():
        assert cli.main(shlex.split(f"edit in/a.png {words} -o bad.png")) == 1
        assert message in capsys.readouterr().err and not (tmp_path / "bad.png").exists()
