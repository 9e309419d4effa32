"""What PyTorch's contenders share."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.suite import Variant


def start(platform: str, variant: Variant, inference: bool = False) -> tuple[str, Callable[[Any], Any]]:
    """Returns the device, and a decorator that compiles as the variant says."""
    if platform == "gpu" and not torch.cuda.is_available():
        raise SystemExit("JAX has a GPU, and PyTorch has none. Install its CUDA build, or set JAX_PLATFORMS=cpu.")
    torch.backends.cudnn.benchmark = True
    if inference:
        torch.set_grad_enabled(False)
        torch._inductor.config.freezing = True

    def compiled(function: Any) -> Any:
        return torch.compile(function, mode=variant.compile_mode) if variant.compile_mode else function

    return "cuda" if platform == "gpu" else "cpu", compiled


def autocast(device: str) -> contextlib.AbstractContextManager:
    return torch.autocast(device, torch.bfloat16, enabled=device == "cuda")


def device_peak() -> int | None:
    return torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else None
