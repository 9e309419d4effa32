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
def crossed(face, partner, seed, share):
    return crossing.crossed(face, partner, jax.random.key(seed), share)


def centre(plane):
    return np.argwhere(plane).mean(0)


@pytest.mark.slow
@given(st.integers(0, 7), st.integers(0, 7), st.integers(0, 2**30))
def test_without_a_swap_the_planes_are_the_faces_own(face, partner, seed):
    planes = crossed(MASKS[face], MASKS[partner], seed, 0.0)
    np.testing.assert_array_equal(planes, MASKS[face][..., None] == np.arange(len(FACE)))


@pytest.mark.slow
def test_a_swapped_nose_keeps_its_shape_and_leaves_only_its_place_in_the_skin():
    face, partner = np.full((2, 128, 128), SKIN, np.uint8)
    face[50:70, 60:66], partner[62:72, 44:62] = NOSE, NOSE
    swaps = [planes for seed in range(12) if (planes := np.asarray(crossed(face, partner, seed, 1.0)))[62, 53, NOSE]]
    assert 3 <= len(swaps) < 12
    for planes in swaps:
        nose, hole = planes[..., NOSE], ~planes[..., SKIN]
        assert np.ptp(np.argwhere(nose), 0).tolist() == [19, 5] and np.ptp(np.argwhere(hole), 0).tolist() == [9, 17]
        np.testing.assert_allclose([centre(nose), centre(hole)], [centre(partner == NOSE), centre(face == NOSE)])


def test_coarse_logits_learn_each_class_share_of_their_pixels():
    labels = np.uint8([[[0, 1], [1, 1]]])
    gradient = jax.grad(losses.reconstruction)(np.log(np.float32([[[[0.25, 0.75]]]])), labels)
    np.testing.assert_allclose(gradient, 0, atol=1e-6)


@pytest.mark.parametrize("change", [{"code_size": 504}, {"stages": 2}])
def test_a_code_that_fills_no_grid_is_refused(change, tmp_path):
    config = presets.get_config("small")
    config.model.update(change)
    with pytest.raises(InputError, match="A grid needs"):
        fm_jax.train(config, tmp_path / "run")
