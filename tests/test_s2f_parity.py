"""S2FGAN against the outputs of the authors' classes."""

import numpy as np

from s2f_jax import from_torch
from s2f_jax.model import Architecture
from tests import parity
from tests.parity import networks


def test_every_array_matches():
    assert from_torch.convert(parity.state_dict("s2f_dec"))[0] == Architecture(variant="dec", centres=0)
    errors = networks.s2fgan(np.float32)
    assert errors.keys() == parity.vectors("s2f_dec").keys() - {"photos", "sketches", "shifts"}
    assert max(errors.values()) < 1e-3 and errors["half_sketches"] == 0, errors
