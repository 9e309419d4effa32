"""What needs PyTorch: reading the authors' checkpoint, and the benchmark's baseline."""

import numpy as np
import pytest

import fm_jax
from face_app import cli
from face_core import InputError
from reference import parity
from tests.optional import torch_or_skip

torch = torch_or_skip()


@pytest.fixture(scope="module")
def state():
    return {key: torch.from_numpy(value) for key, value in parity.state_dict("fm_narrow").items()}


def test_import_command(state, tmp_path):
    torch.save({"model_U_state_dict": state, "epoch": 3}, tmp_path / "authors.pt")
    assert cli.main(["import", str(tmp_path / "authors.pt"), str(tmp_path / "out")]) == 0
    expected = parity.vectors("fm_narrow")
    assert (
        parity.relative_error(fm_jax.FrankenMask.load(tmp_path / "out").encode(expected["masks"]), expected["codes"])
        < 1e-3
    )


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


def test_bad_checkpoints_are_refused(state, tmp_path):
    path, marker = tmp_path / "bad.pt", tmp_path / "ran"
    cases = {
        "'log_var.weight' is not a weight": state | {"log_var.weight": torch.zeros(2)},
        "decoder/conv_3 is missing": {key: value for key, value in state.items() if key != "d5.weight"},
        "weights alone": {"model_U_state_dict": Payload(marker)},
    }
    for message, content in cases.items():
        torch.save(content, path)
        with pytest.raises(InputError, match=message):
            fm_jax.FrankenMask.from_torch(path)
    assert not marker.exists()
    torch.save(state, path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"bad\.pt is not a whole"):
        fm_jax.FrankenMask.from_torch(path)


@pytest.mark.parametrize(("batched", "library_norm"), [(False, True), (True, True), (True, False)])
def test_the_baseline_matches_the_parity_vectors(state, batched, library_norm):
    from reference.pytorch.frankenmask import FrankenMask, present_parts

    baseline = FrankenMask(4, 64, batched, library_norm).eval()
    baseline.load_authors(state)
    expected = parity.vectors("fm_narrow")
    masks = torch.from_numpy(expected["masks"])
    codes = baseline.encode(masks, present_parts(masks)).detach()
    assert parity.relative_error(codes.numpy(), expected["codes"]) < 1e-3
    assert (baseline.draw(codes).numpy() != expected["labels"]).sum() < 20
    (loss := baseline.loss(masks, present_parts(masks))).backward()
    assert loss.item() == pytest.approx(expected["loss"], rel=1e-3)
    norms = [baseline.get_parameter(key).grad.norm().item() for key in expected["grad_keys"]]
    np.testing.assert_allclose(norms, expected["grad_norms"], rtol=1e-3)
