"""From a `Dataset` to `Views`, by a description of each view that the model keeps."""

import warnings
from dataclasses import dataclass, replace

import jax
import numpy as np
from scipy import sparse

from mvc_jax.data import checks
from mvc_jax.data.dataset import Dataset, Matrix
from mvc_jax.data.memory import host_bytes
from mvc_jax.data.preprocess import RECIPES, SCALINGS, Transform, apply_transform, fit_transform
from mvc_jax.data.rows import column_statistics, spaced_rows
from mvc_jax.data.views import Views
from mvc_jax.errors import InputError, MvcWarning
from mvc_jax.ops.spheres import lifted


@dataclass(frozen=True)
class ViewSchema:
    """What a fit learnt of one view, so that new rows are matched and prepared alike.

    Attributes:
        shape: That of one sample, as it was given.
        features: The columns' names, if they had any.
        flatten: Whether an image is turned into a row.
        constant: Whether all rows were equal, so that the method never saw this view.
        zero_rows_absent: Whether an all-zero row counts as a missing sample.
        means: Each column's mean, which fills NaN cells on request.
        spread: The root-mean-square distance from `means`, by which other units are noticed.
        height: If given, a column of this value is added, and rows are scaled to length one.
    """

    name: str
    shape: tuple[int, ...]
    features: tuple[str, ...] | None
    flatten: bool
    constant: bool
    zero_rows_absent: bool
    means: np.ndarray
    spread: float
    transform: Transform
    height: float | None = None

    @property
    def steps(self) -> tuple[str, ...]:
        """The names of the preprocessing steps, in order."""
        return self.transform.steps + (() if self.height is None else ("sphere",))

    @property
    def n_features(self) -> int:
        return int(np.prod(self.shape))


def prepare_for_fit(
    dataset: Dataset,
    preprocess: str | tuple[str, ...],
    takes_images: bool,
    impute: bool,
    on_sphere: bool = False,
) -> tuple[tuple[ViewSchema, ...], Views]:
    """Check the values, learn each view's preprocessing, and place the result on the device."""
    recipes = _recipes(preprocess, list(dataset.views))
    schemas, matrices = [], []
    for index, (name, view) in enumerate(dataset.views.items()):
        flatten = view.ndim > 2 and not takes_images
        rows = _present_rows(dataset, index, flatten)
        if recipes[index] in SCALINGS:
            _check_dense_size(name, rows)
        if _needs_imputing(dataset, index, rows, impute):
            rows = checks.imputed(rows, checks.finite_means(rows))
        if constant := checks.is_constant(rows):
            message = f"View {name!r} is constant, so it was left out and has weight 0."
            warnings.warn(message, MvcWarning, stacklevel=3)
        columns = column_statistics(spaced_rows(rows, 2000))
        schemas.append(
            ViewSchema(
                name=name,
                shape=tuple(view.shape[1:]),
                features=dataset.features.get(name),
                flatten=flatten,
                constant=constant,
                zero_rows_absent=recipes[index] != "none" and checks.zero_rows_mean_absent(rows),
                means=checks.finite_means(rows) if impute else columns.mean,
                spread=float(np.linalg.norm(columns.deviation)),
                transform=Transform((), {}),
            )
        )
        matrices.append(rows)
    if all(schema.constant for schema in schemas):
        raise InputError("Every view is constant, so there is nothing to cluster by.")
    present, matrices = _without_filler(schemas, matrices, dataset.present)
    for index, schema in enumerate(schemas):
        if not schema.constant:
            transform = fit_transform(matrices[index], recipes[index])
            height = _height(transform, matrices[index]) if on_sphere else None
            schemas[index] = replace(schema, transform=transform, height=height)
    return tuple(schemas), _place(schemas, matrices, present)


def prepare_for_predict(dataset: Dataset, schemas: tuple[ViewSchema, ...], impute: bool) -> Views:
    """Prepare rows whose views and columns already line up with `schemas`."""
    matrices = []
    for index, schema in enumerate(schemas):
        rows = _present_rows(dataset, index, schema.flatten)
        if "pca" not in schema.steps:
            _check_dense_size(schema.name, rows)
        if _needs_imputing(dataset, index, rows, impute):
            rows = checks.imputed(rows, schema.means)
        matrices.append(rows)
    present, matrices = _without_filler(list(schemas), matrices, dataset.present)
    for schema, rows in zip(schemas, matrices, strict=True):
        _warn_of_other_units(schema, rows)
    return _place(list(schemas), matrices, present)


def _recipes(preprocess: str | tuple[str, ...], names: list[str]) -> tuple[str, ...]:
    recipes = (preprocess,) * len(names) if isinstance(preprocess, str) else preprocess
    if len(recipes) != len(names):
        raise InputError(
            f"preprocess lists {len(recipes)} recipes for {len(names)} views ({', '.join(names)})."
        )
    for recipe in recipes:
        if recipe not in RECIPES:
            raise InputError(f"preprocess must be one of {', '.join(RECIPES)}, not {recipe!r}.")
    return recipes


