"""What `fit` and `predict` accept as views, and how those are lined up."""

import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mvc_jax.data.assemble import as_dataset
from mvc_jax.errors import InputError

A = np.arange(12.0).reshape(4, 3)
B = np.arange(8, dtype=np.int16).reshape(4, 2)


def test_lists_are_unnamed_and_dicts_named():
    listed, named, bare = as_dataset([A, B]), as_dataset({"a": A, "b": B}), as_dataset(A)
    assert (list(listed.views), listed.named, listed.ids) == (["view0", "view1"], False, None)
    assert (list(named.views), named.named) == (["a", "b"], True)
    assert list(bare.views) == ["view0"]
    assert as_dataset(named) is named


def test_arrays_are_neither_copied_nor_converted(tmp_path):
    np.save(tmp_path / "a.npy", A.astype(np.float16))
    given = [A, B, np.load(tmp_path / "a.npy", mmap_mode="r"), jnp.asarray(A, jnp.bfloat16)]
    views = as_dataset(given).views.values()
    assert all(view is original for view, original in zip(views, given, strict=True))


def test_sparse_views_become_csr_and_the_callers_indices_stay():
    unsorted = sparse.csr_matrix(([1.0, 2.0], [2, 0], [0, 2, 2, 2, 2]), shape=(4, 3))
    views = as_dataset([unsorted, sparse.coo_array(B)]).views
    assert [view.format for view in views.values()] == ["csr", "csr"]
    assert views["view0"].indices.tolist() == [0, 2]
    assert unsorted.indices.tolist() == [2, 0]


@pytest.mark.parametrize(
    "convert", [np.asarray, jnp.asarray, sparse.csr_array, pd.DataFrame, np.ma.masked_invalid]
)
def test_a_nan_row_is_absent_but_a_nan_cell_is_not(convert):
    holed = A.copy()
    holed[1], holed[2, 0] = np.nan, np.nan
    assert as_dataset([convert(holed), B]).present[:, 0].tolist() == [True, False, True, True]


def test_frames_are_joined_by_id():
    first = pd.DataFrame(A, index=["a", "b", "c", "007"], columns=["x", "y", "z"])
    second = pd.DataFrame(B, index=["007", "new", "a", "b"])
    dataset = as_dataset({"first": first, "second": second})
    assert dataset.ids.tolist() == ["a", "b", "c", "007", "new"]
    assert dataset.present.T.tolist() == [[1, 1, 1, 1, 0], [1, 1, 0, 1, 1]]
    np.testing.assert_array_equal(dataset.views["second"][[3, 4, 0, 1]], B)
    assert dataset.features == {"first": ("x", "y", "z")}


def test_a_default_index_is_an_id_only_beside_a_shuffle_of_it():
    shuffled = pd.DataFrame(B).iloc[[2, 0, 3, 1]]
    np.testing.assert_array_equal(as_dataset([pd.DataFrame(A), shuffled]).views["view1"], B)
    assert as_dataset([pd.DataFrame(A), pd.DataFrame(B)]).ids is None
    lettered = as_dataset([pd.DataFrame(A), pd.DataFrame(B, index=list("wxyz"))])
    assert lettered.ids.tolist() == list("wxyz")
    assert "paired by position" in lettered.notes[0]


def test_nullable_and_mixed_columns_are_numbers():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [True, False], "c": [0.5, 2]})
    np.testing.assert_array_equal(as_dataset(frame).views["view0"], [[1, 1, 0.5], [np.nan, 0, 2]])


def frame(ids):
    return pd.DataFrame(A, index=list(ids))


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([], "no views"),
        ([A, A[:2, :2]], "view0 has 4, view1 has 2"),
        ([A, B.T], "transpose view1"),
        ([pd.DataFrame(A), pd.DataFrame(B[:2])], "view0 has 4, view1 has 2"),
        ([A[:, 0]], r"reshape\(-1, 1\)"),
        ([A[:0]], "no rows"),
        ([A[:, :0]], "no columns"),
        ([A * 1j], "complex128"),
        ([A.astype(str)], "not real numbers"),
        ([[[1, 2], [3]]], "not a matrix"),
        (["rna.csv"], "Read it first"),
        ({"rna": pd.DataFrame({"x": [1, 2], "tissue": ["a", "b"]})}, "'rna'.*'tissue'"),
        ([frame("abca"), frame("abcd")], "duplicate ids: 'a'"),
        ([frame("abcd"), frame("wxyz")], "no id in common"),
        ([frame("abcd"), frame("dcba"), B], "'view2' has no ids"),
        ([A, A * np.nan], "'view1' is empty"),
        ([np.where(A < 3, np.nan, A)], r"absent from every view \(rows 0\)"),
    ],
)
def test_unusable_views_are_named(views, message):
    with pytest.raises(InputError, match=message):
        as_dataset(views)


def test_importing_loads_neither_pandas_nor_jax():
    code = "import sys, mvc_jax.data.assemble; sys.exit(bool({'jax', 'pandas'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
