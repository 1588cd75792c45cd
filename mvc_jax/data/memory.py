"""How much memory a job may take."""

import contextlib
from pathlib import Path

import psutil


def host_bytes() -> int:
    """The free memory of the machine, or the container's limit if that is lower."""
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # no control group, or one that reads "max"
        return min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def available_bytes() -> int:
    """The free memory of the device that JAX computes on."""
    import jax

    statistics = jax.local_devices()[0].memory_stats()
    if statistics and "bytes_limit" in statistics:
        return statistics["bytes_limit"] - statistics["bytes_in_use"]
    return host_bytes()
