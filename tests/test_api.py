"""What `fit` and `predict` check before and after any method runs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from synthetic import groups, methods, quick, same_partition

import mvc_jax as mvc
from mvc_jax.data.checks import finite_means
from mvc_jax.data.rows import column_statistics
from mvc_jax.methods import build_method

pytestmark = pytest.mark.xdist_group("mv-kmeans")

VIEWS, TRUTH = groups()
METHOD = mvc.MultiViewKMeans(3)
FRAMES = {
    name: pd.DataFrame(view + 10, columns=[f"{name}{column}" for column in range(view.shape[1])])
    for name, view in zip(("rna", "protein"), VIEWS, strict=True)
}


@pytest.fixture(scope="module")
def result():
    return mvc.fit(METHOD, FRAMES)


@pytest.mark.parametrize("name", methods())
@pytest.mark.parametrize(
    ("rows", "k", "message"),
    [
        (np.arange(17) % 9, 10, "only 9 of the 17 samples differ"),
        (np.arange(5), 6, "only 5 samples"),
        (np.arange(5), 0, "n_clusters must be a whole number of at least 1"),
        (np.arange(5), 2.5, "n_clusters must be a whole number"),
        (np.arange(0), 2, "no rows"),
    ],
)
def test_an_impossible_number_of_clusters(name, rows, k, message):
    with pytest.raises(mvc.InputError, match=message):
        mvc.fit(quick(name, k), [view[rows] for view in VIEWS])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "an infinite value")])
def test_a_bad_cell_is_named_or_imputed_on_request(store, value, word):
    spoilt = VIEWS[1].copy()
    spoilt[3], spoilt[41, 2] = np.nan, value
    views = {"a": VIEWS[0], "b": store(spoilt)}
    with pytest.raises(mvc.InputError, match=f"'b' has {word} in row 41, column 2.*impute=True"):
        mvc.fit(METHOD, views)
    result = mvc.fit(METHOD, views, impute=True)
    assert same_partition(TRUTH, result.labels)
    with pytest.raises(mvc.InputError, match="row 41"):
        mvc.predict(result.model, views)
    np.testing.assert_array_equal(mvc.predict(result.model, views, impute=True), result.labels)


def test_values_beyond_float32_give_an_error_and_no_labels():
    with pytest.raises(mvc.FitError, match="too large"):
        mvc.fit(mvc.MultiViewKMeans(3, preprocess="none"), [view * 1e25 for view in VIEWS])


def test_a_sparse_view_that_cannot_be_made_dense_is_refused():
    view = sparse.eye_array(1_000_000, format="csr")
    with pytest.raises(mvc.InputError, match="makes the sparse view 'view0' dense"):
        mvc.fit(mvc.MultiViewKMeans(3, preprocess="zscore"), [view])


def test_sparse_columns_have_the_statistics_of_dense_ones():
    view = np.c_[VIEWS[0].clip(0), np.zeros(120), np.full(120, 0.1)]
    np.testing.assert_allclose(column_statistics(sparse.csr_array(view)), column_statistics(view))
    view[4, 1] = np.nan
    np.testing.assert_allclose(finite_means(sparse.csr_array(view)), np.nanmean(view, axis=0))


def test_zeros_in_a_few_flags_are_values():
    flags = np.eye(3)[TRUTH][:, 1:]
    result = mvc.fit(METHOD, [VIEWS[0], flags])
    assert result.n_absent == {"view0": 0, "view1": 0}


def test_predict_matches_views_and_columns_by_name(result):
    shuffled = {name: frame.iloc[:, ::-1].assign(extra=1.0) for name, frame in FRAMES.items()}
    for views in (dict(reversed(shuffled.items())), list(FRAMES.values())[::-1]):
        np.testing.assert_array_equal(mvc.predict(result.model, views), result.labels)


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (FRAMES | {"rna": FRAMES["rna"].drop(columns="rna3")}, "'rna' lacks 1 .* 'rna3'"),
        (VIEWS[::-1], "'rna' has 5 columns, but the model was fitted on 8"),
        (VIEWS[:1], "The model has the views rna, protein"),
        ({"rna": VIEWS[0], "other": VIEWS[1]}, "was given rna, other"),
    ],
)
def test_predict_refuses_views_that_do_not_match(result, views, message):
    with pytest.raises(mvc.InputError, match=message):
        mvc.predict(result.model, views)


@pytest.mark.parametrize("factor", [255, 1 / 255])
def test_predict_warns_of_other_units(result, factor):
    with pytest.warns(mvc.MvcWarning, match="'protein' is on another scale"):
        mvc.predict(result.model, FRAMES | {"protein": FRAMES["protein"] * factor})


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (mvc.MultiViewKMeans(3, p=1), "p must be a number above 1, not 1"),
        (mvc.MultiViewKMeans(3, seeding="best"), r"'k-means\+\+' or 'random', not 'best'"),
        (mvc.MultiViewKMeans(3, preprocess="tidy"), "preprocess must be one of auto"),
        (mvc.MultiViewKMeans(3, preprocess=["none"] * 3), "3 recipes for 2 views"),
        (mvc.CDMKM(3, learning_rate=float("nan")), "learning_rate must be"),
        (mvc.ApproxMKKM(3, teacher=mvc.MKKM(degree=0)), "degree must be"),
        (mvc.ApproxMKKM(3, teacher=mvc.CDMKM()), "teacher must be"),
        (mvc.ApproxMKKM(3, subset_size=2), "subset_size must be at least n_clusters"),
        (mvc.CDMKM, "an instance such as"),
    ],
)
def test_bad_settings_are_named(method, message):
    with pytest.raises(mvc.InputError, match=message):
        mvc.fit(method, VIEWS)


def test_settings_from_text():
    texts = ["widths=8,8,4", "teacher=simple-mkkm", "teacher.bandwidths=.5", "subset_size=None"]
    teacher = mvc.SimpleMKKM(bandwidths=(0.5,))
    expected = mvc.ApproxMKKM.paper(widths=(8, 8, 4), teacher=teacher)
    assert build_method("approx-mkkm", "paper", texts) == expected
    with pytest.raises(mvc.InputError, match=r"no setting 'speed'\. It has n_clusters"):
        build_method("mkkm", None, ["speed=11"])


def test_progress_reaches_the_end_of_each_stage():
    calls = []
    mvc.fit(
        quick("approx-mkkm", extension="network"), VIEWS, progress=lambda *call: calls.append(call)
    )
    assert calls[-15:] == [("training", epoch, 15) for epoch in range(1, 16)]


def test_importing_changes_no_jax_setting():
    script = (
        "import jax, flax.linen, optax; before = dict(jax.config.values); import mvc_jax as mvc;"
        "[getattr(mvc, name) for name in mvc.__all__]; now = jax.config.values;"
        "assert all(now[name] == value for name, value in before.items())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
