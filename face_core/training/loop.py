"""The training loop of every model."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from clu import parameter_overview
from ml_collections import ConfigDict
from tqdm import tqdm

from face_core import allocator, sharding
from face_core.data import batches
from face_core.errors import InputError
from face_core.training import checkpoints, workdir
from face_core.training.config import TrainingData, accumulation_steps
from face_core.training.logs import RunLog
from face_core.training.steps import Steps
from face_core.training.task import Metrics, Task, TrainState

_PREVIEW_FACES = 4


class DivergedError(InputError):
    """Training met a NaN or an infinity."""


def train(task: Task, data: TrainingData, config: ConfigDict, folder: Path, last_step: int) -> TrainState:
    """Trains up to `last_step`, from the newest checkpoint in `folder` if there is one."""
    mesh = sharding.make_mesh(config.platform)
    if config.batch_size % (mesh.size * accumulation_steps(config)):
        raise InputError(
            f"batch_size ({config.batch_size}) must be a multiple of the number of devices ({mesh.size}) "
            f"times accumulation_steps ({accumulation_steps(config)})."
        )
    dtype = sharding.compute_dtype(config.dtype)
    with contextlib.ExitStack() as stack:
        stack.enter_context(jax.set_mesh(mesh))
        stack.enter_context(sharding.matmul_precision(dtype))
        stack.enter_context(workdir.claimed(folder))
        description = task.description | data.describe()
        if not checkpoints.is_workdir(folder):
            checkpoints.write_description(folder, description)
        checkpoints.read_description(folder)
        saved = stack.enter_context(checkpoints.manager(folder, config.keep_checkpoints))
        stack.callback(saved.wait_until_finished)
        saved_step = saved.latest_step()
        resuming = saved_step is not None
        workdir.record(folder, description, config.to_dict(), resuming)

        steps = Steps(task, mesh, config.seed)
        state = steps.init() if saved_step is None else checkpoints.restore(folder, saved_step, steps.init.eval_shape())
        first_step = int(state.step)
        print(
            f"{parameter_overview.count_parameters(state.params):,} parameters, {dtype} on {mesh.size} x "
            f"{mesh.devices.flat[0].device_kind}. {'Resuming' if resuming else 'Starting'} at step {first_step:,} "
            f"of {last_step:,} in {folder}",
            flush=True,
        )
        log = stack.enter_context(contextlib.closing(RunLog(folder, first_step if resuming else -1)))
        run = _Run(task, data, config, steps, saved, log)
        if last_step == 0 and not resuming:
            run.report(state, 0, {}, evaluate=True)
            run.save(state, 0)
        return run.advance(state, first_step, last_step) if first_step < last_step else state


class _Run:
    def __init__(
        self,
        task: Task,
        data: TrainingData,
        config: ConfigDict,
        steps: Steps,
        saved: ocp.CheckpointManager,
        log: RunLog,
    ) -> None:
        self.fields, self.data, self.config = task.fields, data, config
        self.steps, self.saved, self.log = steps, saved, log

    def advance(self, state: TrainState, first_step: int, last_step: int) -> TrainState:
        config, data = self.config, self.data
        stream = batches.training_batches(
            data.dataset, data.train_rows, self.fields, config.batch_size, config.seed, range(first_step, last_step)
        )
        progress = tqdm(stream, "Training", last_step, initial=first_step, unit=" steps", disable=None)
        logged_step, logged_time = first_step, time.perf_counter()
        previous: Metrics = {}
        with _stop_requests() as signals, progress:
            for step, batch in enumerate(progress, first_step + 1):
                state, metrics = self.steps.train(state, batch)
                # Checking the step before this one keeps the devices busy meanwhile.
                self.fetch_finite(previous, step - 1)
                previous = metrics
                stopping = bool(signals)
                evaluate = step % config.eval_every_steps == 0 or step == last_step
                if step % config.log_every_steps == 0 or evaluate:
                    values = self.fetch_finite(metrics, step)
                    now = time.perf_counter()
                    values["examples_per_sec"] = (step - logged_step) * config.batch_size / (now - logged_time)
                    logged_step, logged_time = step, now
                    progress.set_postfix(loss=f"{values['loss']:.4f}", refresh=False)
                    self.report(state, step, values, evaluate, quietly=not progress.disable and not evaluate)
                if step % config.checkpoint_every_steps == 0 or step == last_step or stopping:
                    self.fetch_finite(metrics, step)
                    self.save(state, step)
                if stopping:
                    self.saved.wait_until_finished()
                    tqdm.write(f"Stopped and saved at step {step:,}. Run the same command to resume.")
                    raise SystemExit(128 + signals[0])
        return state

    def fetch_finite(self, metrics: Metrics, step: int) -> dict[str, float]:
        values = {name: float(value) for name, value in jax.device_get(metrics).items()}
        if broken := [f"{name} is {value}" for name, value in values.items() if not math.isfinite(value)]:
            raise self.diverged(step, ", ".join(broken))
        return values

    def diverged(self, step: int, what: str) -> DivergedError:
        good = self.saved.latest_step()
        kept = "No checkpoint had been saved" if good is None else f"The last good checkpoint, of step {good}, is kept"
        return DivergedError(f"Training stopped at step {step}: {what}. {kept}. A lower learning rate may help.")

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
            self.log.show(step, self.steps.preview(state, dataset.read(shown.tolist(), self.fields)))
        self.log.write(step, values)
        if not quietly:
            tqdm.write("  ".join([f"step {step:,}", *(f"{name} {value:.4g}" for name, value in values.items())]))

    def save(self, state: TrainState, step: int) -> None:
        if not self.steps.is_finite(state):
            raise self.diverged(step, "the weights or the optimiser hold a NaN or an infinity")
        self.saved.save(step, args=ocp.args.PyTreeSave(state), force=True)


@contextlib.contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the loop can save first. A second signal acts as usual."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()
