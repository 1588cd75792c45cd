"""Readers, named data sets and model files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvc_jax.io.reading import read

__all__ = ["read"]


def __getattr__(name: str) -> Any:
    # The command line imports `io.options` to print its help, which must not wait for NumPy.
    if name == "read":
        from mvc_jax.io.reading import read

        return read
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
