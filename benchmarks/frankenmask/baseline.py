"""PyTorch's side of the benchmark, in each form that may be its fastest."""

from collections.abc import Sequence

import numpy as np
import torch

from benchmarks import frankenmask, torch_side
from benchmarks.contender import Inputs, Workload
from benchmarks.suite import Variant
from face_core.parts import FACE
from reference import parity
from reference.pytorch.frankenmask import PARTS, FrankenMask, present_parts


def _build(variant: Variant, device: str) -> FrankenMask:
    return FrankenMask(batched=variant.options["batched"], library_norm=variant.options["library_norm"]).to(device)


def _inputs(masks: np.ndarray, variant: Variant, device: str) -> tuple[torch.Tensor, torch.Tensor | None]:
    """A CUDA graph has one shape, so it encodes the absent parts too."""
    labels = torch.from_numpy(masks).to(device, non_blocking=True)
    if variant.is_authors or variant.gpu_only:
        return labels, None
    torch._dynamo.maybe_mark_dynamic(present := present_parts(labels), 0)
    return labels, present


def training(platform: str, variant: Variant) -> Workload:
    device, compiled = torch_side.start(platform, variant)
    model = _build(variant, device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-5, fused=True)
    loss_of = compiled(model.loss)

    def train(batches: Sequence[Inputs]) -> float:
        for batch in batches:
            optimizer.zero_grad()
            with torch_side.autocast(device):
                loss = loss_of(*_inputs(batch["mask"], variant, device))
            loss.backward()
            optimizer.step()
        return loss.item()

    return Workload({"train": train}, torch_side.device_peak)


def editing(platform: str, seen: Sequence[Inputs], variant: Variant) -> Workload:
    device, compiled = torch_side.start(platform, variant, inference=True)
    model = _build(variant, device)
    model.load_authors({key: torch.from_numpy(value) for key, value in parity.state_dict("fm_paper").items()})
    model.eval().requires_grad_(False)
    if device == "cuda":  # Otherwise autocast converts every weight again in each call.
        model.bfloat16()
    encode, draw = compiled(model.encode), compiled(model.draw)
    is_hair = (torch.arange(1, PARTS + 1, device=device) == FACE.names.index("hair"))[:, None]

    def codes_of(mask: np.ndarray) -> torch.Tensor:
        with torch_side.autocast(device):
            return encode(*_inputs(mask[None], variant, device)).clone()

    def mask_of(codes: torch.Tensor) -> np.ndarray:
        with torch_side.autocast(device):
            return draw(codes)[0].cpu().numpy()

    kept: list[torch.Tensor] = []

    def swap(faces: Sequence[Inputs]) -> list[np.ndarray]:
        kept[:] = kept or [codes_of(face["mask"]) for face in seen]
        return [mask_of(torch.where(is_hair, kept[1], kept[0])) for _ in faces]

    def errors() -> dict[str, float]:
        codes = [codes_of(mask) for mask in parity.vectors("fm_paper")["masks"]]
        with torch_side.autocast(device):
            logits = model.decode(torch.cat(codes)).permute(0, 2, 3, 1).float().cpu().numpy()
        return frankenmask.errors(torch.cat(codes).float().cpu().numpy(), logits, np.stack(list(map(mask_of, codes))))

    jobs = {"reconstruct": lambda faces: [mask_of(codes_of(face["mask"])) for face in faces], "swap": swap}
    jobs |= dict.fromkeys(frankenmask.COMPACT_JOBS, jobs["reconstruct"])
    return Workload(jobs, torch_side.device_peak, errors)
