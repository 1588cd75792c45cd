"""MATLAB files in the layouts that multi-view papers publish."""

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from mvc_jax.errors import InputError
from mvc_jax.io import read

N = 70
RANDOM = np.random.default_rng(0)
A, B, C = (RANDOM.normal(size=(N, width)) for width in (5, 90, 5))
Y = RANDOM.permutation(np.arange(N) % 3)
IMAGES = RANDOM.normal(size=(N, 8, 9))
COLOUR = RANDOM.normal(size=(N, 8, 9, 3))
KERNELS = [A @ A.T, B @ B.T]
PRESENT = np.stack([np.arange(N) % 5 != 0, np.arange(N) % 5 != 1], axis=1)
ROWS = [np.flatnonzero(column)[::-1] for column in PRESENT.T]


def as_cells(value):
    """Lists as the object arrays that SciPy writes as cells."""
    if isinstance(value, dict):
        return {name: as_cells(entry) for name, entry in value.items()}
    if not isinstance(value, list):
        return value
    cell = np.empty(len(value), object)
    for position, entry in enumerate(value):
        cell[position] = as_cells(entry)
    return cell


def store_hdf5(group, name, value):
    """Write one variable as MATLAB's -v7.3 does: transposed, with cells as references."""
    if isinstance(value, dict):
        item, kind = group.create_group(name), "struct"
        for field, entry in value.items():
            store_hdf5(item, field, entry)
    elif isinstance(value, list):
        pool = group.file.require_group("#refs#").create_group(f"{len(group.file['#refs#'])}")
        references = [[store_hdf5(pool, str(at), entry).ref] for at, entry in enumerate(value)]
        item, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
    elif sparse.issparse(value):
        item, kind, columns = group.create_group(name), "double", sparse.csc_array(value)
        item.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        item["data"] = columns.data
        item["ir"], item["jc"] = columns.indices.astype("u8"), columns.indptr.astype("u8")
    elif isinstance(value, str):
        item, kind = group.create_dataset(name, data=[[ord(c)] for c in value], dtype="u2"), "char"
    else:
        item, kind = group.create_dataset(name, data=np.atleast_2d(value).T, dtype="f8"), "double"
    item.attrs["MATLAB_class"] = np.bytes_(kind)
    return item


