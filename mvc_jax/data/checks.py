"""What is wrong with, or special about, the values in a view."""

from typing import Any

import numpy as np
from scipy import sparse

from mvc_jax.data.dataset import Dataset, Matrix
from mvc_jax.data.rows import dense, row_blocks, spaced_rows
from mvc_jax.errors import InputError


def _flat(block: Matrix) -> np.ndarray:
    return dense(block).reshape(block.shape[0], -1)


def first_bad_cell(matrix: Matrix) -> tuple[int, int, Any] | None:
    """The row, flat column and value of the first cell that is NaN or infinite."""
    if matrix.dtype.kind in "biu":
        return None
    if sparse.issparse(matrix):
        for cell in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            row = int(np.searchsorted(matrix.indptr, cell, side="right")) - 1
            return row, matrix.indices[cell], matrix.data[cell]
        return None
    for rows in row_blocks(matrix):
        block = _flat(matrix[rows])
        if not (finite := np.isfinite(block)).all():
            row, column = np.argwhere(~finite)[0]
            return rows.start + row, column, block[row, column]
    return None


def finite_means(matrix: Matrix) -> np.ndarray:
    """Each column's mean over its finite cells, or zero if it has none."""
    if sparse.issparse(matrix):
        width = matrix.shape[1]
        bad = np.bincount(matrix.indices[~np.isfinite(matrix.data)], minlength=width)
        return imputed(matrix, np.zeros(width)).sum(axis=0) / np.maximum(matrix.shape[0] - bad, 1)
    total, count = np.zeros(matrix.shape[1:]), np.zeros(matrix.shape[1:])
    for rows in row_blocks(matrix):
        block = dense(matrix[rows])
        finite = np.isfinite(block)
        total += np.sum(block, axis=0, where=finite, dtype=np.float64)
        count += finite.sum(axis=0)
    return total / np.maximum(count, 1)


def imputed(matrix: Matrix, means: np.ndarray) -> Matrix:
    """A copy with each NaN or infinite cell replaced by its column's entry in `means`."""
    if not sparse.issparse(matrix):
        return np.where(np.isfinite(matrix), matrix, means[None])
    values = np.where(np.isfinite(matrix.data), matrix.data, means[matrix.indices])
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def is_constant(matrix: Matrix) -> bool:
    first = dense(matrix[:1])
    return all((dense(matrix[rows]) == first).all() for rows in row_blocks(matrix))


def zero_rows(matrix: Matrix) -> np.ndarray:
    if sparse.issparse(matrix):
        return (matrix != 0).sum(axis=1) == 0
    return np.concatenate([~_flat(matrix[rows]).any(axis=1) for rows in row_blocks(matrix)])


def zero_rows_mean_absent(matrix: Matrix) -> bool:
    """Whether an all-zero row is filler rather than a measurement.

    It is a measurement where the columns' own zeros would often coincide, as in a few flags.
    """
    sample = spaced_rows(matrix, 1000)
    zero_shares = 1 - np.ravel((sample != 0).sum(axis=0)) / sample.shape[0]
    return bool(np.prod(zero_shares) < max(zero_rows(sample).mean() / 2, 1e-3))


def check_cluster_count(dataset: Dataset, n_clusters: int) -> None:
    """Refuse more clusters than there are different rows; stops as soon as it has seen enough."""
    if n_clusters > dataset.n_samples:
        raise InputError(
            f"n_clusters is {n_clusters}, but there are only {dataset.n_samples} samples."
        )
    seen: set[int] = set()
    for rows in row_blocks(max(dataset.views.values(), key=lambda view: view.shape[1]), 2**15):
        parts = [
            np.where(dataset.present[rows, index, None], _flat(view[rows]) + 0.0, np.inf)
            for index, view in enumerate(dataset.views.values())
        ]
        seen.update(hash(row.tobytes()) for row in np.hstack(parts))
        if len(seen) >= n_clusters:
            return
    raise InputError(
        f"n_clusters is {n_clusters}, but only {len(seen)} of the {dataset.n_samples} samples "
        f"differ. Ask for at most {len(seen)} clusters."
    )
