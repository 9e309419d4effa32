"""Paper-size S2FGAN-DIS, with VGG19 and adaptive augmentation. All weights are seeded."""

from collections.abc import Mapping

import numpy as np

from benchmarks.suite import Job, Suite, Timings, Variant
from reference import parity

R1_EVERY = 16
VGG19 = ((64, 64), (128, 128), (256,) * 4, (512,) * 4, (512,))


def dis_state() -> dict[str, np.ndarray]:
    state = parity.state_dict("s2f_dec")
    return {key: value for key, value in state.items() if not key.startswith(("edit.", "img_discriminator.W."))}


def vgg_blocks() -> list[list[dict[str, np.ndarray]]]:
    rng, inputs, blocks = np.random.default_rng(0), 3, list[list[dict[str, np.ndarray]]]()
    for widths in VGG19:
        blocks.append([])
        for outputs in widths:
            kernel = rng.standard_normal((3, 3, inputs, outputs), np.float32) * (2 / (9 * inputs)) ** 0.5
            blocks[-1].append({"kernel": kernel, "bias": np.zeros(outputs, np.float32)})
            inputs = outputs
    return blocks


def vgg_state() -> dict[str, np.ndarray]:
    """The same in torchvision's layout, which numbers the ReLUs and poolings too."""
    layers = [(index, layer) for index, block in enumerate(vgg_blocks()) for layer in block]
    return {
        f"features.{2 * number + block}.{name}": np.ascontiguousarray(value)
        for number, (block, layer) in enumerate(layers)
        for name, value in (("weight", layer["kernel"].transpose(3, 2, 0, 1)), ("bias", layer["bias"]))
    }


def errors(codes: np.ndarray, faces: np.ndarray) -> dict[str, float]:
    expected = parity.vectors("s2f_dec")
    return {
        "codes": parity.relative_error(codes, expected["sketch_codes"]),
        "faces": parity.picture_error(faces[:, ::4, ::4], expected["faces_every_4"]),
    }


def _rows(jobs: Mapping[str, Timings]) -> dict[str, Timings]:
    if "train" in jobs:
        plain, penalised = jobs["train"], jobs["train_r1"]
        mean = {
            side: [((R1_EVERY - 1) * a + b) / R1_EVERY for a, b in zip(plain[side], penalised[side], strict=True)]
            for side in ("ours", "theirs")
        }
        return {"iteration without R1": plain, "iteration with R1": penalised, "mean iteration": plain | mean}
    return {
        "sketch to face": jobs["sketch"],
        "slider; PyTorch encodes again": jobs["sketch"] | {"ours": jobs["slider"]["ours"]},
        "slider; PyTorch keeps the code": jobs["slider"],
    }


SUITE = Suite(
    package=__name__,
    fields=("sketch", "image", "attributes"),
    variants={
        "compiled": Variant({"rewritten": True, "library_blur": False}, "default"),
        "compiled_library_blur": Variant({"rewritten": True, "library_blur": True}, "default"),
        "cuda_graphs": Variant({"rewritten": True, "library_blur": False}, "reduce-overhead", gpu_only=True),
        "channels_last": Variant({"rewritten": True, "library_blur": True}),
        "shared_pass": Variant({"rewritten": False, "library_blur": True}, won=("training",)),
        "eager": Variant({"rewritten": False, "library_blur": True}, won=("editing",), is_authors=True),
    },
    jobs={
        "training": {"train": Job(1, 5), "train_r1": Job(1, 2)},
        "editing": {"sketch": Job(4, 30), "slider": Job(4, 30)},
    },
    batch=Job(4, 24),
    rows=_rows,
    targets={"mean iteration": 2, "sketch to face": 2, "slider; PyTorch encodes again": 4},
)
