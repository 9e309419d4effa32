"""PyTorch's side of the benchmark, in each form that may be its fastest."""

import functools
from collections.abc import Sequence

import numpy as np
import torch

from benchmarks import s2fgan, torch_side
from benchmarks.contender import Inputs, Workload
from benchmarks.suite import Variant
from reference import parity
from reference.pytorch import iteration
from reference.pytorch.s2fgan import S2FGAN


def _build(variant: Variant, device: str, dtype: torch.dtype = torch.float32) -> S2FGAN:
    state = {key: torch.from_numpy(value).to(device, dtype) for key, value in s2fgan.dis_state().items()}
    return S2FGAN(state, **variant.options)


def training(platform: str, variant: Variant) -> Workload:
    """The critic's step, R1, and then the generator's step. The authors draw the faces for each, and the rest once."""
    device, compiled = torch_side.start(platform, variant)
    model, augment = _build(variant, device), iteration.Augment(256, device)
    critic = [value for key, value in model.weights.items() if key.startswith("img_discriminator")]
    rest = [value for key, value in model.weights.items() if not key.startswith("img_discriminator")]
    averages = [value.clone() for value in rest]
    for weight in critic + rest:
        weight.requires_grad_()
    # A tiny rate, since the timing should not depend on whether seeded weights train well.
    critic_optimizer, optimizer = (torch.optim.Adam(group, 1e-6, (0.0, 0.99), fused=True) for group in (critic, rest))
    frozen = S2FGAN({key: value.detach() for key, value in model.weights.items()}, **variant.options)
    dtype = torch.bfloat16 if device == "cuda" else torch.float32

    def to_layer(kernel: np.ndarray, bias: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        weight = torch.from_numpy(kernel).permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return weight.to(device, dtype), torch.from_numpy(bias).to(device, dtype)

    blocks = [[to_layer(**layer) for layer in block] for block in s2fgan.vgg_blocks()]
    # PyTorch cannot compile a second derivative, and the library blur is the faster one without the compiler.
    penalised = S2FGAN(model.weights, variant.options["rewritten"], library_blur=True)

    @compiled
    def draw(photos: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        codes = model.encode_photo(photos)
        return codes, model.decode(codes)

    @compiled
    def critic_loss(photos: torch.Tensor, made: torch.Tensor) -> torch.Tensor:
        return iteration.critic_loss(model, augment(photos), augment(made))

    @compiled
    def generator_loss(
        photos: torch.Tensor, sketches: torch.Tensor, labels: torch.Tensor, codes: torch.Tensor, made: torch.Tensor
    ) -> torch.Tensor:
        pictures = iteration.picture_losses(frozen, blocks, made, augment(made), photos)
        return pictures + iteration.code_losses(model, codes, model.encode_sketch(sketches), labels)

    def descend(which: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        loss.backward()
        which.step()
        which.zero_grad()

    def train(batches: Sequence[Inputs], with_r1: bool) -> float:
        for batch in batches:
            images, sketches, labels = (
                torch.from_numpy(batch[field]).to(device, non_blocking=True)
                for field in ("image", "sketch", "attributes")
            )
            photos = images.permute(0, 3, 1, 2) / 127.5 - 1
            with torch_side.autocast(device):
                with torch.set_grad_enabled(not variant.is_authors):
                    codes, made = draw(photos)
                loss = critic_loss(photos, made.detach())
            descend(critic_optimizer, loss)
            if with_r1:
                with torch_side.autocast(device):
                    loss = s2fgan.R1_EVERY / 2 * iteration.r1(penalised, photos)
                descend(critic_optimizer, loss)
            with torch_side.autocast(device):
                loss = generator_loss(
                    photos, sketches, labels.float(), *(draw(photos) if variant.is_authors else (codes, made))
                )
            descend(optimizer, loss)
            with torch.no_grad():
                torch._foreach_lerp_(averages, rest, 0.002)
        return loss.item()

    jobs = {name: functools.partial(train, with_r1=name == "train_r1") for name in ("train", "train_r1")}
    return Workload(jobs, torch_side.device_peak)


def editing(platform: str, seen: Sequence[Inputs], variant: Variant) -> Workload:
    device, compiled = torch_side.start(platform, variant, inference=True)
    model = _build(variant, device, torch.bfloat16 if device == "cuda" else torch.float32)
    encode = compiled(lambda sketch: model.encode_sketch(sketch))

    @compiled
    def draw(code: torch.Tensor, shifts: torch.Tensor) -> torch.Tensor:
        face = model.decode(code + shifts.to(code.dtype) @ model.directions().T)[0].permute(1, 2, 0).float()
        return ((face + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).contiguous()

    def code_of(sketch: np.ndarray) -> torch.Tensor:
        return encode(torch.from_numpy(sketch[None]).to(device)).clone()

    def face_of(code: torch.Tensor, smiling: float) -> np.ndarray:
        return draw(code, torch.tensor([[smiling] + [0.0] * 11], device=device)).cpu().numpy()

    kept = functools.cache(lambda: code_of(seen[0]["sketch"]))

    def errors() -> dict[str, float]:
        codes = [code_of(sketch) for sketch in parity.vectors("s2f_dec")["sketches"]]
        return s2fgan.errors(torch.cat(codes).float().cpu().numpy(), np.stack([face_of(code, 0) for code in codes]))

    jobs = {
        "sketch": lambda faces: [face_of(code_of(face["sketch"]), 2) for face in faces],
        "slider": lambda faces: [face_of(kept(), 1 + step / 10) for step in range(len(faces))],
    }
    return Workload(jobs, torch_side.device_peak, errors)
