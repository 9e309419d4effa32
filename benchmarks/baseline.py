"""PyTorch's side of the benchmark, in each form that may be its fastest."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.contender import Workload
from benchmarks.torch_frankenmask import PARTS, FrankenMask
from benchmarks.variants import Variant
from face_core.parts import FACE
from tests import parity


def _build(variant: Variant, platform: str) -> tuple[FrankenMask, str, Callable[[Any], Any]]:
    device = "cuda" if platform == "gpu" else "cpu"
    torch.backends.cudnn.benchmark = True

    def compiled(function: Any) -> Any:
        return torch.compile(function, mode=variant.compile_mode) if variant.compile_mode else function

    return FrankenMask(batched=variant.batched, library_norm=variant.library_norm).to(device), device, compiled


def _autocast(device: str) -> contextlib.AbstractContextManager:
    return torch.autocast(device, torch.bfloat16, enabled=device == "cuda")


def _device_peak() -> int | None:
    return torch.cuda.max_memory_allocated() if torch.cuda.is_initialized() else None


def training(platform: str, variant: Variant) -> Workload:
    model, device, compiled = _build(variant, platform)
    optimizer = torch.optim.Adam(model.parameters(), 1e-5, fused=True)
    loss_of = compiled(model.loss)

    def train(batches: np.ndarray) -> float:
        for batch in batches:
            optimizer.zero_grad()
            with _autocast(device):
                loss = loss_of(torch.from_numpy(batch).to(device, non_blocking=True))
            loss.backward()
            optimizer.step()
        return loss.item()

    return Workload({"train": train}, _device_peak)


def editing(platform: str, seen: np.ndarray, variant: Variant) -> Workload:
    model, device, compiled = _build(variant, platform)
    model.load_authors({key: torch.from_numpy(value) for key, value in parity.state_dict("fm_paper").items()})
    model.eval().requires_grad_(False)
    if device == "cuda":  # Otherwise autocast converts every weight again in each call.
        model.bfloat16()
    torch.set_grad_enabled(False)
    torch._inductor.config.freezing = True
    encode, draw = compiled(model.encode), compiled(model.draw)
    is_hair = (torch.arange(1, PARTS + 1, device=device) == FACE.names.index("hair"))[:, None]

    def codes_of(mask: np.ndarray) -> torch.Tensor:
        with _autocast(device):
            return encode(torch.from_numpy(mask[None]).to(device)).clone()

    def mask_of(codes: torch.Tensor) -> np.ndarray:
        with _autocast(device):
            return draw(codes)[0].cpu().numpy()

    kept: list[torch.Tensor] = []

    def swap(masks: np.ndarray) -> list[np.ndarray]:
        kept[:] = kept or map(codes_of, seen)
        return [mask_of(torch.where(is_hair, kept[1], kept[0])) for _ in masks]

    def outputs(masks: np.ndarray) -> tuple[np.ndarray, ...]:
        codes = [codes_of(mask) for mask in masks]
        with _autocast(device):
            logits = model.decode(torch.cat(codes)).permute(0, 2, 3, 1)
        return torch.cat(codes).float().cpu().numpy(), logits.float().cpu().numpy(), np.stack(list(map(mask_of, codes)))

    jobs = {"reconstruct": lambda masks: [mask_of(codes_of(mask)) for mask in masks], "swap": swap}
    return Workload(jobs, _device_peak, outputs)
