"""What the benchmark needs to know of a model."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Timings = dict[str, Any]  # A job's `ours` and `theirs` in seconds for each turn, and the name of its `baseline`.


class Variant(NamedTuple):
    """A form in which the PyTorch baseline is tried. `options` go to its network.

    `won` has the kinds of job at which it was the fastest on the CPU of docs/performance.md.
    The one that `is_authors` runs their algorithm. The others take each saving of ours that is easy to write there.
    """

    options: Mapping[str, bool]
    compile_mode: str | None = None
    gpu_only: bool = False
    won: tuple[str, ...] = ()
    is_authors: bool = False


class Job(NamedTuple):
    """How many calls a turn has, on a CPU and on a GPU."""

    cpu: int
    gpu: int


class Suite(NamedTuple):
    """`package` holds `ours` and `baseline`, each with a builder for every kind of job: `training` or `editing`."""

    package: str
    fields: tuple[str, ...]
    variants: Mapping[str, Variant]
    jobs: Mapping[str, Mapping[str, Job]]
    batch: Job
    rows: Callable[[Mapping[str, Timings]], dict[str, Timings]]
    targets: Mapping[str, float]  # The ratios that some rows should reach.
