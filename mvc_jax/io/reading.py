"""The one way in: named data sets and files of every format become a `Dataset`."""

from dataclasses import replace

from mvc_jax.data.assemble import as_dataset
from mvc_jax.data.dataset import Dataset
from mvc_jax.io.datasets import DATASETS


def read(name: str) -> Dataset:
    """Read a named data set."""
    contents = DATASETS[name].load()
    return replace(as_dataset(contents.views), labels=contents.labels, notes=contents.notes)
