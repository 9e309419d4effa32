"""The examples that teach the paper's network to swap."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fm_jax
from configs import fm as presets
from face_core import InputError
from face_core.data import procedural
from face_core.parts import FACE
from fm_jax import crossing, losses

MASKS = procedural.dataset(8, 128).read(range(8), ["mask"])["mask"]
SKIN, NOSE, HAIR = map(FACE.names.index, ("skin", "nose", "hair"))


@jax.jit
def crossed(face, partner, seed, swap_share=0.0, blend_share=0.0):
    return crossing.crossed(face, partner, jax.random.key(seed), swap_share, blend_share)[0]


def centre(plane):
    return np.argwhere(plane).mean(0)


@pytest.mark.slow
@given(st.integers(0, 7), st.integers(0, 7), st.integers(0, 2**30))
def test_without_an_edit_the_target_is_the_face(face, partner, seed):
    edit = crossed(MASKS[face], MASKS[partner], seed)
    np.testing.assert_array_equal(edit.target, MASKS[face])
    assert not edit.shares.any()


@pytest.mark.slow
def test_a_swapped_nose_keeps_its_shape_and_leaves_only_its_place_in_the_skin():
    face, partner = np.full((2, 128, 128), SKIN, np.uint8)
    face[50:70, 60:66], partner[62:72, 44:62] = NOSE, NOSE
    swaps = [edit for seed in range(20) if (edit := crossed(face, partner, seed, 1.0)).shares[NOSE - 1]]
    assert 5 <= len(swaps) < 20
    for edit in swaps:
        nose, hole = np.asarray(edit.donor) == NOSE, np.asarray(edit.target) == NOSE
        assert np.ptp(np.argwhere(nose), 0).tolist() == [19, 5] and np.ptp(np.argwhere(hole), 0).tolist() == [9, 17]
        np.testing.assert_allclose([centre(nose), centre(hole)], [centre(partner == NOSE), centre(face == NOSE)])
        assert set(edit.shares.tolist()) == {0, 1}


@pytest.mark.slow
def test_a_blended_face_lies_between_its_ends():
    def area(mask):
        return int((mask == NOSE).sum())

    edits = [edit for seed in range(60) if (edit := crossed(MASKS[0], MASKS[1], seed, 0.0, 1.0)).shares[NOSE - 1]]
    old, new, share = np.transpose([(area(edit.target), area(edit.donor), edit.shares[NOSE - 1]) for edit in edits])
    right, wrong = (np.abs(old + weight * (new - old) - area(MASKS[0])).mean() for weight in (share, 1 - share))
    assert 0.3 < share.mean() < 0.7 and right < wrong / 2


@pytest.mark.slow
def test_blended_hair_ends_between_its_two_lengths():
    face, partner = np.full((2, 128, 128), SKIN, np.uint8)
    face[:100], partner[:20] = HAIR, HAIR
    lessons = (jax.jit(crossing.crossed)(face, partner, jax.random.key(seed), 0.0, 1.0) for seed in range(30))
    ends = [(edit.shares[HAIR - 1], (mask == HAIR).mean() * 128) for edit, mask in lessons]
    share, length = np.transpose([end for end in ends if end[1] != 100])
    assert len(share) > 8
    np.testing.assert_allclose(length, 20 + 80 * share, atol=8)


def test_coarse_logits_learn_each_class_share_of_their_pixels():
    labels = np.uint8([[[0, 1], [1, 1]]])
    gradient = jax.grad(losses.reconstruction)(np.log(np.float32([[[[0.25, 0.75]]]])), labels)
    np.testing.assert_allclose(gradient, 0, atol=1e-6)


@pytest.mark.parametrize(("label", "cost"), [(SKIN, np.log(2)), (HAIR, 0), (0, 0)])
def test_only_a_face_can_have_holes(label, cost):
    planes = np.eye(len(FACE), dtype=np.float32)
    assert losses.holes((planes[0] + planes[SKIN]) / 2, planes[label]) == pytest.approx(cost, abs=1e-5)


@pytest.mark.parametrize("change", [{"code_size": 504}, {"stages": 3}])
def test_a_code_that_fills_no_grid_is_refused(change, tmp_path):
    config = presets.get_config("small")
    config.model.update(change)
    with pytest.raises(InputError, match="A grid needs"):
        fm_jax.train(config, tmp_path / "run")


def test_a_network_without_part_codes_is_refused_swaps(tmp_path):
    config = presets.get_config("tiny")
    config.model.network, config.swap_share = "autoencoder", 0.5
    with pytest.raises(InputError, match="Set both to 0"):
        fm_jax.train(config, tmp_path / "run")
