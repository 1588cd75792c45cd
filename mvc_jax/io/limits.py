"""Refuse a file whose header declares more than fits in memory, before anything is allocated."""

import math
from pathlib import Path
from typing import Any

from mvc_jax.data.memory import host_bytes
from mvc_jax.errors import InputError


def check_declared(path: Path, n_bytes: int) -> None:
    """The limit is the memory that is free."""
    memory = host_bytes()
    if n_bytes > memory:
        raise InputError(
            f"{path} declares {n_bytes / 2**30:,.1f} GiB of data, and this machine has "
            f"{memory / 2**30:,.1f} GiB of memory free. If the file is not damaged, save each view "
            "as .npy, which is read as a memory map."
        )


def sparse_bytes(shape: Any) -> int:
    """What indexing a sparse matrix by row or by column costs, however few values it has."""
    return 8 * sum(int(length) for length in shape)


def check_hdf5(path: Path) -> None:
    """Add up the sizes of the arrays in an HDF5 file, which may be compressed or unwritten."""
    import h5py

    sizes: list[int] = []

    def measure(name: str, link: Any) -> None:
        item = file[name] if isinstance(link, h5py.HardLink) else None
        stored_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        if isinstance(link, h5py.ExternalLink) or stored_elsewhere:
            outside.append(name)
        elif isinstance(item, h5py.Dataset):
            sizes.append(math.prod(item.shape or ()) * item.dtype.itemsize)
        elif item is not None:
            shape = [*item.attrs.get("shape", ()), item.attrs.get("MATLAB_sparse", 0)]
            sizes.append(sparse_bytes(shape))

    outside: list[str] = []
    with h5py.File(path, "r") as file:
        file.visititems_links(measure)
    if outside:
        raise InputError(f"{path} keeps {outside[0]} in another file, which is not followed.")
    check_declared(path, sum(sizes))
