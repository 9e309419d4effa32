"""Times paper-size FrankenMask beside the fastest PyTorch form of it, on the CPU or the GPU.

Every PyTorch variant has a trial. The fastest at each job then takes turns with frankenface, on the same masks.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contender import Contender
from benchmarks.variants import VARIANTS
from tests import parity

_OURS = "frankenface"
_JOBS = {"training": ("train",), "editing": ("reconstruct", "swap")}
_WARM_UPS = 2


class Race:
    def __init__(self, masks: np.ndarray, platform: str, arguments: argparse.Namespace) -> None:
        on_gpu = platform == "gpu"
        self.masks, self.platform, self.rounds = masks, platform, arguments.rounds
        self.batch = arguments.batch or (64 if on_gpu else 8)
        self.repeats = {"train": 10 if on_gpu else 1, "reconstruct": 50 if on_gpu else 8, "swap": 50 if on_gpu else 8}
        self.variants = [name for name in arguments.variants if on_gpu or not VARIANTS[name].gpu_only]

    def inputs(self, job: str, turn: int) -> np.ndarray:
        """Each turn has new masks, so that a reconstruction never finds its codes remembered."""
        shape = (self.repeats[job], self.batch) if job == "train" else (self.repeats[job],)
        count = int(np.prod(shape))
        return self.masks.take(np.arange(turn * count, (turn + 1) * count).reshape(shape), 0, mode="wrap")

    def enter(self, name: str, kind: str) -> tuple[Contender, dict[str, Any]]:
        arguments: list[Any] = [self.platform, self.masks[-2:]] if kind == "editing" else [self.platform]
        if name == _OURS:
            contender = Contender(name, "benchmarks.ours", kind, *arguments)
        else:
            contender = Contender(name, "benchmarks.baseline", kind, *arguments, VARIANTS[name])
        first = [contender.time(job, self.inputs(job, 0)[:1]) for job in _JOBS[kind]]
        for job in _JOBS[kind]:
            contender.time(job, self.inputs(job, 1))
        return contender, {"first_call_seconds": sum(first)}

    def trial(self, contender: Contender, kind: str) -> dict[str, Any]:
        record: dict[str, Any] = {job: contender.time(job, self.inputs(job, _WARM_UPS)) for job in _JOBS[kind]}
        record["peak_gb"] = contender.peak_bytes() / 1e9
        expected = parity.vectors("fm_paper")
        if outputs := contender.outputs(expected["masks"]):
            codes, logits, labels = outputs
            record["codes_error"] = parity.relative_error(codes, expected["codes"])
            record["logits_error"] = parity.relative_error(logits[:, ::8, ::8, 1:], expected["logits_every_8"])
            record["labels_wrong"] = float((labels != expected["labels"]).mean())
            if not record["logits_error"] < (0.1 if self.platform == "gpu" else 1e-3):
                raise SystemExit(f"{contender.name} does not match the parity vectors: {record}")
        return record

    def run(self, kind: str) -> dict[str, Any]:
        jobs, names = _JOBS[kind], [*self.variants, _OURS]
        running: dict[str, Contender] = {}
        trials: dict[str, dict[str, Any]] = {}
        for name in names:
            running[name], record = self.enter(name, kind)
            trials[name] = record | self.trial(running[name], kind)
            figures = "  ".join(f"{key} {value:.4g}" for key, value in trials[name].items())
            print(f"  {kind} trial, {name}: {figures}", flush=True)
            best = {job: min(trials.keys() - {_OURS}, key=lambda name: trials[name][job]) for job in jobs}
            for beaten in running.keys() - {_OURS, *best.values()}:
                running.pop(beaten).close()

        results: dict[str, Any] = {"trials": trials}
        for job in jobs:
            turns = [
                [running[name].time(job, self.inputs(job, _WARM_UPS + turn)) for name in (_OURS, best[job])]
                for turn in range(1, self.rounds + 1)
            ]
            ours, theirs = zip(*turns, strict=True)
            results[job] = {"baseline": best[job], "ours": ours, "theirs": theirs}
        for contender in running.values():
            contender.close()
        return results


def _print_table(results: dict[str, Any], batch: int) -> None:
    def row(title: str, ours: list[float], job: dict[str, Any]) -> None:
        ratios = [theirs / mine for mine, theirs in zip(ours, job["theirs"], strict=True)]
        times = f"{1000 * statistics.median(ours):10.2f} {1000 * statistics.median(job['theirs']):10.2f}"
        spread = f"{statistics.median(ratios):5.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{title:<42}{times}  {spread}  {job['baseline']}")

    print(f"\n{'Milliseconds, median':<42}{'ours':>10} {'PyTorch':>10}  ratio")
    if training := results.get("training"):
        row(f"training step, batch {batch}", training["train"]["ours"], training["train"])
    if editing := results.get("editing"):
        row("one mask reconstructed", editing["reconstruct"]["ours"], editing["reconstruct"])
        # With no memory of faces, the cheapest swap encodes 18 planes and decodes: the work of a reconstruction.
        row("swap of seen faces; PyTorch encodes again", editing["swap"]["ours"], editing["reconstruct"])
        row("swap of seen faces; PyTorch keeps codes", editing["swap"]["ours"], editing["swap"])
    for kind in _JOBS.keys() & results.keys():
        ours, theirs = (results[kind]["trials"][name] for name in (_OURS, results[kind][_JOBS[kind][0]]["baseline"]))
        for key, title in ("peak_gb", "peak memory, GB"), ("first_call_seconds", "first call with compilation, s"):
            print(f"{kind + ': ' + title:<42}{ours[key]:10.2f} {theirs[key]:10.2f}")
    if "pipeline" in results:
        print(f"{'data pipeline, masks a second':<42}{results['pipeline']:10.0f}")


def _device() -> tuple[str, str]:
    import torch

    return ("gpu", torch.cuda.get_device_name()) if torch.cuda.is_available() else ("cpu", "CPU")


def main() -> None:
    # Imported here, since each contender's process imports this module too and should not pay for them.
    from face_core import images
    from face_core.data import batches, procedural, sources

    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    parser.add_argument("--data", type=Path, help="prepared or raw face masks (default: procedural ones)")
    parser.add_argument("--only", nargs="+", choices=[*_JOBS, "pipeline"], default=[*_JOBS, "pipeline"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--batch", type=int, help="the training batch (default: 8 on a CPU, 64 on a GPU)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write every timing here")
    arguments = parser.parse_args()

    data = sources.open_dataset(arguments.data) if arguments.data else procedural.dataset(2000, 256)
    rows, _ = data.rows(["mask"], data.choose_split("auto", "frankenmask"))
    masks = data.read(np.random.default_rng(0).permutation(rows)[:4096].tolist(), ["mask"])["mask"]
    platform, device = _device()
    print(f"{len(masks):,} masks of {data.name}, on the {device}", flush=True)
    race = Race(images.resize_labels(masks, 256, 256), platform, arguments)
    results: dict[str, Any] = {"data": data.name, "device": device}
    if "pipeline" in arguments.only and arguments.data:
        start = time.perf_counter()
        delivered = sum(
            len(batch["mask"]) for batch in batches.training_batches(data, rows, ["mask"], 64, 0, range(300))
        )
        results["pipeline"] = delivered / (time.perf_counter() - start)
    results |= {kind: race.run(kind) for kind in _JOBS if kind in arguments.only}
    _print_table(results, race.batch)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
