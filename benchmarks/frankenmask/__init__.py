"""Paper-size FrankenMask, and the shipped compact one beside the same baseline."""

from collections.abc import Mapping

import numpy as np

from benchmarks.suite import Job, Suite, Timings, Variant
from reference import parity

# Against each of these, PyTorch does its cheapest swap of new faces at 256 px: the work of a reconstruction.
COMPACT_JOBS = {
    "compact_seen": "compact: swap of seen faces",
    "compact_donor": "compact: swap with a new donor",
    "compact_new": "compact: swap of two new faces",
    "compact_large": "compact: swap of seen faces at 1024 px",
}


def errors(codes: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    expected = parity.vectors("fm_paper")
    return {
        "codes": parity.relative_error(codes, expected["codes"]),
        "logits": parity.relative_error(logits[:, ::8, ::8, 1:], expected["logits_every_8"]),
        "labels": float((labels != expected["labels"]).mean()),
    }


def _rows(jobs: Mapping[str, Timings]) -> dict[str, Timings]:
    if "train" in jobs:
        return {"training step": jobs["train"]}
    return {
        "one mask reconstructed": jobs["reconstruct"],
        # With no memory of faces, the cheapest swap encodes each part and decodes: the work of a reconstruction.
        "swap of seen faces; PyTorch encodes again": jobs["reconstruct"] | {"ours": jobs["swap"]["ours"]},
        "swap of seen faces; PyTorch keeps codes": jobs["swap"],
        **{title: jobs[job] for job, title in COMPACT_JOBS.items()},
    }


SUITE = Suite(
    package=__name__,
    fields=("mask",),
    variants={
        "compiled": Variant({"batched": True, "library_norm": False}, "default", won=("training", "editing")),
        "compiled_library_norm": Variant({"batched": True, "library_norm": True}, "default"),
        "cuda_graphs": Variant({"batched": True, "library_norm": False}, "reduce-overhead", gpu_only=True),
        "channels_last": Variant({"batched": True, "library_norm": True}),
        "eager": Variant({"batched": False, "library_norm": True}, is_authors=True),
    },
    jobs={
        "training": {"train": Job(1, 10)},
        "editing": dict.fromkeys(["reconstruct", "swap", *COMPACT_JOBS], Job(8, 50)),
    },
    batch=Job(8, 64),
    rows=_rows,
    targets={"training step": 2, "one mask reconstructed": 2, "swap of seen faces; PyTorch encodes again": 8}
    | {COMPACT_JOBS[job]: 20 for job in ("compact_seen", "compact_donor", "compact_new")},
)
