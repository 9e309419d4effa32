"""Each network's relative errors against the parity vectors, when it computes in some number format."""

import jax
import numpy as np
from flax import traverse_util

from face_core import pictures, precision
from fm_jax import from_torch as fm_from_torch
from fm_jax import losses as fm_losses
from fm_jax.renderer.sean import from_torch as sean_from_torch
from fm_jax.renderer.sean.model import draw_noise
from s2f_jax import encoder, losses, mapping
from s2f_jax import from_torch as s2f_from_torch
from s2f_jax.model import Networks, to_ink
from tests import parity


def _errors(dtype, function, *arguments, expected):
    with precision.matmul_precision(dtype):
        found = jax.jit(function)(*arguments)
    return {name: parity.relative_error(value, expected[name]) for name, value in found.items()}, found


def frankenmask(dtype, name="fm_paper"):
    """`grad_norms` is the worst weight's."""
    state, expected = parity.state_dict(name), parity.vectors(name)
    arch, params = fm_from_torch.convert(state)
    names = [fm_from_torch.translate(key, state[key])[0] for key in expected["grad_keys"]]

    def loss(params, masks):
        network = arch.build(dtype).using(params)
        logits = network.decode(codes := network.encode(masks))
        found = {"codes": codes, "transformed": network.relate(codes), "logits_every_8": logits[:, ::8, ::8, 1:]}
        return (value := fm_losses.cross_entropy(logits, masks)), found | {"loss": value}

    def outputs(params, masks):
        gradient, found = jax.grad(loss, has_aux=True)(params, masks)
        flat = traverse_util.flatten_dict(gradient, sep="/")
        return found | {"grad_norms": jax.numpy.stack([jax.numpy.linalg.norm(flat[name]) for name in names])}

    errors, found = _errors(dtype, outputs, params, expected["masks"], expected=expected)
    return errors | {"grad_norms": float(np.abs(np.asarray(found["grad_norms"]) / expected["grad_norms"] - 1).max())}


def s2fgan(dtype):
    (arch, params), expected = s2f_from_torch.convert(parity.state_dict("s2f_dec")), parity.vectors("s2f_dec")

    def outputs(params, photos, sketches, shifts):
        networks, photos, ink = Networks(arch, dtype, params), pictures.to_signed(photos, 256), to_ink(sketches)
        sketch_codes, photo_codes = networks.encode_sketch(ink), networks.encode_photo(photos)
        return {
            "half_sketches": encoder.halved(ink)[..., 0],
            "sketch_codes": sketch_codes,
            "photo_codes": photo_codes,
            "scores": networks.scores(photo_codes),
            "dis_codes": mapping.linear_edit(sketch_codes, networks.directions, shifts),
            "dec_codes": networks.edit(sketch_codes, shifts),
            "faces_every_4": networks.decode(sketch_codes)[:, ::4, ::4],
            "domain_logits": networks.domain_logits(sketch_codes)[:, None],
            "critic_logits": networks.criticise(photos)[0][:, None],
            "r1": losses.r1(networks, photos).mean(),
        }

    return _errors(dtype, outputs, params, *map(expected.get, ("photos", "sketches", "shifts")), expected=expected)[0]


def sean(dtype):
    (network, variables), expected = (
        sean_from_torch.convert(parity.state_dict("sean_narrow")),
        parity.vectors("sean_narrow"),
    )

    def outputs(variables, photos, masks):
        noise = draw_noise(jax.random.key(0), masks.shape)
        made, styles = network.clone(dtype=dtype).apply(variables, photos / np.float32(127.5) - 1, masks, noise)
        return {"styles": styles, "images_every_4": made[:, ::4, ::4]}

    return _errors(dtype, outputs, variables, expected["photos"], expected["masks"], expected=expected)[0]
