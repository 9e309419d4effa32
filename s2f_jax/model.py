"""S2FGAN's sizes, and its networks under the names that their weights are stored by."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, PRNGKeyArray

from face_core import sketches
from face_core.attributes import PAPER_ATTRIBUTES
from face_core.convolution import Maps
from face_core.errors import InputError, check_choice
from face_core.layers import DERIVED
from s2f_jax import encoder, mapping
from s2f_jax.discriminator import Critic, DomainCritic
from s2f_jax.encoder import Ink
from s2f_jax.generator import Generator
from s2f_jax.layers import Codes
from s2f_jax.mapping import Shifts

KIND = "s2fgan"
CRITICS = "critic", "domain_critic"
_ENCODERS = {"paper": encoder.Encoder, "light": encoder.LightEncoder}


def _widths(side: int, first: int, most: int) -> tuple[int, ...]:
    """Channels at each resolution from `side` down to 4 px, doubling up to a limit."""
    return tuple(min(first << level, most) for level in range(int(math.log2(side)) - 1))


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The defaults are the paper's. docs/s2fgan.md describes the fields."""

    variant: str = "dis"
    attributes: tuple[str, ...] = PAPER_ATTRIBUTES
    resolution: int = 256
    code_size: int = 512
    width: int = 64
    max_width: int = 512
    encoder: str = "paper"
    encoder_width: int = 64
    max_encoder_width: int = 512
    sketch_input: str = "halved"
    sketch_size: int = 128
    sketch_width: int = 128
    critic_width: int = 64
    max_critic_width: int = 512
    critic_sees_attributes: bool = False
    mapping_width: int = 64
    centres: int = 256
    score_limit: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", tuple(self.attributes))
        check_choice("variant", self.variant, ("dis", "dec", "ndis"))
        check_choice("model.encoder", self.encoder, _ENCODERS)
        check_choice("model.sketch_input", self.sketch_input, ("halved", "shaded"))
        check_choice("model.resolution", str(self.resolution), [str(32 << level) for level in range(6)])
        sizes = ["128"] if self.sketch_input == "halved" else [str(16 << level) for level in range(5)]
        check_choice(f"model.sketch_size, for a {self.sketch_input} sketch,", str(self.sketch_size), sizes)
        for name, value in vars(self).items():
            if type(value) is int and value < (least := 0 if name == "centres" else 1):
                raise InputError(f"model.{name} must be {least} or more, not {value}.")
        if self.score_limit and not self.score_limit > 1:
            raise InputError(f"model.score_limit must be above 1, or 0 for none, not {self.score_limit}.")
        if len(self.attributes) > self.code_size:
            raise InputError(f"model.code_size must be at least the number of attributes, {len(self.attributes)}.")

    def modules(self, dtype: DTypeLike) -> dict[str, nn.Module]:
        def build_encoder(side: int, width: int) -> nn.Module:
            return _ENCODERS[self.encoder](_widths(side, width, self.max_encoder_width), self.code_size)

        modules = {
            "sketch_encoder": build_encoder(self.sketch_size, self.sketch_width),
            "generator": Generator(_widths(self.resolution, self.width, self.max_width)[::-1], dtype),
            "critic": Critic(
                _widths(self.resolution, self.critic_width, self.max_critic_width),
                len(self.attributes) * self.critic_sees_attributes,
            ),
        }
        if self.variant != "ndis":
            modules["photo_encoder"] = build_encoder(self.resolution, self.encoder_width)
            modules["domain_critic"] = DomainCritic()
        if self.variant == "dec":
            modules["mapping"] = mapping.LearnedEdit(self.mapping_width)
        return modules

    def example_inputs(self, dtype: DTypeLike) -> dict[str, tuple[Array, ...]]:
        photo, code = jnp.zeros((1, self.resolution, self.resolution, 3), dtype), jnp.zeros((1, self.code_size))
        return {
            "sketch_encoder": (jnp.zeros((1, self.sketch_size, self.sketch_size, 1), dtype),),
            "photo_encoder": (photo,),
            "generator": (code, code),
            "critic": (photo,),
            "domain_critic": (code,),
            "mapping": (code, jnp.zeros((1, len(self.attributes)))),
        }

    def first_weights(self, key: PRNGKeyArray) -> dict[str, Any]:
        inputs = self.example_inputs(jnp.float32)
        keys = dict(zip([*inputs, "directions"], jax.random.split(key, len(inputs) + 1), strict=True))
        params = {
            name: module.init(keys[name], *inputs[name], mutable=["params"])["params"]
            for name, module in self.modules(jnp.float32).items()
        }
        directions = nn.initializers.xavier_uniform()(keys["directions"], (self.code_size, len(self.attributes)))
        params["directions"] = {"kernel": directions}
        if self.centres:
            params["centres"] = {"codes": jnp.zeros((self.centres, self.code_size))}
        return params


@dataclasses.dataclass(frozen=True)
class Networks:
    """An architecture with its weights. Pictures are float32 from -1 to 1; only maps are computed in `dtype`."""

    arch: Architecture
    dtype: DTypeLike
    params: Mapping[str, Any]
    derived: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def _apply(self, name: str, *inputs: Array) -> Any:
        variables = {"params": self.params[name], DERIVED: self.derived.get(name, {})}
        return self.arch.modules(self.dtype)[name].apply(variables, *inputs)

    def derive(self, name: str) -> Any:
        """What a network computes from its weights alone. Passing it as `derived` saves that work in each call."""
        inputs = self.arch.example_inputs(self.dtype)[name]
        _, variables = self.arch.modules(self.dtype)[name].apply(
            {"params": self.params[name]}, *inputs, mutable=DERIVED
        )
        return variables[DERIVED]

    @property
    def directions(self) -> mapping.Directions:
        return self.params["directions"]["kernel"]

    def encode_sketch(self, ink: Ink) -> Codes:
        seen = encoder.halved(ink) if self.arch.sketch_input == "halved" else encoder.shaded(ink, self.arch.sketch_size)
        return self._apply("sketch_encoder", seen.astype(self.dtype))

    def encode_photo(self, photos: Maps) -> Codes:
        return self._apply("photo_encoder", photos.astype(self.dtype))

    def scores(self, codes: Codes) -> Shifts:
        return mapping.scores(codes, self.directions)

    def edit(self, codes: Codes, shifts: Shifts) -> Codes:
        if self.arch.variant == "dec":
            return self._apply("mapping", codes, shifts)
        return mapping.linear_edit(codes, self.directions, shifts)

    def decode(self, codes: Codes, colours: Codes | None = None) -> Maps:
        return self._apply("generator", codes, codes if colours is None else colours)

    def draw(self, codes: Codes, colours: Codes | None = None) -> Maps:
        """`decode` as users get it, within the model's score limit."""
        given = [codes] if colours is None else [codes, colours]
        if self.arch.score_limit and self.arch.variant != "dec":  # DEC does not edit along W.
            given = [mapping.limit_scores(rows, self.directions, self.arch.score_limit) for rows in given]
        return self.decode(*given)

    def criticise(self, pictures: Maps) -> tuple[Array, Shifts]:
        return self._apply("critic", pictures.astype(self.dtype))

    def domain_logits(self, codes: Codes) -> Array:
        return self._apply("domain_critic", codes)


def to_ink(sketch: Array) -> Ink:
    return (sketch < sketches.INK).astype(jnp.float32)
