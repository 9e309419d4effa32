"""Keeps programs from one start to the next. JAX keeps what it has compiled, and this adds what it has traced."""

import contextlib
import functools
import hashlib
import json
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import einops
import flax
import jax
import numpy as np
from flax import traverse_util
from jax.experimental.compilation_cache import compilation_cache

from face_core import files

Function = Callable[..., Any]
_is_keeping = False


def keep_programs() -> None:
    """Tracing and compiling are most of a command's time. JAX's own cache folder, if one is set, stands."""
    global _is_keeping
    _is_keeping = True
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(files.cache("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        compilation_cache.reset_cache()  # JAX looks for a cache only once.


@functools.cache
def _source_digest(package: str) -> str:
    sources = sorted(Path(sys.modules[package].__path__[0]).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _kept(function: Function, arguments: object, make: Callable[[], bytes]) -> bytes:
    """What `make` finds by tracing `function`. Any change of the source, the libraries or their settings is new."""
    sources = [_source_digest(package) for package in ("face_core", function.__module__.partition(".")[0])]
    libraries = [library.__version__ for library in (einops, flax, jax, np)], jax.config.values, jax.default_backend()
    key = ascii((function.__module__, function.__qualname__, arguments, sources, libraries))
    path = files.cache("traced") / hashlib.sha256(key.encode()).hexdigest()[:32]
    with contextlib.suppress(OSError, zlib.error):  # zlib's checksum catches a damaged file.
        return zlib.decompress(path.read_bytes())
    content = make()
    with contextlib.suppress(OSError), files.staged(path) as partial:  # A cache that is full only costs time.
        partial.write_bytes(zlib.compress(content, 1))
    return content


def _exported(function: Function, constants: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    arrays, tree = jax.tree.flatten(arguments)

    def export() -> bytes:
        flat = jax.jit(lambda *leaves: function(*constants, *jax.tree.unflatten(tree, leaves)))
        return bytes(jax.export.export(flat)(*arrays).serialize())

    content = _kept(function, (constants, tree, list(map(jax.typeof, arrays))), export)
    return jax.export.deserialize(bytearray(content)).call(*arrays)


def program(static: int = 0) -> Callable[[Function], Function]:
    """`jax.jit` for a module's own function. Its first `static` arguments are constants, which print in full."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def run(*arguments: Any) -> Any:
            return _exported(function, arguments[:static], arguments[static:]) if _is_keeping else function(*arguments)

        return jax.jit(run, static_argnums=range(static))

    return decorate


def weight_shapes(network: Any) -> dict[str, list[int]]:
    """The shape of each of `network.first_weights(key)`, by its name."""

    def trace() -> bytes:
        shapes = traverse_util.flatten_dict(jax.eval_shape(lambda: network.first_weights(jax.random.key(0))), sep="/")
        return json.dumps({name: leaf.shape for name, leaf in shapes.items()}).encode()

    return json.loads(_kept(type(network), network, trace) if _is_keeping else trace())
