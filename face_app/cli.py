"""Starts the `faces` command. Nothing heavy is imported until a command runs, so help comes at once."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from face_app.arguments import parse
from face_core import InputError, InputNotice, allocator, files


def _keep_compiled_programs() -> None:
    """Compiling is most of a command's time. JAX's own setting, if there is one, stands."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(files.cache("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    allocator.reuse_jax_buffers()
    _keep_compiled_programs()
    from face_app import commands

    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is InputNotice:
            print(f"note: {message}", file=sys.stderr)
        else:
            show_other(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("once", InputNotice)
        warnings.showwarning = show
        try:
            commands.COMMANDS[arguments.command](arguments)
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    return 0
