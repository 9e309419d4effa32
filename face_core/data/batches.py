"""Batches from a data set. A training batch is a function of the seed and the step, so resuming needs no state."""

import contextlib
from collections.abc import Iterator, Sequence

import grain
import jax
import numpy as np
from tqdm import tqdm

from face_core.data.dataset import Batch, Dataset

_ROWS_A_DEVICE = 32
_READ_OPTIONS = grain.ReadOptions(num_threads=2, prefetch_buffer_size=4)


def _prefetched(batches: grain.MapDataset) -> Iterator:
    with contextlib.closing(iter(batches.to_iter_dataset(_READ_OPTIONS))) as iterator:
        yield from iterator


def training_batches(
    data: Dataset, rows: np.ndarray, fields: Sequence[str], batch_size: int, seed: int, steps: range
) -> Iterator[Batch]:
    """The batches of these steps, counted from 0. Each epoch holds every row once, in a new order."""
    # Grain adds the epoch to the seed, so neighbouring seeds would share their orders.
    hashed_seed = int(np.random.SeedSequence(seed).generate_state(1)[0] >> 1)
    order = grain.MapDataset.range(len(rows)).shuffle(hashed_seed).repeat()

    def read(step: int) -> Batch:
        return data.read([rows[order[step * batch_size + offset]] for offset in range(batch_size)], fields)

    return _prefetched(grain.MapDataset.range(steps.start, steps.stop).map(read))


def ordered_batches(
    data: Dataset, rows: np.ndarray, fields: Sequence[str], batch_size: int
) -> Iterator[tuple[Batch, int]]:
    """Every row once, with the number of real rows in each batch. The last is filled up with repeats."""

    def read(start: int) -> tuple[Batch, int]:
        chosen = rows[start : start + batch_size]
        return data.read(np.resize(chosen, batch_size).tolist(), fields), len(chosen)

    return _prefetched(grain.MapDataset.range(0, len(rows), batch_size).map(read))


def with_progress(data: Dataset, rows: np.ndarray, fields: Sequence[str], title: str) -> Iterator[Batch]:
    """Every row once, without filling, under a progress bar. The field `row` says which rows a batch holds."""
    size = _ROWS_A_DEVICE * jax.device_count()
    stream = ordered_batches(data, rows, fields, size)
    for index, (batch, count) in enumerate(tqdm(stream, title, -(-len(rows) // size), leave=False, disable=None)):
        yield {field: values[:count] for field, values in batch.items()} | {"row": rows[index * size :][:count]}
