"""The forms in which the PyTorch baseline is tried."""

from typing import NamedTuple


class Variant(NamedTuple):
    batched: bool = True
    library_norm: bool = True
    compile_mode: str | None = None
    gpu_only: bool = False


VARIANTS = {
    "compiled": Variant(library_norm=False, compile_mode="default"),
    "compiled_library_norm": Variant(compile_mode="default"),
    "cuda_graphs": Variant(library_norm=False, compile_mode="reduce-overhead", gpu_only=True),
    "channels_last": Variant(),
    "eager": Variant(batched=False),
}
