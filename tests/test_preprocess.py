"""The recipes that prepare a view."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from mvc_jax.data.kinds import STEPS, kind_of
from mvc_jax.data.preprocess import RECIPES, apply_transform, fit_transform
from mvc_jax.data.principal import principal_axes
from mvc_jax.errors import InputError

RANDOM = np.random.default_rng(0)
GROUPS = np.arange(200) % 2


def linked():
    upper = np.triu(RANDOM.random((200, 200)) < 0.002 + 0.06 * (GROUPS[:, None] == GROUPS), 1)
    return np.float64(upper | upper.T)


EXAMPLES = {
    "dense": RANDOM.normal(size=(200, 6)) * [1, 2, 3, 4, 5, 60],
    "magnitudes": RANDOM.gamma(4, size=(200, 6)),
    "counts": np.float64(RANDOM.poisson(0.4, size=(200, 40))),
    "text": np.float64(RANDOM.poisson(0.08, size=(200, 90))),
    "graph": linked(),
}


def prepared(view, recipe="auto"):
    return apply_transform(fit_transform(view, recipe), view)


def assert_same_shape(rows, others):
    """The same points, but for a rotation, a shift and one factor."""
    left, right = pdist(rows), pdist(others)
    np.testing.assert_allclose(left / left.mean(), right / right.mean(), atol=2e-3)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)


def damped(rows):
    return rows / (rows.std(axis=0) + np.median(rows.std(axis=0)))


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_kind_is_recognised_and_comes_out_centred_with_variance_one(kind):
    assert fit_transform(EXAMPLES[kind], "auto").steps == STEPS[kind]
    rows = prepared(EXAMPLES[kind])
    assert rows.dtype == np.float32
    assert rows.shape[1] <= 100
    np.testing.assert_allclose(rows.mean(axis=0), 0, atol=1e-4)
    assert rows.var(axis=0).sum() == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "steps"),
    [
        ("dense", damped),
        ("magnitudes", lambda rows: damped(np.sqrt(rows))),
        ("counts", lambda rows: unit(damped(np.sqrt(rows)))),
        ("text", lambda rows: unit(np.sqrt(rows) * (np.log(201 / (1 + (rows > 0).sum(0))) + 1))),
    ],
)
def test_the_steps_of_each_kind(kind, steps):
    assert_same_shape(prepared(EXAMPLES[kind]), steps(EXAMPLES[kind]))


def test_the_fixed_recipes():
    view = EXAMPLES["dense"]
    centred = view - view.mean(axis=0)
    expected = {
        "none": view,
        "center": centred,
        "zscore": centred / view.std(axis=0),
        "minmax": (view - view.min(axis=0)) / np.ptp(view, axis=0),
    }
    for recipe, rows in expected.items():
        np.testing.assert_allclose(prepared(view, recipe), rows, atol=1e-4)


@pytest.mark.parametrize("kind", EXAMPLES)
def test_storage_units_and_the_other_rows_have_no_effect(kind):
    view = EXAMPLES[kind]
    transform = fit_transform(view, "auto")
    rows = apply_transform(transform, view)
    stored = sparse.csr_array(view)
    np.testing.assert_array_equal(prepared(stored), rows)
    np.testing.assert_array_equal(stored.toarray(), view)
    np.testing.assert_allclose(apply_transform(transform, view[5:6]), rows[5:6], atol=1e-5)
    assert_same_shape(prepared(view * 1e9), rows)


@pytest.mark.parametrize("recipe", sorted(set(RECIPES) - {"graph"}))
def test_any_recipe_takes_negative_values_constant_columns_and_zero_rows(recipe):
    view = EXAMPLES["dense"].copy()
    view[:, 0], view[3] = 0, 0
    rows = prepared(view, recipe)
    assert np.isfinite(rows).all()
    assert rows.std(axis=0).max() > 0.1


def test_a_far_outlier_does_not_flatten_the_rest():
    view = EXAMPLES["dense"].copy()
    view[0] = 1e12
    assert prepared(view)[1:].var(axis=0).sum() > 0.5


def test_a_graph_puts_linked_samples_together():
    first = prepared(EXAMPLES["graph"])[:, 0]
    assert abs(np.corrcoef(first, GROUPS)[0, 1]) > 0.9


def test_a_square_view_is_a_graph_only_if_its_columns_are_its_rows():
    links = EXAMPLES["graph"].copy()
    assert kind_of(links[::-1]) == "text"
    links[7], links[:, 7] = 0, 0
    without_the_isolated = links[links.any(axis=1)]
    assert kind_of(without_the_isolated) == "graph"
    assert len(prepared(without_the_isolated)) == len(without_the_isolated)
    with pytest.raises(InputError, match="a column for each sample"):
        fit_transform(EXAMPLES["text"], "graph")


def test_a_sparse_view_is_never_made_dense():
    view = sparse.random_array((8000, 8000), density=1e-3, format="csr", rng=0)
    tracemalloc.start()
    prepared(view)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8000 * 8000 * 4 / 3


@pytest.mark.parametrize("width", [30, 1100])
def test_principal_axes_match_a_full_decomposition(width):
    rows = RANDOM.normal(size=(80, width)) * 0.9 ** np.arange(width) + 3
    _, singular, expected = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    axes, variances = principal_axes(rows, rows.mean(axis=0), 5)
    np.testing.assert_allclose(variances, singular[:5] ** 2 / 80, rtol=1e-5)
    np.testing.assert_allclose(np.abs(expected[:5] @ axes), np.eye(5), atol=1e-4)
