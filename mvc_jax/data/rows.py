"""Passes over a host matrix, dense or sparse, a cache-sized block of rows at a time."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mvc_jax.data.dataset import Matrix


class ColumnStatistics(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray


def dense(block: Matrix) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else np.asarray(block)


def row_blocks(matrix: Matrix, elements: int = 2**18) -> Iterator[slice]:
    size = max(elements // math.prod(matrix.shape[1:]), 1)
    return (slice(start, start + size) for start in range(0, matrix.shape[0], size))


def in_blocks(function: Callable[[Matrix], np.ndarray], matrix: Matrix) -> np.ndarray:
    """`function` of all rows, as float32, with no intermediate array larger than a block."""
    result = np.empty((matrix.shape[0], *function(matrix[:1]).shape[1:]), np.float32)
    for rows in row_blocks(matrix):
        result[rows] = function(matrix[rows])
    return result


def spaced_rows(matrix: Matrix, count: int) -> Matrix:
    """At most `count` evenly spaced rows, so that a file sorted by class is sampled fairly."""
    return matrix[:: -(-matrix.shape[0] // count)]


def column_statistics(matrix: Matrix) -> ColumnStatistics:
    """Each column's statistics in float64; the deviation of a constant column is exactly zero."""
    if sparse.issparse(matrix):
        return _sparse_statistics(matrix.astype(np.float64))
    first = dense(matrix[:1])[0].astype(np.float64)
    total, squares, low, high = np.zeros_like(first), np.zeros_like(first), first, first
    for rows in row_blocks(matrix):
        block = dense(matrix[rows])
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
        shifted = block - first  # a large offset would cancel in the sum of squares
        total += shifted.sum(axis=0)
        squares += np.einsum("i...,i...->...", shifted, shifted)
    shift = total / matrix.shape[0]
    variance = np.maximum(squares / matrix.shape[0] - shift**2, 0)
    return ColumnStatistics(first + shift, np.sqrt(variance), low, high)


def inverse(sizes: np.ndarray) -> np.ndarray:
    """One over each size, and zero for a size of zero."""
    return np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)


def _sparse_statistics(matrix: sparse.csr_array) -> ColumnStatistics:
    """From the stored values alone, so that time does not grow with the zeros."""
    (n_rows, width), columns = matrix.shape, matrix.indices
    mean = matrix.sum(axis=0) / n_rows
    squares = np.bincount(columns, (matrix.data - mean[columns]) ** 2, width).astype(np.float64)
    squares += (n_rows - np.bincount(columns, minlength=width)) * mean**2
    low, high = dense(matrix.min(axis=0)).ravel(), dense(matrix.max(axis=0)).ravel()
    return ColumnStatistics(mean, np.sqrt(squares / n_rows) * (high > low), low, high)