def save_hdf5(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store_hdf5(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.fixture(params=["v5", "v7.3"])
def read_saved(request, tmp_path):
    def save_and_read(variables, **options):
        path = tmp_path / "data.mat"
        if request.param == "v5":
            scipy.io.savemat(path, as_cells(variables))
        else:
            save_hdf5(path, variables)
        return read(path, **options)

    return save_and_read


def assert_views(dataset, expected):
    assert len(dataset.views) == len(expected)
    for view, present, wanted in zip(
        dataset.views.values(), dataset.present.T, expected, strict=True
    ):
        values = view.toarray() if sparse.issparse(view) else view
        assert values.shape == wanted.shape
        np.testing.assert_array_equal(values[present], wanted[present])


def assert_labels(dataset):
    assert len(set(zip(dataset.labels, Y, strict=True))) == len(set(dataset.labels)) == 3


LAYOUTS = {
    "cell": {"X": [A, B], "Y": Y[:, None] + 1},
    "columns": {"data": [A.T, B.T], "truelabel": [Y, Y]},
    "mixed axes": {"fea": [A, B.T], "gnd": Y},
    "sparse": {"X": [sparse.csc_array(A.T), sparse.csc_array(B.T)], "gt": Y},
    "numbered": {"X2": A, "X10": B, "W": KERNELS[0], "Y": Y},
    "free names": {"colour": A, "sift": B.T, "truth": Y, "k": 3, "about": "text", "P": np.eye(4)},
    "Y is a view": {"X": A, "Y": B, "labels": Y},
    "struct": {"data": {"views": [A, B], "class": Y}},
    "struct of views": {"features": {"gist": A, "hog": B}, "label": Y},
    "nested cells": {"X": [[A], [B]], "Y": [Y]},
    "labels in the cell": {"data": [[A, B], Y]},
    "one-hot": {"X": [A, B], "Y": np.eye(3)[Y]},
    "one-hot in columns, with -1": {"X": [A, B], "label": 2 * np.eye(3)[Y].T - 1},
    "labels as a cell of names": {"X": [A, B], "y": [["cat", "dog", "owl"][c] for c in Y]},
    "labels as a cell of numbers": {"X": [A, B], "y": [float(c) for c in Y]},
    "oddly named labels": {"X": [A, B], "species": Y, "order": np.arange(N)},
    "class names": {"X": [A, B], "Y": Y, "label_names": ["cat", "dog", "owl"], "lenSmp": [1, 2, 3]},
    "graphs beside views": {"X": [A, B], "S": KERNELS, "Y": Y},
    "a sample a cell": {"first": list(A), "second": list(B), "gt": Y},
    "parts beside the whole": {"X": [A, B], "Y": Y, "X_train": [A[:9], B[:9]], "Y_train": Y[:9]},
    "only the labels named as parts": {
        **{"X1": A, "X2": B, "XV1": A[:9], "XV2": B[:9], "XTe1": A[:8], "XTe2": B[:8]},
        **{"trainLabel": Y, "tuneLabel": Y[:9], "testLabel": Y[:8]},
    },
    "only parts": {
        **{"I_tr": A[:50], "I_te": A[50:], "T_tr": B[:50].T, "T_te": B[50:].T},
        **{"y_train": Y[:50], "y_test": Y[50:]},
    },
    "parts in structs": {
        "train": {"X": [A[:35], B[:35]], "Y": Y[:35]},
        "test": {"X": [A[35:], B[35:]], "Y": Y[35:]},
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_need_no_options(read_saved, layout):
    dataset = read_saved(LAYOUTS[layout])
    assert_views(dataset, [A, B])
    assert_labels(dataset)
    assert dataset.present.all()
    assert not dataset.kernels


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"X1": IMAGES, "X2": np.moveaxis(IMAGES, 0, 2)}, [IMAGES, IMAGES]),
        ({"X": [COLOUR.transpose(0, 3, 1, 2), np.moveaxis(COLOUR, 0, 3)]}, [COLOUR, COLOUR]),
        ({"X": np.stack([A, C], axis=2)}, [A, C]),
        ({"X": [A, B[:, :1]]}, [A, B[:, :1]]),
        ({"X": [A.T, B[:, :N].T]}, [A, B[:, :N]]),
        ({"fea": B}, [B]),
    ],
)
def test_images_stacks_single_columns_and_square_views(read_saved, variables, expected):
    assert_views(read_saved(variables | {"Y": Y}), expected)


@pytest.mark.parametrize("stored", [np.stack(KERNELS, 2), np.stack(KERNELS), KERNELS])
def test_kernels(read_saved, stored):
    dataset = read_saved({"KH": stored})
    assert_views(dataset, KERNELS)
    assert dataset.kernels
    assert not read_saved({"KH": stored}, kernels=False).kernels


def blanked(filler):
    return [np.where(PRESENT[:, [0]], A, filler), np.where(PRESENT[:, [1]], B, filler)]


@pytest.mark.parametrize(
    "variables",
    [
        {"X": blanked(np.nan)},
        {"X": blanked(np.nan), "MissingStatus": PRESENT[::-1] * 1},
        {"X": blanked(0), "anything": PRESENT * 1},
        {"X": blanked(0), "missing": ~PRESENT.T * 1},
        {"V1": A, "V2": B, "mask": PRESENT * 1},
        {"left": A, "right": B, "missing": ~PRESENT * 1},
        {"X": [A, B], "index": [rows + 1 for rows in ROWS]},
        {"X": [A[ROWS[0]], B[ROWS[1]]], "index": [rows + 1 for rows in ROWS]},
        {"X": [A[ROWS[0]].T, B[ROWS[1]].T], "index": [rows + 1 for rows in ROWS]},
        {"X": [A[PRESENT[:, 0]], B[PRESENT[:, 1]]], "ind": PRESENT * 1},
    ],
)
def test_absent_samples(read_saved, variables):
    dataset = read_saved(variables | {"Y": Y})
    np.testing.assert_array_equal(dataset.present, PRESENT)
    assert_views(dataset, [A, B])


