"""The shipped weights of the paper's network, on drawn and generated faces."""

import jax
import numpy as np
import pytest
from PIL import Image

import fm_jax
from configs import fm as presets
from face_app.studio.models import Models
from face_core.parts import FACE
from fm_jax import networks
from fm_jax.evaluation import swap_scores as measure
from fm_jax.grid.classes import carried_over
from tests import samples

pytestmark = pytest.mark.filterwarnings("ignore::face_core.errors.InputNotice")
EXAMPLES = samples.ROOT / "face_app/studio/static/examples"
A, B = (samples.face_with("mouth", "l_brow", "r_brow", without=["glasses", "hat"], size=256, skip=n) for n in range(2))


@pytest.fixture(scope="module")
def fm():
    return fm_jax.FrankenMask.load("frankenmask")


def test_each_name_loads_its_own_network(fm):
    assert fm.architecture.code_shape == (18, 512) and fm.architecture.transformer_layers
    assert fm.description["model"].items() >= presets.get_config("small").model.to_dict().items()
    assert fm_jax.FrankenMask.open("compact").description == fm_jax.FrankenMask.open(None).description != fm.description


def test_the_weights_are_small_fit_their_network_and_carry_their_notice(fm):
    folder = fm.shipped_by_name["frankenmask"]
    assert (folder / "weights.safetensors").stat().st_size <= 8e6
    assert "non-commercial" in fm_jax.FrankenMask.load(folder).description["notice"]


@pytest.mark.slow
def test_other_classes_keep_the_weights_of_their_names(fm):
    names = ("background", "scarf", *reversed(FACE.names[1:]))
    net = networks.build(fm.description["model"] | {"classes": len(names)})
    fresh = jax.jit(lambda key: networks.first_weights(net, key))(jax.random.key(0))
    params, renamed = carried_over(fm.params, FACE.names, fresh, names), np.uint8([*map(names.index, FACE.names)])[A]
    assert (jax.jit(net.apply)({"params": params}, renamed[None]).argmax(-1) == renamed).mean() > 0.9


def test_noise_keeps_nothing():
    noise = np.random.default_rng(0).integers(1, 4, A.shape, np.uint8)
    assert measure.kept(noise, A, "nose") == 0


@pytest.mark.slow
def test_a_swapped_mouth_has_the_donors_shape_in_the_targets_place(fm):
    mouth, result = FACE.select("mouth"), fm.swap(A, mouth=B)
    assert measure.shape(result, B, mouth) > max(0.7, measure.shape(A, B, mouth))
    assert measure.placement(result, A, mouth) < 2 and measure.kept(result, A, "mouth") > 0.97


@pytest.mark.slow
def test_planes_and_class_ids_give_the_same_logits(fm):
    logits = jax.jit(fm.module.apply)(fm.variables, jax.nn.one_hot(A[None], len(FACE)))
    np.testing.assert_allclose(logits[0], fm.logits(fm.encode(A)), atol=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("further", ["", "--share nose=0.9"])
def test_a_photo_changes_only_around_the_swapped_part(command, tmp_path, further):
    command(f"swap {EXAMPLES}/face-1.jpg nose={EXAMPLES}/face-3.jpg {further} -m frankenmask -o out.png")
    before, after = (np.asarray(Image.open(path)) for path in (EXAMPLES / "face-1.jpg", tmp_path / "out.png"))
    changed = np.argwhere((before != after).any(-1)) / len(before)
    assert len(changed) and changed.min() > 0.2 and changed.max() < 0.85


@pytest.mark.slow
def test_the_studios_command_names_the_model():
    assert Models.load(["frankenmask"]).flags("frankenmask") == ["-m", "frankenmask"]
