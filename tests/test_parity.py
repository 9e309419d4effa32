"""The imported weights give the authors' results, through the paths that users get."""

import jax
import numpy as np
import pytest
from flax import traverse_util

from fm_jax import from_torch, losses
from tests import parity, samples

TOLERANCE = 1e-3


@pytest.fixture(scope="module", params=["fm_narrow", "fm_paper"])
def case(request):
    state = parity.state_dict(request.param)
    expected = parity.vectors(request.param)
    names = [from_torch.translate(key, state[key])[0] for key in expected["grad_keys"]]
    return samples.untrained(*from_torch.convert(state)), expected, names


def test_editing(case):
    model, expected, _ = case
    target, donor = expected["masks"]
    codes = model.encode(expected["masks"])
    assert parity.relative_error(codes, expected["codes"]) < TOLERANCE
    related = model.architecture.build().apply({"params": model.params}, codes, method="relate")
    assert parity.relative_error(related, expected["transformed"]) < TOLERANCE
    assert parity.relative_error(model.logits(codes)[:, ::8, ::8, 1:], expected["logits_every_8"]) < TOLERANCE
    assert (model.reconstruct(expected["masks"]) != expected["labels"]).sum() < 20
    assert (model.swap(target, nose=donor, hair=donor) != expected["swapped"]).sum() < 10


def test_loss_and_gradients(case):
    model, expected, names = case
    network = model.architecture.build()

    def loss(params, masks):
        return losses.cross_entropy(network.apply({"params": params}, masks), masks)

    value, gradient = jax.jit(jax.value_and_grad(loss))(model.params, expected["masks"])
    flat = traverse_util.flatten_dict(gradient, sep="/")
    norms = [np.linalg.norm(np.asarray(flat[name], np.float64)) for name in names]
    assert value == pytest.approx(expected["loss"], rel=TOLERANCE)
    np.testing.assert_allclose(norms, expected["grad_norms"], rtol=TOLERANCE)
