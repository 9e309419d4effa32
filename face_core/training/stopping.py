"""Collects Ctrl-C, SIGTERM and a time limit, so that all processes stop after the same step, and save first."""

import signal
import threading
import time
from typing import Self

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from face_core.runtime import sharding

TIME_LIMIT = 1  # In place of a signal's number. A real signal outvotes it.


class StopRequests:
    """A context. A second signal acts as usual. `deadline` is on the monotonic clock."""

    def __init__(self, mesh: Mesh, deadline: float) -> None:
        self._mesh, self._received, self._deadline = mesh, 0, deadline
        self._before: dict[int, object] = {}
        self._largest = jax.jit(lambda numbers: numbers.max(), out_shardings=NamedSharding(mesh, sharding.WHOLE))
        self._vote: jax.Array | int = 0

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._before = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler or signal.SIG_DFL)  # type: ignore[arg-type]

    def _note(self, number: int, _: object) -> None:
        self._received = number
        self.__exit__()

    def agreed(self) -> int:
        """The signal to stop for, or 0. Call it once a step.

        Several processes read each vote a step later, so that counting never keeps a device waiting.
        """
        request = self._received or TIME_LIMIT * (time.monotonic() > self._deadline)
        if not self._mesh.is_multi_process:
            return request
        signals = np.full(len(self._mesh.local_devices), request, np.int32)
        counted, self._vote = self._vote, self._largest(sharding.shard_rows(signals, self._mesh))
        return int(counted)
