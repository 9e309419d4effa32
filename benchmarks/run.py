"""Times every model, call and command on this machine's device, beside PyTorch's best or the machine's floor."""

import argparse
import dataclasses
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import frankenmask, rows, s2fgan, sean
from benchmarks.race import BEST, Race

_SUITES = {"frankenmask": frankenmask.SUITE, "s2fgan": s2fgan.SUITE, "sean": sean.SUITE}
_KINDS = "training", "editing"
_PARTS = "parity", *_KINDS, "pipeline", "steps", "calls", "commands"
_FACES = 1024
_STEPS = {"cpu": 3, "gpu": 300, "tpu": 300}


def _parse(models: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="prepared or raw faces (default: procedural ones)")
    add("--models", nargs="+", choices=models, default=models, help="for all parts but calls and commands")
    add("--only", nargs="+", choices=_PARTS, default=_PARTS)
    variants = dict.fromkeys([BEST, *(name for suite in _SUITES.values() for name in suite.variants)])
    add("--variants", nargs="+", choices=variants, help=f"of PyTorch; {BEST} is those that have won (default: all)")
    add("--batch", type=int, help="of training beside PyTorch (default: by model and device)")
    add("--rounds", type=int, default=7)
    add("--steps", type=int, help="that each model must take without a NaN (default: 3 on a CPU, else 300)")
    add("--dtype", choices=("auto", "float32", "bfloat16"), default="auto", help="of parity and steps")
    add("--json", type=Path, help="also write every figure here")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or (arguments.steps is not None and arguments.steps < 2):
        parser.error("--rounds must be 1 or more, and --steps 2 or more")
    return arguments


def _device() -> tuple[str, str]:
    import jax

    return jax.default_backend(), jax.devices()[0].device_kind


def _races(model: str, arguments: argparse.Namespace, platform: str) -> Iterator[tuple[str, Any]]:
    from benchmarks import faces
    from face_core.data import batches, procedural, sources

    suite, drawn = _SUITES[model], procedural.dataset(2000, 256)
    given = sources.open_dataset(arguments.data) if arguments.data else drawn
    data = given if np.all([given.has[field] for field in suite.fields], 0).any() else drawn
    training, _ = data.rows(suite.fields, data.choose_split("auto", "s2fgan" if model == "s2fgan" else "frankenmask"))
    print(f"\n{model} on faces of {data.name}", flush=True)
    yield "data", data.name
    if "pipeline" in arguments.only and data is not drawn:
        start = time.perf_counter()
        count = 64 * sum(1 for _ in batches.training_batches(data, training, suite.fields, 64, 0, range(100)))
        yield "pipeline", (rate := count / (time.perf_counter() - start))
        print(f"  data pipeline: {rate:,.0f} faces a second")
    if platform != "tpu":  # The baselines do not run there.
        race = Race(
            suite, faces.read(data, training, suite.fields, _FACES), platform, arguments.variants, arguments.batch
        )
        for kind in (kind for kind in _KINDS if kind in arguments.only and kind in suite.jobs and race.variants(kind)):
            race.print_table(f"{model} {kind}", result := race.run(kind, arguments.rounds))
            yield kind, result


def _results() -> Iterator[tuple[Path | None, dict[str, Any]]]:
    """Yields all that is known so far, after each part."""
    # Imported here, since each contender's process imports this module too and should not pay for them.
    from benchmarks import agreement, floors, presets

    arguments = _parse(list(presets.PRESETS))
    (platform, device), rates = rows.apart(_device), rows.apart(floors.Rates.measure)
    print(f"{device}: {rates}")
    results: dict[str, Any] = {"device": device, "rates": dataclasses.asdict(rates)}
    raced = [model for model in arguments.models if model in _SUITES]
    for model in raced if "parity" in arguments.only else ():
        results.setdefault(model, {})["parity"] = rows.apart(agreement.check, model, arguments.dtype)
        yield arguments.json, results
    for model in raced if {*_KINDS, "pipeline"} & set(arguments.only) else ():
        for part, result in _races(model, arguments, platform):
            results.setdefault(model, {})[part] = result
            yield arguments.json, results
    if "steps" in arguments.only:
        rows.heading("Training")
        for model in arguments.models:
            own = model, arguments.data, arguments.steps or _STEPS[platform], arguments.dtype, rates
            results.setdefault(model, {})["steps"] = rows.gather("benchmarks.steps", *own)
            yield arguments.json, results
    for part in (part for part in ("calls", "commands") if part in arguments.only):
        rows.heading(part.title())
        results[part] = rows.gather(f"benchmarks.{part}", arguments.data, rates)
        yield arguments.json, results


def main() -> None:
    for path, results in _results():
        if path:
            path.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
