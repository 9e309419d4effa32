"""Gives every PyTorch variant a trial, and then lets the fastest take turns with frankenface on the same inputs."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from benchmarks.contender import Contender, Inputs
from benchmarks.suite import Suite, Timings, Variant

OURS, BEST = "frankenface", "best"


class Race:
    def __init__(
        self, suite: Suite, faces: Inputs, platform: str, variants: Sequence[str] | None, batch: int | None
    ) -> None:
        self.suite, self.faces, self.platform = suite, faces, platform
        self.batch = batch or getattr(suite.batch, platform)
        self._wanted = variants or suite.variants

    def variants(self, kind: str) -> list[str]:
        def is_best(variant: Variant) -> bool:
            return variant.is_authors or (variant.gpu_only if self.platform == "gpu" else kind in variant.won)

        usable = {name: own for name, own in self.suite.variants.items() if self.platform == "gpu" or not own.gpu_only}
        return [name for name, own in usable.items() if name in self._wanted or (BEST in self._wanted and is_best(own))]

    def _take(self, rows: np.ndarray) -> list[Inputs]:
        return [{field: values.take(row, 0, mode="wrap") for field, values in self.faces.items()} for row in rows]

    def _inputs(self, kind: str, job: str, turn: int) -> list[Inputs]:
        """Each turn has new faces, so that none is found remembered."""
        calls = getattr(self.suite.jobs[kind][job], self.platform)
        shape = (calls, self.batch) if kind == "training" else (calls,)
        return self._take(turn * np.prod(shape) + np.arange(np.prod(shape)).reshape(shape))

    def _trial(self, name: str, kind: str) -> tuple[Contender, dict[str, float]]:
        arguments: list[Any] = [self.platform, self._take(np.array([-2, -1]))] if kind == "editing" else [self.platform]
        if name == OURS:
            contender = Contender(name, f"{self.suite.package}.ours", kind, *arguments)
        else:
            contender = Contender(name, f"{self.suite.package}.baseline", kind, *arguments, self.suite.variants[name])
        jobs = self.suite.jobs[kind]
        record = {"first_call_seconds": sum(contender.time(job, self._inputs(kind, job, 0)[:1]) for job in jobs)}
        record |= {job: min(contender.time(job, self._inputs(kind, job, turn)) for turn in (1, 2)) for job in jobs}
        record["peak_gb"] = contender.peak_bytes() / 1e9
        errors = {f"{what}_error": error for what, error in contender.errors().items()}
        if not all(error < (0.1 if self.platform == "gpu" else 1e-3) for error in errors.values()):
            raise SystemExit(f"{name} does not match the parity vectors: {errors}")
        return contender, record | errors

    def run(self, kind: str, rounds: int) -> dict[str, Any]:
        jobs = self.suite.jobs[kind]
        running: dict[str, Contender] = {}
        trials: dict[str, dict[str, float]] = {}
        for name in *self.variants(kind), OURS:
            running[name], trials[name] = self._trial(name, kind)
            figures = "  ".join(f"{key} {value:.4g}" for key, value in trials[name].items())
            print(f"  {kind} trial, {name}: {figures}", flush=True)
            best = {job: min(trials.keys() - {OURS}, key=lambda name: trials[name][job]) for job in jobs}
            for beaten in running.keys() - {OURS, *best.values()}:
                running.pop(beaten).close()

        timings, profiles = {}, {}
        for job in jobs:
            turns = [
                [running[name].time(job, self._inputs(kind, job, 3 + turn)) for name in (OURS, best[job])]
                for turn in range(rounds)
            ]
            ours, theirs = zip(*turns, strict=True)
            timings[job] = {"baseline": best[job], "ours": ours, "theirs": theirs}
            profiles[job] = running[OURS].profile(job, self._inputs(kind, job, 3 + rounds))
        for contender in running.values():
            contender.close()
        batch = self.batch if kind == "training" else 1
        rows = self.suite.rows(timings) | self._authors_rows(trials, jobs)
        return {"batch": batch, "trials": trials, "rows": rows, "profiles": profiles}

    def _authors_rows(self, trials: dict[str, dict[str, float]], jobs: Iterable[str]) -> dict[str, Timings]:
        """From the trials alone, since a third contender may not fit in memory beside the others."""
        for name in (name for name, own in self.suite.variants.items() if own.is_authors and name in trials):
            timings = {
                job: {"baseline": name, "ours": [trials[OURS][job]], "theirs": [trials[name][job]]} for job in jobs
            }
            return {f"as the authors: {title}": row for title, row in self.suite.rows(timings).items()}
        return {}

    def print_table(self, title: str, result: dict[str, Any]) -> None:
        print(f"\n{f'{title}, batch ' + str(result['batch']) + ' (ms, median)':<60}{'ours':>10} {'PyTorch':>10}  ratio")
        for name, row in result["rows"].items():
            ratios = [theirs / ours for ours, theirs in zip(row["ours"], row["theirs"], strict=True)]
            times = f"{1000 * statistics.median(row['ours']):10.2f} {1000 * statistics.median(row['theirs']):10.2f}"
            spread = f"{(ratio := statistics.median(ratios)):5.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
            target = self.suite.targets.get(name, 0)
            verdict = f"  {'meets' if ratio >= target else 'SHORT of'} {target:g}x" if target else ""
            print(f"{name:<60}{times}  {spread}  {row['baseline']}{verdict}")
        ours, theirs = (result["trials"][name] for name in (OURS, next(iter(result["rows"].values()))["baseline"]))
        for key, name in ("peak_gb", "peak memory, GB"), ("first_call_seconds", "first calls with compilation, s"):
            print(f"{name:<60}{ours[key]:10.2f} {theirs[key]:10.2f}")
        for job, shares in result["profiles"].items():
            print(f"profile of {job}: {', '.join(f'{kind} {share:.0%}' for kind, share in shares.items())}", flush=True)
