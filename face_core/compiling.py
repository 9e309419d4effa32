"""Keeps compiled programs from one start to the next."""

import jax
from jax.experimental.compilation_cache import compilation_cache

from face_core import files


def keep_programs() -> None:
    """Compiling is most of a command's time, and of a restart's. JAX's own setting, if there is one, stands."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(files.cache("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
        compilation_cache.reset_cache()  # JAX looks for a cache only once.
