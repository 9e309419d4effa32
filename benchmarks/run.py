"""Times each paper-size model beside the fastest PyTorch form of it, on the CPU or the GPU."""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import frankenmask, s2fgan, sean
from benchmarks.race import OURS, Race

_SUITES = {"frankenmask": frankenmask.SUITE, "s2fgan": s2fgan.SUITE, "sean": sean.SUITE}
_KINDS = "training", "editing"
_FACES = 1024


def _print_table(title: str, result: dict[str, Any]) -> None:
    print(f"\n{f'{title}, batch ' + str(result['batch']) + ' (ms, median)':<46}{'ours':>10} {'PyTorch':>10}  ratio")
    for name, row in result["rows"].items():
        ratios = [theirs / ours for ours, theirs in zip(row["ours"], row["theirs"], strict=True)]
        times = f"{1000 * statistics.median(row['ours']):10.2f} {1000 * statistics.median(row['theirs']):10.2f}"
        spread = f"{statistics.median(ratios):5.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{name:<46}{times}  {spread}  {row['baseline']}")
    ours, theirs = (result["trials"][name] for name in (OURS, next(iter(result["rows"].values()))["baseline"]))
    for key, name in ("peak_gb", "peak memory, GB"), ("first_call_seconds", "first calls with compilation, s"):
        print(f"{name:<46}{ours[key]:10.2f} {theirs[key]:10.2f}", flush=True)


def _device() -> tuple[str, str]:
    import torch

    return ("gpu", torch.cuda.get_device_name()) if torch.cuda.is_available() else ("cpu", "CPU")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    parser.add_argument("--data", type=Path, help="prepared or raw faces (default: procedural ones)")
    parser.add_argument("--models", nargs="+", choices=_SUITES, default=list(_SUITES))
    parser.add_argument("--only", nargs="+", choices=[*_KINDS, "pipeline"], default=[*_KINDS, "pipeline"])
    parser.add_argument(
        "--variants", nargs="+", choices={name: 0 for suite in _SUITES.values() for name in suite.variants}
    )
    parser.add_argument("--batch", type=int, help="the training batch (default: by model and device)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write every timing here")
    return parser.parse_args()


def _inputs(data: Any, rows: np.ndarray, fields: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Faces at the papers' 256 px, with sketches in black and white."""
    from face_core import images, sketches

    faces = data.read(np.random.default_rng(0).permutation(rows)[:_FACES].tolist(), fields)
    fitted = {
        "mask": lambda masks: images.resize_labels(masks, 256, 256),
        "image": lambda photos: np.stack([images.square(images.open_any(photo, ""), 256) for photo in photos]),
        "sketch": lambda drawn: np.where(drawn < sketches.INK, 0, 255).astype(np.uint8),
        "attributes": lambda labels: np.resize(labels, (len(labels), 12)),
    }
    return {field: fitted[field](values) for field, values in faces.items()}


def main() -> None:
    # Imported here, since each contender's process imports this module too and should not pay for them.
    from face_core.data import batches, procedural, sources

    arguments, drawn = _parse(), procedural.dataset(2000, 256)
    given = sources.open_dataset(arguments.data) if arguments.data else drawn
    platform, device = _device()
    results: dict[str, Any] = {"device": device}
    for model in arguments.models:
        suite = _SUITES[model]
        data = given if np.all([given.has[field] for field in suite.fields], 0).any() else drawn
        rows, _ = data.rows(suite.fields, data.choose_split("auto", "s2fgan" if model == "s2fgan" else "frankenmask"))
        print(f"\n{model} on faces of {data.name}, on the {device}", flush=True)
        race = Race(suite, _inputs(data, rows, suite.fields), platform, arguments.variants, arguments.batch)
        results[model] = {"data": data.name}
        if "pipeline" in arguments.only and data is not drawn:
            start = time.perf_counter()
            count = 64 * sum(1 for _ in batches.training_batches(data, rows, suite.fields, 64, 0, range(100)))
            results[model]["pipeline"] = count / (time.perf_counter() - start)
            print(f"  data pipeline: {results[model]['pipeline']:,.0f} faces a second")
        for kind in (kind for kind in _KINDS if kind in arguments.only and kind in suite.jobs and race.variants):
            results[model][kind] = race.run(kind, arguments.rounds)
            _print_table(f"{model} {kind}", results[model][kind])
            if arguments.json:
                arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
