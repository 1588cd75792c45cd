"""Recipes that turn one view into float32 rows, fitted once and then applied to any rows."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from mvc_jax.data.dataset import Matrix
from mvc_jax.data.rows import column_statistics, dense, in_blocks

Recipe = Literal["auto", "none", "center", "zscore", "minmax"]
RECIPES: tuple[str, ...] = get_args(Recipe)


@dataclass(frozen=True)
class Transform:
    """A fitted recipe.

    Attributes:
        steps: The names of its steps, in order.
        arrays: What those steps learnt, by name.
    """

    steps: tuple[str, ...]
    arrays: dict[str, np.ndarray]


def fit_transform(view: Matrix, recipe: str) -> Transform:
    """Learn a recipe from the present, finite rows of a view (NumPy or CSR; 3-D or 4-D: images)."""
    if recipe == "none":
        return Transform((), {})
    columns = column_statistics(view)
    if recipe == "center":
        return Transform(("center",), {"offset": columns.mean})
    if view.ndim > 2:  # one scale for all pixels keeps the picture
        low, high = columns.low.min(keepdims=True), columns.high.max(keepdims=True)
        return Transform(("pixels",), {"offset": low, "scale": _inverse(high - low)})
    if recipe == "minmax":
        scale = _inverse(columns.high - columns.low)
        return Transform(("minmax",), {"offset": columns.low, "scale": scale})
    scale = _inverse(columns.deviation)
    if recipe == "auto":
        scale /= np.sqrt(np.count_nonzero(scale))
    return Transform(("zscore",), {"offset": columns.mean, "scale": scale})


def apply_transform(transform: Transform, view: Matrix) -> np.ndarray:
    """Dense float32 rows. The view is left as it was."""
    if not transform.steps and not sparse.issparse(view):
        return np.asarray(view, np.float32)

    def apply(block: Matrix) -> np.ndarray:
        return (dense(block) - transform.arrays.get("offset", 0)) * transform.arrays.get("scale", 1)

    return in_blocks(apply, view)


def _inverse(spread: np.ndarray) -> np.ndarray:
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
