"""The errors and the warning that describe what a user supplied."""

import contextlib
import contextvars
import sys
import warnings
from collections.abc import Collection, Iterator
from typing import Any


class InputError(ValueError):
    """Something that the user can put right. Commands print its message without a traceback."""


class PictureError(InputError):
    """One picture cannot be used, although others in its batch may be. `name` is its path, if it has one.

    `flags` goes on to say which of a command's flags would help. `cause` is the message without it, for the studio.
    """

    def __init__(self, message: str, name: str = "", flags: str = "") -> None:
        super().__init__(f"{message} {flags}" if flags else message)
        self.name, self.cause = name, message


class NoFaceError(PictureError):
    """A photo shows no face. Among a folder's photos that is no failure."""


class InputNotice(UserWarning):
    """An input was understood in a way that the user should know of."""


_collected = contextvars.ContextVar[list[str] | None]("notices", default=None)


def notify(message: str) -> None:
    if (notices := _collected.get()) is None:
        warnings.warn(message, InputNotice, stacklevel=3)
    else:
        notices.append(message)


@contextlib.contextmanager
def collected_notices() -> Iterator[list[str]]:
    """For a server: this thread's notices go into a list. Catching warnings would take other threads' too."""
    before = _collected.set(notices := list[str]())
    try:
        yield notices
    finally:
        _collected.reset(before)


@contextlib.contextmanager
def printed_notices() -> Iterator[None]:
    """For commands: each notice is one line, once."""
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is InputNotice:
            print(f"note: {message}", file=sys.stderr)
        else:
            show_other(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("once", InputNotice)
        warnings.showwarning = show
        yield


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{what} is {value!r}, but must be one of: {', '.join(choices)}.")


def listed(values: Any, most: int = 10) -> str:
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(str, values[:most])) + more