def test_a_choice_of_masks_is_left_to_the_user(read_saved):
    variables = {"X": [A, B], "Y": Y, "folds": [PRESENT * 1, PRESENT[::-1] * 1]}
    assert read_saved(variables).present.all()
    np.testing.assert_array_equal(read_saved(variables, mask="folds.2").present, PRESENT[::-1])
    assert read_saved({"X": [A, B], "mask": PRESENT * 1}, mask="none").present.all()


def test_names_ids_and_extras_are_reported(read_saved):
    ids = [f"{number:03}" for number in range(N)]
    dataset = read_saved({"X": [A.T, B.T], "view_names": ["rna", "atac"], "ids": ids, "P": A[:4]})
    assert (list(dataset.views), dataset.ids.tolist()) == (["rna", "atac"], ids)
    assert {"Samples are in columns in X.1, X.2.", "Not used: P."} <= set(dataset.notes)


def test_options_choose_and_name_views_and_labels(read_saved):
    variables = {"X": [A, B, C], "y": Y[::-1], "gt": Y}
    assert read_saved(variables).labels is None
    dataset = read_saved(variables, views=["text=X.2", "X.1"], labels="gt")
    assert list(dataset.views) == ["text", "X.1"]
    assert_views(dataset, [B, A])
    assert_labels(dataset)


@pytest.mark.parametrize(
    ("variables", "message", "cure"),
    [
        ({"X": [A.T, C.T]}, "--samples rows or columns", {"samples": "columns"}),
        ({"raw": [A, C], "scaled": [B, B], "Y": Y}, "raw, scaled.*--view", {"views": "raw"}),
        ({"X": [A, C], "gt": [Y, Y[::-1]]}, "different orders.*--labels", {"labels": "gt.1"}),
        ({"X": [A, C, B[1:]], "Y": Y}, "X.3 69 x 90.*--view", {"views": ["X.1", "X.2"]}),
        ({"X": [A, C], "Y": Y, "mask": np.eye(2)[Y % 2]}, "--mask none", {"mask": "none"}),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(read_saved, variables, message, cure):
    with pytest.raises(InputError, match=message):
        read_saved(variables)
    assert_views(read_saved(variables, **cure), [A, C])


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ({"Y": Y}, {}, "No variable is a matrix"),
        ({"X": [A, B], "Y": Y[1:]}, {}, "69 samples"),
        ({"X": [A, B]}, {"views": "Z"}, "no view 'Z'. Choose from: X.1, X.2"),
        ({"X": [A, B]}, {"labels": "y"}, "no variable of that name"),
        ({"X": [A, B]}, {"kernels": True}, "square and symmetric"),
    ],
)
def test_what_cannot_be_used_is_refused(read_saved, variables, options, message):
    with pytest.raises(InputError, match=message):
        read_saved(variables, **options)


def test_a_cut_off_file_is_refused(read_saved, tmp_path):
    read_saved({"X": [A, B]})
    path = tmp_path / "data.mat"
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match=r"data\.mat is damaged"):
        read(path)


def test_declared_sizes_are_checked_before_reading(tmp_path):
    path = tmp_path / "huge.mat"
    save_hdf5(path, {"Y": Y})
    with h5py.File(path, "r+") as file:
        file.create_dataset("X", shape=(10**7, 10**7), dtype="f8", chunks=(10, 10))
    with pytest.raises(InputError, match=r"declares 745,058\.1 GiB"):
        read(path)

    scipy.io.savemat(path, {"X": A})
    shape, huge = np.int32(A.shape).tobytes(), np.int32([10**7, 10**7]).tobytes()
    path.write_bytes(path.read_bytes().replace(shape, huge, 1))
    with pytest.raises(InputError, match=r"declares 745,058\.1 GiB"):
        read(path)
