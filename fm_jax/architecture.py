"""The sizes of the paper's network and of its ablations."""

import dataclasses

from face_core.errors import InputError, check_choice
from face_core.parts import MAX_CLASSES

KIND = "frankenmask"
MAX_PACKED_PARTS = 32  # The packed encoder keeps a set of parts in the bits of one word.


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The defaults are the paper's. docs/training.md describes the fields."""

    network: str = "frankenmask"
    classes: int = 19
    resolution: int = 256
    stages: int = 7
    width: int = 32
    max_width: int = 2048
    min_decoder_width: int = 1
    code_size: int = 512
    transformer_layers: int = 6
    heads: int = 8
    feed_forward: int = 2048
    dropout: float = 0.1
    positions: str = "sinusoid"
    typical_parts: float = 12.4
    typical_outline: float = 35.0

    def __post_init__(self) -> None:
        check_choice("model.network", self.network, ("frankenmask", "autoencoder", "hard_swap", "grid"))
        check_choice("model.positions", self.positions, ("sinusoid", "learned"))
        for name in "stages", "width", "max_width", "code_size", "heads", "feed_forward":
            if getattr(self, name) < 1:
                raise InputError(f"model.{name} must be 1 or more, not {getattr(self, name)}.")
        if self.transformer_layers < 0 or not 0 <= self.dropout < 1:
            raise InputError("model.transformer_layers must be 0 or more, and model.dropout from 0 to under 1.")
        if self.resolution % 2**self.stages or self.resolution < max(16, 2 << self.stages):
            raise InputError(
                f"With {self.stages} stages, model.resolution must be a multiple of {2**self.stages} "
                f"and at least {max(16, 2 << self.stages)}, not {self.resolution}."
            )
        if self.transformer_layers and self.code_size % self.heads:
            raise InputError(f"model.code_size ({self.code_size}) must be a multiple of model.heads ({self.heads}).")
        if self.network == "grid" and (self.stages < 4 or self.code_size % self.grid**2):
            raise InputError(f"A grid needs 4 stages or more, and a model.code_size that {self.grid**2} divides.")
        if not 2 <= self.classes <= MAX_CLASSES:
            raise InputError(f"FrankenMask takes 2 to {MAX_CLASSES} classes, not {self.classes}.")

    @property
    def parts(self) -> int:
        return self.classes - 1

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(min(self.width << stage, self.max_width) for stage in range(self.stages))

    @property
    def grid(self) -> int:
        """The side of the coarsest maps."""
        return self.resolution >> self.stages

    @property
    def encodes_parts(self) -> bool:
        """In the other networks, a part's code is its own plane."""
        return self.network in ("frankenmask", "grid")

    @property
    def code_shape(self) -> tuple[int, int]:
        return self.parts, self.code_size if self.encodes_parts else self.resolution**2
