"""A partition to start from and classes known in advance, as cluster numbers."""

from typing import Any

import numpy as np

from mvc_jax.data.dataset import Dataset
from mvc_jax.errors import InputError

UNKNOWN = -1


def start_labels(start: Any, dataset: Dataset, n_clusters: int) -> np.ndarray:
    """A label for every sample, numbered from 0."""
    labels, classes = _numbered("start", start, dataset)
    if (labels == UNKNOWN).any() or len(classes) != n_clusters:
        raise InputError(
            f"start must put every sample in one of {n_clusters} clusters, but it has "
            f"{len(classes)} and leaves out {np.sum(labels == UNKNOWN)} samples."
        )
    return labels


def known_labels(
    known: Any, dataset: Dataset, n_clusters: int
) -> tuple[np.ndarray, dict[int, Any]]:
    """Each sample's cluster or `UNKNOWN`, and the class that each of those clusters stands for.

    Classes that are cluster numbers already keep them; others are numbered in sorted order.
    """
    labels, classes = _numbered("known", known, dataset)
    if not 0 < len(classes) <= n_clusters:
        raise InputError(
            f"known must name from 1 to {n_clusters} classes, not {len(classes)}. "
            "Mark the other samples with None, NaN or -1."
        )
    if not all(value in range(n_clusters) for value in classes):
        return labels, dict(enumerate(classes))
    numbers = np.array([*classes, UNKNOWN], np.int32)
    return numbers[labels], {int(value): value for value in classes}


def _numbered(name: str, values: Any, dataset: Dataset) -> tuple[np.ndarray, list[Any]]:
    import pandas as pd

    if isinstance(values, dict | pd.Series):
        by_id = pd.Series(values, dtype=object)
        ids = pd.RangeIndex(dataset.n_samples) if dataset.ids is None else pd.Index(dataset.ids)
        if len(strangers := by_id.index.difference(ids)) or not by_id.index.is_unique:
            fault = f"no sample has the id {strangers[0]!r}" if len(strangers) else "an id repeats"
            raise InputError(f"{name} is matched to the samples by id, but {fault}.")
        values = by_id.reindex(ids)
    if np.shape(values) != (dataset.n_samples,):
        raise InputError(
            f"{name} needs one entry for each of the {dataset.n_samples} samples, "
            f"but has shape {np.shape(values)}."
        )
    column = pd.Series(np.asarray(values, dtype=object))
    labels, classes = pd.factorize(column.mask(column == UNKNOWN), sort=True)
    return labels.astype(np.int32), list(classes)
