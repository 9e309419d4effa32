"""S2FGAN against the outputs of the authors' classes."""

import jax
import numpy as np
import pytest

from face_core import pictures
from s2f_jax import encoder, from_torch, losses, mapping
from s2f_jax.model import Architecture, Networks, to_ink
from tests import parity


def outputs(networks, given):
    photos, ink = pictures.to_signed(given["photos"], 256), to_ink(given["sketches"])
    sketch_codes, photo_codes = networks.encode_sketch(ink), networks.encode_photo(photos)
    return {
        "half_sketches": encoder.halved(ink)[..., 0],
        "sketch_codes": sketch_codes,
        "photo_codes": photo_codes,
        "scores": networks.scores(photo_codes),
        "dis_codes": mapping.linear_edit(sketch_codes, networks.directions, given["shifts"]),
        "dec_codes": networks.edit(sketch_codes, given["shifts"]),
        "faces_every_4": networks.decode(sketch_codes)[:, ::4, ::4],
        "domain_logits": networks.domain_logits(sketch_codes)[:, None],
        "critic_logits": networks.criticise(photos)[0][:, None],
        "r1": losses.r1(networks, photos).mean(),
    }


@pytest.fixture(scope="module")
def imported():
    return from_torch.convert(parity.state_dict("s2f_dec"))


def test_every_array_matches(imported):
    arch, params = imported
    assert arch == Architecture(variant="dec", centres=0)
    expected = parity.vectors("s2f_dec")
    given = {name: expected.pop(name) for name in ("photos", "sketches", "shifts")}
    found = jax.jit(lambda params, given: outputs(Networks(arch, np.float32, params), given))(params, given)
    errors = {name: parity.relative_error(found[name], value) for name, value in expected.items()}
    print(errors)
    assert max(errors.values()) < 1e-3, errors
    np.testing.assert_array_equal(found["half_sketches"], expected["half_sketches"])
