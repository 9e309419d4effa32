"""The training loop of every model."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from clu import parameter_overview
from ml_collections import ConfigDict
from tqdm import tqdm

from face_core.data import batches
from face_core.errors import InputError
from face_core.io import PathLike, buckets, bundle
from face_core.nn import precision
from face_core.runtime import allocator, compiling, hosts, sharding
from face_core.training import checkpoints, workdir
from face_core.training.config import Job, TrainingData, accumulation_steps, find_workdir
from face_core.training.logs import RunLog
from face_core.training.profiling import Profile
from face_core.training.saving import Saver
from face_core.training.steps import Steps
from face_core.training.stopping import TIME_LIMIT, StopRequests
from face_core.training.task import Metrics, Task, TrainState

_PREVIEW_FACES = 4


class DivergedError(InputError):
    """Training met a NaN or an infinity."""


def run(
    build_task: Callable[[ConfigDict], Job], config: ConfigDict, folder: PathLike | None, kinds: Sequence[str]
) -> tuple[TrainState, TrainingData]:
    """Joins the other processes, and trains a config's model, which must be of one of `kinds`."""
    if config.get("kind", kinds[0]) not in kinds:
        raise InputError(f"This trains {' or '.join(kinds)}, and the config is for {config.kind}.")
    hosts.join()
    compiling.keep_programs()
    sharding.make_mesh(config.platform)  # Fails before any data is prepared or weights are downloaded.
    hosts.agree(workdir.flat(config.to_dict()) | {"data.dir": None}, "Give every process the same config.")
    task, data, steps = build_task(config)
    return train(task, data, config, find_workdir(config, folder), steps), data


def train(task: Task, data: TrainingData, config: ConfigDict, folder: Path, last_step: int) -> TrainState:
    """Trains up to `last_step`, from the newest checkpoint in `folder` if there is one. Every process calls it."""
    mesh = sharding.make_mesh(config.platform)
    if config.batch_size % (mesh.size * accumulation_steps(config)):
        raise InputError(
            f"batch_size ({config.batch_size}) must be a multiple of the number of devices ({mesh.size}) "
            f"times accumulation_steps ({accumulation_steps(config)})."
        )
    dtype, description = precision.compute_dtype(config.dtype), task.description | data.describe()
    hosts.agree(workdir.flat(description) | {"data.name": None}, "Give every process the same data.")
    with contextlib.ExitStack() as stack:
        stack.enter_context(_naming_failed_writes(folder))
        stack.enter_context(jax.set_mesh(mesh))
        stack.enter_context(precision.matmul_precision(dtype))
        claims: list[Callable[[], None]] = []

        def open_workdir() -> list[int]:
            claims.append(stack.enter_context(workdir.claimed(folder)))
            workdir.check_same(folder, description, config.to_dict())
            if not (known := checkpoints.steps(folder)):
                workdir.record(folder, description, config.to_dict(), 0)
            return known

        known = hosts.on_first(open_workdir)
        hosts.together(lambda: _check_shared(folder, known))
        steps = Steps(task, mesh, config.seed, config.sharding)
        state = checkpoints.resume(folder, known, steps.abstract_state, steps.checksums) if known else steps.init()
        first_step = int(state.step)
        changes = hosts.on_first(lambda: workdir.record(folder, description, config.to_dict(), first_step))
        processes = f" in {hosts.count()} processes" if hosts.count() > 1 else ""
        print(
            f"{parameter_overview.count_parameters(state.params):,} parameters, {dtype} on {mesh.size} x "
            f"{mesh.devices.flat[0].device_kind}{processes}. {'Resuming' if known else 'Starting'} at step "
            f"{first_step:,} of {last_step:,} in {folder}",
            flush=True,
        )
        if changes:
            print(f"Changed at step {first_step:,}, as {workdir.CONFIG} records: {'; '.join(changes)}.", flush=True)
        log = None
        if hosts.is_first():
            log = stack.enter_context(contextlib.closing(RunLog(folder, first_step if known else -1)))
        saver = stack.enter_context(Saver(folder, config.keep_checkpoints))
        run = _Run(task.fields, data, config, folder, steps, saver, log, lambda: claims[0]())
        if last_step == 0 and not known:
            run.report(state, 0, {}, evaluate=True)
            run.save(state, 0)
        return run.advance(state, first_step, last_step) if first_step < last_step else state


def _check_shared(folder: Path, known: list[int]) -> None:
    if not checkpoints.is_workdir(folder) or checkpoints.steps(folder) != known:
        raise InputError(f"{folder} is not the first process's workdir. Use a shared file system, or gs://.")


