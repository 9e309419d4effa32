"""Each fast layer against its plain formula, in the form for a CPU and in those for an accelerator."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

from face_core.nn import convolution
from reference.parity import relative_error
from s2f_jax import discriminator, encoder, fast, layers, mapping
from s2f_jax.fast import resample

LAYOUT = "NHWC", "HWIO", "NHWC"


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def plain_conv(x, kernel, stride=1, padding=(0, 0), dilation=1):
    return lax.conv_general_dilated(x, kernel, (stride,) * 2, [padding] * 2, (dilation,) * 2, dimension_numbers=LAYOUT)


def plain_blur(x, padding, dilation=1):
    taps = np.outer([1, 3, 3, 1], [1, 3, 3, 1])[..., None, None] / 64 * np.eye(x.shape[-1])
    return plain_conv(x, taps.astype(np.float32), 1, padding, dilation)


def plain_up(x, kernel):
    return 4 * plain_blur(plain_conv(x, kernel[::-1, ::-1], 1, (2, 2), dilation=2), (1, 1))


def plain_down(x, kernel):
    return plain_conv(plain_blur(x, (2, 2) if len(kernel) == 3 else (1, 1)), kernel, stride=2)


def assert_same_function(rewritten, plain, *inputs, second_order=False):
    def results(function, *inputs):
        def energy(*inputs):
            return jnp.sin(function(*inputs) / 8).sum()

        def penalty(*inputs):
            return jnp.square(jax.grad(energy)(*inputs)).sum()

        every = tuple(range(len(inputs)))
        return (
            function(*inputs),
            *jax.grad(energy, every)(*inputs),
            *(jax.grad(penalty, every)(*inputs) if second_order else ()),
        )

    both = (jax.jit(results, static_argnums=0)(function, *inputs) for function in (rewritten, plain))
    for found, expected in zip(*both, strict=True):
        assert found.shape == expected.shape and relative_error(found, np.asarray(expected)) < 5e-5


@pytest.mark.slow
@pytest.mark.parametrize("form", ["cpu", "tiled", "folded", "accelerator"])
def test_every_form_of_convolution(form, monkeypatch):
    monkeypatch.setattr(convolution, "on_cpu", lambda: form in ("cpu", "tiled"))
    monkeypatch.setattr(convolution, "suits_tiles", lambda *_, **__: form == "tiled")
    monkeypatch.setattr(resample, "_FOLDED_PAIRS", 99 if form == "folded" else 0)
    x, kernel = noise(2, 8, 16, 3), noise(3, 3, 3, 4)
    assert_same_function(convolution.conv3x3, lambda *both: plain_conv(*both, 1, (1, 1)), x, kernel, second_order=True)
    assert_same_function(lambda *both: resample.upsampling(*both)(*both), plain_up, x, kernel)
    for taps in kernel, kernel[:1, :1]:
        assert_same_function(lambda *both: resample.downsampling(*both)(*both), plain_down, x, taps, second_order=True)


@pytest.mark.parametrize("shape", [(1, 16, 16, 16), (1, 4, 4, 64)], ids=["narrow", "small and wide"])
def test_the_forms_that_a_size_chooses(shape):
    x, kernel = noise(*shape), noise(3, 3, shape[-1], 4) / shape[-1]
    assert_same_function(convolution.conv3x3, lambda *both: plain_conv(*both, 1, (1, 1)), x, kernel, second_order=True)


def test_upsampling_a_picture():
    assert_same_function(
        lambda x: resample.upsample(None, x), lambda x: 4 * plain_blur(x, (2, 2), dilation=2), noise(2, 4, 4, 3)
    )


@pytest.mark.parametrize("bind", [layers.StyledConv.bind, fast.bind], ids=["plain", "fast"])
@pytest.mark.parametrize("upsample", [False, True])
def test_modulating_maps_is_modulating_kernels(upsample, bind):
    x, codes, layer = noise(2, 4, 4, 3), noise(2, 5), layers.StyledConv(6, upsample)
    params = {"kernel": noise(3, 3, 3, 6), "bias": noise(6), "style": {"kernel": noise(5, 3), "bias": noise(3)}}
    found = jax.jit(lambda params: bind(layer, {"params": params})(x, codes))(params)
    for row, style in enumerate(codes @ params["style"]["kernel"] / 5**0.5 + params["style"]["bias"]):
        kernel = params["kernel"] * style[:, None]
        kernel /= np.sqrt(np.square(kernel).sum((0, 1, 2)))
        maps = plain_up(x[row, None], kernel) if upsample else plain_conv(x[row, None], kernel, 1, (1, 1))
        np.testing.assert_allclose(found[row], 2**0.5 * jax.nn.leaky_relu(maps[0] + params["bias"], 0.2), atol=1e-5)


def test_the_domain_critic_reverses_only_the_codes_gradient():
    x = noise(4)
    np.testing.assert_array_equal(discriminator.reverse_gradient(x), x)
    np.testing.assert_allclose(jax.grad(lambda x: jnp.square(discriminator.reverse_gradient(x)).sum())(x), -2 * x)


def test_dec_without_an_edit_is_the_identity_with_finite_gradients():
    module, codes = mapping.MappingNet(4), noise(2, 16)
    shifts = np.array([[0, 0, 0], [1, -1, 0]], np.float32)
    params = jax.tree.map(
        lambda leaf: noise(*leaf.shape), jax.eval_shape(module.init, jax.random.key(0), codes, shifts)
    )
    edited = jax.jit(module.apply)(params, codes, shifts)
    np.testing.assert_array_equal(edited[0], codes[0])
    gradients = jax.jit(jax.grad(lambda *both: module.apply(*both, shifts).sum(), (0, 1)))(params, codes)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
    # Shifts that add up to zero are still an edit, so the change depends on the code.
    assert not np.allclose(edited[1] - codes[1], (jax.jit(module.apply)(params, 2 * codes, shifts) - 2 * codes)[1])


@settings(max_examples=10)
@given(st.integers(0, 255))
def test_shading_keeps_every_thin_line(column):
    ink = np.zeros((1, 256, 256), np.float32)
    ink[..., column] = 1
    seen = encoder.shaded(ink, 64)[0, ..., 0]
    assert (seen[:, column // 4] == 1).all() and seen.sum() == 64
