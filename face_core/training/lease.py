"""A lock for a workdir in a bucket: a file that its holder keeps changing. It needs no shared clock."""

import contextlib
import itertools
import sys
import threading
import time
import uuid
from pathlib import Path
from typing import Self

from face_core.errors import InputError

RENEWAL_SECONDS = 10.0
_MISSED_RENEWALS = 4


class Lease:
    """A context. It takes over from a holder that has gone quiet, as a preempted one does."""

    def __init__(self, path: Path) -> None:
        self._path, self._holder, self._renewals = path, uuid.uuid4().hex, itertools.count()
        self._released = threading.Event()
        self._renewing = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        if found := self._read():
            seconds = RENEWAL_SECONDS * _MISSED_RENEWALS
            print(f"Waiting up to {seconds:.0f} s to see whether a run still uses {self._path.parent}", file=sys.stderr)
            for _ in range(4 * _MISSED_RENEWALS):
                time.sleep(RENEWAL_SECONDS / 4)
                if self._read() not in (found, ""):
                    raise InputError(f"Another run is using {self._path.parent}.")
        self._write()
        self._renewing.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewing.join()
        with contextlib.suppress(Exception):  # A lease that stays behind only costs the next run a wait.
            self.confirm()
            self._path.unlink()

    def confirm(self) -> None:
        """Of two runs that began together, or after a long outage, only one goes on."""
        if not self._read().startswith(self._holder):
            raise InputError(f"Another run has taken over {self._path.parent}.")

    def _read(self) -> str:
        try:
            return self._path.read_text()
        except FileNotFoundError:
            return ""

    def _write(self) -> None:
        self._path.write_text(f"{self._holder} {next(self._renewals)}")

    def _renew(self) -> None:
        while not self._released.wait(RENEWAL_SECONDS):
            with contextlib.suppress(Exception):  # The next save confirms the lease, and reports what is wrong.
                self.confirm()
                self._write()
