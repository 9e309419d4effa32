"""Records a profiler trace of a few training steps."""

from pathlib import Path
from typing import Any

import jax

_WARM_UP_STEPS = 2


class Profile:
    """Traces `count` steps into `folder`, if there is one, once the first steps have compiled and warmed up."""

    def __init__(self, folder: Path | None, count: int, first_step: int, last_step: int) -> None:
        self._folder, self._is_tracing = folder, False
        self._start = max(first_step + 1, min(first_step + _WARM_UP_STEPS, last_step - count))
        self._stop = min(self._start + count, last_step)

    def after(self, step: int, results: Any) -> None:
        if self._folder and self._start < self._stop and step in (self._start, self._stop):
            jax.block_until_ready(results)
            self.close()
            if step == self._start:
                jax.profiler.start_trace(self._folder)
                self._is_tracing = True

    def close(self) -> None:
        if self._is_tracing:
            self._is_tracing = False
            jax.profiler.stop_trace()
