"""Orbax raises the first failure of a read or a write. The tracebacks that it also prints would bury that message."""

import functools
import logging
import sys
import traceback
from typing import Any

_ORBAX = "/orbax/checkpoint/"


def _is_abandoned_read(unraisable: Any) -> bool:
    files = [frame.filename for frame in traceback.extract_tb(unraisable.exc_traceback)]
    return any(_ORBAX in name for name in files) or (
        unraisable.object is None and str(unraisable.exc_value) == "Event loop is closed"
    )


@functools.cache
def hide_repeated_failures() -> None:
    logging.getLogger("asyncio").addFilter(lambda record: _ORBAX not in record.getMessage())
    (absl := logging.getLogger("absl")).addFilter(
        lambda record: not (record.exc_info and _ORBAX in record.pathname) or absl.isEnabledFor(logging.INFO)
    )
    show = sys.unraisablehook
    sys.unraisablehook = lambda unraisable: None if _is_abandoned_read(unraisable) else show(unraisable)
