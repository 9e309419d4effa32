"""The painter's lessons and networks, on drawn faces."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fm_jax
from configs import painter as presets
from face_core import InputError
from face_core.data import procedural
from face_core.parts import FACE
from face_core.photo.crops import Crop
from fm_jax.photo.painter import close_ups, damage, lessons, model, pasting, repair, runner, scenes

SIDE = 64
DRAWN = procedural.dataset(16, SIDE).read(range(16), ["image", "mask"])
FACES = scenes.Portrait(DRAWN["image"] / np.float32(127.5) - 1, DRAWN["mask"])
HAIR, HAT = FACE.names.index("hair"), FACE.names.index("hat")


def face(row):
    return scenes.Portrait(FACES.photo[row], FACES.labels[row])


@jax.jit
def restoration(ours, theirs, seed):
    key = jax.random.key(seed)
    return lessons.restoration(ours, theirs, lessons.draft(ours, theirs, jnp.array(False), key), key)


@given(st.integers(0, 15), st.integers(0, 15), st.integers(0, 2**30))
@pytest.mark.slow
def test_a_lesson_damages_only_what_the_painter_may_change(ours, theirs, seed):
    scene, real, *_ = jax.device_get(restoration(face(ours), face(theirs), seed))
    assert all(np.isfinite(field).all() for field in scene) and (scene.reach[scene.hole] == 1).all()
    np.testing.assert_array_equal(scene.photo[scene.reach == 0], real[scene.reach == 0])


@pytest.mark.slow
@pytest.mark.parametrize(("part", "rows"), [("glasses", slice(26, 36)), ("mouth", slice(44, 50))])
def test_a_close_up_hides_the_rare_part_and_nothing_far_from_it(part, rows):
    labels, label = np.ones((SIDE, SIDE), np.uint8), FACE.names.index(part)
    bare, labels[rows, 24:40] = face(1)._replace(labels=labels.copy()), label
    lesson, noise = jax.jit(close_ups.lesson)(face(0)._replace(labels=labels), bare, jax.random.key(0))
    is_part = lesson.scene.labels == label
    assert noise.shape == is_part.shape == (SIDE // 2,) * 2 and is_part.sum() == (labels == label).sum()
    assert lesson.scene.hole[is_part].all() and not lesson.scene.hole[0].any()


def test_flat_cheeks_lose_their_folds_and_keep_the_lip_between_them():
    labels, photo = np.ones((128, 128), np.uint8), np.zeros((128, 128, 3), np.float32)
    labels[70:84, 44:84] = FACE.names.index("mouth")
    photo[55:80, 36:39] = photo[55:66, 63:66] = -0.5
    faces = scenes.Portrait(photo, labels), scenes.Portrait(0 * photo, labels)
    folded, flat = jax.jit(lambda *faces: damage.with_and_without_folds(*faces, damage.fold_zone(faces[0].labels)))(
        *faces
    )
    assert np.ptp(folded[70, 33:42]) > 0.3
    assert np.ptp(flat[70, 33:42]) < 0.02 and flat[60, 64, 0] == -0.5


def test_strands_run_down_the_forehead():
    noise = np.asarray(jax.jit(scenes.strand_noise, static_argnums=1)(jax.random.key(0), 256))
    down, across = (np.abs(np.diff(noise[60:110, 108:148], axis=axis)).mean() for axis in (0, 1))
    assert 0.8 < noise.std() < 1.2 and across > 4 * down


@pytest.mark.slow
def test_the_painter_never_sees_into_the_hole_and_keeps_what_is_out_of_reach():
    params = jax.jit(lambda key: model.first_weights(2, key))(jax.random.key(0))[model.KIND]
    hole = np.pad(np.ones((8, 8), bool), 28)
    scene = scenes.Scene(
        *face(0)[:1], hole, face(1).photo, hole, FACES.labels[0], scenes.reach(FACES.labels[0], hole, 0)
    )
    both = jax.tree.map(lambda *rows: np.stack(rows), scene, scene._replace(photo=scene.photo * ~hole[..., None]))
    painting = jax.jit(model.PainterNet(2).apply)({"params": params}, both, np.zeros((2, SIDE, SIDE, 1)))
    np.testing.assert_allclose(*painting.picture, atol=1e-6)
    away = np.asarray(scene.reach == 0)
    assert away.any()
    np.testing.assert_allclose(painting.picture[0][away], scene.photo[away], atol=1e-6)


@pytest.mark.parametrize("span", [50, 150 + 40j])
def test_a_hole_filled_with_the_photos_own_colour_leaves_no_line(span):
    pixels, small = np.full((300, 300, 3), 220, np.uint8), np.full((SIDE, SIDE, 3), 220, np.uint8)
    kept = np.pad(np.zeros((20, 20, 3), np.float32), ((22, 22), (22, 22), (0, 0)), constant_values=1)
    painting = model.Painting(small / np.float32(127.5) - 1, kept, 0 * kept)
    request, canvas = (
        runner.Request(small, small, runner.Regions(*[0 * small[..., 0]] * 5), False),
        Crop(150.3 + 150j, span),
    )
    pasting.paste(pixels, canvas, request, painting, pasting.resized(small, round(canvas.side)))
    assert (pixels == 220).all()


def test_a_hole_in_a_grainy_backdrop_gets_its_grain():
    pixels = np.dstack([np.random.default_rng(0).normal(128, 8, (SIDE, SIDE)).astype(np.uint8)] * 3)
    kept = np.pad(np.zeros((20, 20, 3), np.float32), ((22, 22), (22, 22), (0, 0)), constant_values=1)
    request = runner.Request(pixels.copy(), pixels.copy(), runner.Regions(*[0 * pixels[..., 0]] * 5), False)
    painting = model.Painting(kept * (pixels / np.float32(127.5) - 1), kept, 0 * kept)
    pasting.paste(pixels, Crop.middle(SIDE, SIDE), request, painting, request.hint)
    assert 3 < pixels[22:42, 22:42].std() < 8 and (pixels == request.photo)[kept > 0].all()


@pytest.mark.parametrize(("grain", "halo"), [(0, 0), (0.3, 0.05)])
def test_a_halo_fades_on_a_plain_backdrop_and_the_person_is_left_as_painted(grain, halo):
    labels, hole = (np.pad(np.ones((side, side), np.uint8), (SIDE - side) // 2) for side in (10, 30))
    photo = np.random.default_rng(0).normal(0, grain, (SIDE, SIDE, 3)).astype(np.float32)
    scene = scenes.Scene(photo, hole > 0, photo, hole > 1, labels, hole / 1)
    picture = jax.jit(model.calmed)(scene, np.full_like(photo, 0.05))
    np.testing.assert_allclose([picture[20, 32, 0], picture[32, 32, 0]], [halo, 0.05], atol=0.004)


@pytest.mark.parametrize("is_lent", [False, True])
def test_painted_hair_gets_fine_strands_in_a_large_photo_and_a_donors_does_not(is_lent):
    pixels, small = np.full((400, 400, 3), 100, np.uint8), np.full((SIDE, SIDE, 3), 100, np.uint8)
    nowhere, gain = np.zeros((SIDE, SIDE), bool), np.zeros(small.shape, np.float32)
    where = runner.Regions(np.full((SIDE, SIDE), HAIR, np.uint8), nowhere, ~nowhere, nowhere | is_lent, nowhere)
    painting = model.Painting(small / np.float32(127.5) - 1, gain, gain)
    pasting.paste(pixels, Crop.middle(400, 400), runner.Request(small, small, where, False), painting, pixels.copy())
    assert (pixels[100:300, 100:300].std() > 5) != is_lent


def test_partners_are_other_faces_that_are_turned_alike():
    labels = np.ones((6, 16, 16), np.uint8)
    for row, column in enumerate([2, 13, 7, 3, 8, 12]):
        labels[row, 6:10, column] = FACE.names.index("nose")
    assert lessons.partners(labels).tolist() == [3, 5, 4, 0, 2, 1]


def test_the_repair_sees_nothing_under_the_old_hair_and_adds_no_accessory():
    labels, everywhere = FACES.labels[0], np.ones((SIDE, SIDE), bool)
    draft = repair.Draft(labels, labels == HAIR, FACES.labels[1] == HAIR, everywhere)
    other = draft._replace(labels=np.where(draft.removed, np.uint8(0), labels))
    np.testing.assert_array_equal(*map(jax.jit(repair.planes), (draft, other)))
    logits = np.broadcast_to(2 * np.eye(len(FACE))[HAT] + np.eye(len(FACE))[1], (SIDE // 2, SIDE // 2, len(FACE)))
    assert draft.removed.any()
    np.testing.assert_array_equal(jax.jit(repair.repaired)(draft, logits), np.where(draft.removed, 1, labels))


@pytest.mark.parametrize(
    "change", [{"model.resolution": 48}, {"model.width": 1}, {"init_from": "nowhere"}, {"whole_every": 3}]
)
def test_bad_settings_are_refused_before_anything_is_written(change, tmp_path):
    config = presets.get_config("tiny")
    config.update_from_flattened_dict(change)
    with pytest.raises(InputError, match=r"multiple of 32|not a model|must divide"):
        fm_jax.train(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_close_ups_train_the_painter_and_a_held_repair_stays(tmp_path):
    config = presets.get_config("tiny")
    config.update(whole_every=2, trains_repair=False, num_train_steps=1)
    state = jax.device_get(fm_jax.train(config, tmp_path))
    for name, moves in (model.KIND, True), (model.REPAIR, False):
        is_same = jax.tree.map(np.allclose, state.params[name], state.ema[name])
        assert jax.tree.all(is_same) != moves
