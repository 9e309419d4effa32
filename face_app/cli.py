"""Starts the `faces` command. Nothing heavy is imported until a command runs, so help comes at once."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from face_app.commands.arguments import parse
from face_core import InputError, errors
from face_core.runtime import allocator

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    if arguments.command != "studio":  # Importing and tracing make many objects and little garbage.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    from face_app.commands import table
    from face_core.runtime import compiling

    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows a pipe's encoding cannot hold every file name.
        sys.stdout.reconfigure(errors="backslashreplace")
    allocator.reuse_jax_buffers()
    compiling.keep_programs()
    with errors.printed_notices():
        try:
            table.COMMANDS[arguments.command](arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # Its reader has had enough, as `head` does. Python would flush again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    return 0
