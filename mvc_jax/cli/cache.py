"""Keep compiled programs between runs of the command. The library never does this itself."""

import os
import stat
import warnings

import jax
import platformdirs

from mvc_jax.errors import MvcWarning


def keep_compilations() -> None:
    """Turn on JAX's persistent cache in the user's own folder, unless they have set up another."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] or not settings["jax_enable_compilation_cache"]:
        return
    folder = platformdirs.user_cache_path("mvc_jax") / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return  # a read-only home costs only time
    # Whoever can write to the cache can run code as this user.
    if os.name == "posix" and (status.st_uid != os.getuid() or stat.S_IMODE(status.st_mode) & 0o77):
        message = f"Compiled programs are not kept, as others have access to {folder}. Remove it."
        warnings.warn(message, MvcWarning, stacklevel=2)
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    # A fit is many small programs, each below JAX's usual thresholds.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
