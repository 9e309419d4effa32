"""Where a job's time goes, from JAX's profiler."""

import collections
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax

_KINDS = {
    None: r"while|conditional|call",  # They hold other operations.
    "matrix products": r".*(dot|gemm|ynn|conv(?!ert)|cudnn)",
    "gathers and scatters": r".*(gather|scatter)",
    "copies and rearranging": r"(copy|transpose|concatenate|pad|slice|bitcast|dynamic.update.slice)(_fusion)?\b",
    "other passes over memory": r"",
}


def shares(work: Callable[[], object]) -> dict[str, float]:
    """Each kind's share of the time in XLA's operations, largest first. A fused loop goes by its name."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            work()
        profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    times = collections.Counter[str]()
    for event in (event for plane in profile.planes for line in plane.lines for event in line.events):
        if (name := dict(event.stats).get("hlo_op")) and (
            kind := next(k for k, own in _KINDS.items() if re.match(own, name))
        ):
            times[kind] += int(event.duration_ns)
    return {kind: time / times.total() for kind, time in times.most_common()}