def _present_rows(dataset: Dataset, index: int, flatten: bool) -> Matrix:
    view = list(dataset.views.values())[index]
    view = view if sparse.issparse(view) else np.asarray(view)
    view = view.reshape(len(view), -1) if flatten else view
    return _keep(view, dataset.present[:, index])


def _keep(matrix: Matrix, wanted: np.ndarray) -> Matrix:
    return matrix if wanted.all() else matrix[np.flatnonzero(wanted)]


def _needs_imputing(dataset: Dataset, index: int, rows: Matrix, impute: bool) -> bool:
    bad = checks.first_bad_cell(rows)
    if bad is None or impute:
        return bad is not None
    name = list(dataset.views)[index]
    row, column = np.flatnonzero(dataset.present[:, index])[bad[0]], bad[1]
    sample = "" if dataset.ids is None else f" (id {dataset.ids[row]})"
    feature = f" ({dataset.features[name][column]})" if name in dataset.features else ""
    raise InputError(
        f"View {name!r} has {'NaN' if np.isnan(bad[2]) else 'an infinite value'} in row {row}"
        f"{sample}, column {column}{feature}, counted from 0. To fill such cells with the "
        "column's mean, pass impute=True (--impute on the command line)."
    )


def _without_filler(
    schemas: list[ViewSchema], matrices: list[Matrix], given: np.ndarray
) -> tuple[np.ndarray, list[Matrix]]:
    """Mark all-zero rows as absent, unless that leaves the sample with no view."""
    present = given.copy()
    for index, (schema, rows) in enumerate(zip(schemas, matrices, strict=True)):
        if schema.zero_rows_absent and rows.shape[0]:
            present[given[:, index], index] = ~checks.zero_rows(rows)
    informative = [not schema.constant for schema in schemas]
    stranded = ~present[:, informative].any(axis=1)
    present[stranded] = given[stranded]
    return present, [_keep(rows, present[given[:, i], i]) for i, rows in enumerate(matrices)]


def _warn_of_other_units(schema: ViewSchema, rows: Matrix) -> None:
    if schema.constant or not schema.spread or not rows.shape[0]:
        return
    columns = column_statistics(spaced_rows(rows, 2000))
    spread, shift = np.linalg.norm(columns.deviation), np.linalg.norm(columns.mean - schema.means)
    size = np.hypot(np.linalg.norm(columns.mean), spread)
    fitted_size = np.hypot(np.linalg.norm(schema.means), schema.spread)
    far = np.hypot(spread, shift) > 8 * schema.spread
    # A few rows may all lie near the origin by chance; and one cluster has little spread anyway.
    shrunk = rows.shape[0] >= 10 and size < fitted_size / 30
    if far or shrunk:
        warnings.warn(
            f"View {schema.name!r} is on another scale than when the model was fitted (typical "
            f"row length {size:.3g}, then {fitted_size:.3g}). Is it in other units?",
            MvcWarning,
            stacklevel=4,
        )


def _height(transform: Transform, rows: Matrix) -> float | None:
    """In many dimensions a row's length is mostly nuisance; in a few, this height preserves it."""
    if "pca" not in transform.steps:
        return None
    components = apply_transform(transform, spaced_rows(rows, 2000))
    return 2 * float(np.linalg.norm(components.var(axis=0))) or 1.0


def _check_dense_size(name: str, rows: Matrix) -> None:
    if not sparse.issparse(rows):
        return
    needed = 8 * rows.shape[0] * rows.shape[1]  # in float32, on the host and on the device
    if needed > (free := host_bytes()):
        raise InputError(
            f"This preprocessing makes the sparse view {name!r} dense, which needs "
            f'{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. Use preprocess="auto".'
        )


def _place(schemas: list[ViewSchema], matrices: list[Matrix], present: np.ndarray) -> Views:
    used = [index for index, schema in enumerate(schemas) if not schema.constant]
    arrays = []
    for index in used:
        schema, rows = schemas[index], matrices[index]
        # With no row present, a stand-in row still tells the width of the result.
        values = apply_transform(schema.transform, rows if rows.shape[0] else schema.means[None])
        if schema.height is not None:
            values = np.asarray(jax.jit(lifted)(values, schema.height))
        if not present[:, index].all():
            spread_out = np.zeros((len(present), *values.shape[1:]), np.float32)
            spread_out[present[:, index]] = values[: rows.shape[0]]
            values = spread_out
        arrays.append(jax.device_put(values))
    return Views(tuple(arrays), jax.device_put(present[:, used]))