@contextlib.contextmanager
def _naming_failed_writes(folder: Path) -> Iterator[None]:
    try:
        with buckets.reaching(folder):
            yield
    except OSError as error:
        kept = ""
        with contextlib.suppress(OSError):
            kept = checkpoints.last_good(folder)
        raise InputError(f"Training in {folder} stopped ({checkpoints.reason(error)}). {kept}".strip()) from error


@dataclasses.dataclass
class _Run:
    """Only the first process has a `log`, and a claim on the workdir to confirm."""

    fields: tuple[str, ...]
    data: TrainingData
    config: ConfigDict
    folder: Path
    steps: Steps
    saver: Saver
    log: RunLog | None
    confirm_claim: Callable[[], None]

    def advance(self, state: TrainState, first_step: int, last_step: int) -> TrainState:
        config, data = self.config, self.data
        stream = batches.training_batches(
            data.dataset, data.train_rows, self.fields, config.batch_size, config.seed, range(first_step, last_step)
        )
        hidden = None if self.log else True
        progress = tqdm(stream, "Training", last_step, initial=first_step, unit=" steps", disable=hidden)
        profile = Profile(self.log.board_folder if self.log else None, config.profile_steps, first_step, last_step)
        logged_step, logged_time = first_step, time.perf_counter()
        previous: Metrics = {}
        deadline = time.monotonic() + 60 * (config.get("max_minutes") or math.inf)
        with StopRequests(self.steps.mesh, deadline) as requests, progress, contextlib.closing(profile):
            for step, batch in enumerate(progress, first_step + 1):
                state, metrics = self.steps.train(state, batch)
                # Checking the step before this one keeps the devices busy meanwhile.
                self.fetch_finite(previous, step - 1)
                previous, stop_signal = metrics, requests.agreed()
                profile.after(step, metrics)
                self.saver.poll()
                evaluate = step % config.eval_every_steps == 0 or step == last_step
                if step % config.log_every_steps == 0 or evaluate:
                    values = self.fetch_finite(metrics, step)
                    now = time.perf_counter()
                    values["examples_per_sec"] = (step - logged_step) * config.batch_size / (now - logged_time)
                    logged_step, logged_time = step, now
                    progress.set_postfix(loss=f"{values['loss']:.4f}", refresh=False)
                    self.report(state, step, values, evaluate, quietly=not progress.disable and not evaluate)
                if step % config.checkpoint_every_steps == 0 or step == last_step or stop_signal:
                    self.fetch_finite(metrics, step)
                    self.save(state, step)
                if stop_signal:
                    self.saver.wait()
                    tqdm.write(f"Stopped and saved at step {step:,}. Run the same command to resume.")
                    if stop_signal != TIME_LIMIT:
                        raise SystemExit(128 + stop_signal)
                    break
        if config.get("max_minutes"):
            self.saver.wait()
            hosts.on_first(self.export)
        return state

    def export(self) -> None:
        """A borrowed machine's weights should be small, and ready to fetch, when its time ends."""
        bundle.load(self.folder).save(path := self.folder / "export", half=True)
        tqdm.write(f"Wrote {path}")

    def fetch_finite(self, metrics: Metrics, step: int) -> dict[str, float]:
        values = {name: float(value) for name, value in jax.device_get(metrics).items()}
        if broken := [f"{name} is {value}" for name, value in values.items() if not math.isfinite(value)]:
            raise self.diverged(step, ", ".join(broken))
        return values

    def diverged(self, step: int, what: str) -> DivergedError:
        self.saver.wait()
        kept = checkpoints.last_good(self.folder)
        return DivergedError(f"Training stopped at step {step}: {what}. {kept} A lower learning rate may help.")

    def report(
        self, state: TrainState, step: int, values: dict[str, float], evaluate: bool, quietly: bool = False
    ) -> None:
        dataset, test_rows = self.data.dataset, self.data.test_rows
        if evaluate:
            allocator.release_freed_memory()
            if len(test_rows):
                size = self.config.batch_size // accumulation_steps(self.config)
                scores = self.steps.evaluate(state, batches.ordered_batches(dataset, test_rows, self.fields, size))
                values = values | {f"eval/{name}": score for name, score in scores.items()}
            shown = np.resize(np.concatenate([test_rows, self.data.train_rows]), _PREVIEW_FACES)
            picture = self.steps.preview(state, dataset.read(shown.tolist(), self.fields))
            if self.log:
                self.log.show(step, picture)
        if self.log:
            self.log.write(step, values)
            if not quietly:
                tqdm.write("  ".join([f"step {step:,}", *(f"{name} {value:.4g}" for name, value in values.items())]))

    def save(self, state: TrainState, step: int) -> None:
        is_finite, checksums = jax.device_get(self.steps.examine(state))
        if not is_finite:
            raise self.diverged(step, "the weights or the optimiser hold a NaN or an infinity")
        if self.log:
            self.confirm_claim()
            self.log.secure()
        self.saver.save(step, state, checksums)
