"""NumPy, Matrix Market, AnnData and MuData inputs."""

import io
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from mvc_jax.data.assemble import as_dataset
from mvc_jax.errors import InputError
from mvc_jax.io import read

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(12, 5)), RANDOM.normal(size=(12, 3))
Y = np.arange(12) % 3


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_npz_has_samples_in_rows_unless_its_labels_say_otherwise():
    np.savez("rows.npz", view0=A, view1=A + 1)
    np.savez("columns.npz", view0=A.T, view1=A.T + 1, y=Y)
    for dataset in (read("rows.npz"), read("columns.npz")):
        np.testing.assert_array_equal(dataset.views["view1"], A + 1)
    np.testing.assert_array_equal(dataset.labels, Y)


@pytest.mark.parametrize("names", [("view0", "view1", "view2"), ("rna", "atac", "protein")])
@pytest.mark.parametrize("n_rows", [(12, 12, 11), (12, 11, 10)])
def test_npz_views_of_different_lengths_are_neither_turned_nor_dropped(names, n_rows):
    np.savez("data.npz", **{name: A[:n] for name, n in zip(names, n_rows, strict=True)})
    with pytest.raises(InputError, match="11 x 5"):
        read("data.npz")


def test_one_file_a_view():
    np.save("map.npy", A)
    np.save("age.npy", B[:, 0])
    sparse.save_npz("words.npz", sparse.csc_array(B))
    scipy.io.mmwrite("counts.mtx", sparse.coo_array(B.T))
    views = read("map.npy", "age.npy", "words.npz", "counts.mtx").views
    assert isinstance(views["map"], np.memmap)
    np.testing.assert_array_equal(views["age"], B[:, :1])
    np.testing.assert_array_equal(views["words"].toarray(), B)
    np.testing.assert_allclose(views["counts"].toarray(), B)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_pickles_are_never_loaded(name, save):
    save(name, np.array([Trap()]))
    with pytest.raises(InputError, match="pickled"):
        read(name)
    assert not Path("sprung").exists()


def test_declared_sizes_are_checked_before_reading():
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("view0.npy", header.getvalue())
    Path("huge.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{10**14} 2 0\n")
    for name in ("huge.npz", "huge.mtx"):
        with pytest.raises(InputError, match=r"declares 745,058\.1 GiB"):
            read(name)


def test_sparse_indices_out_of_range_are_refused():
    np.savez("a.npz", format="csr", shape=(1, 2), data=[1.0], indices=[10**6], indptr=[0, 1])
    with pytest.raises(InputError, match="damaged"):
        read("a.npz")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [((), "Nothing to read"), ((".",), "is a folder"), (("mfaet",), "Did you mean mfeat")],
)
def test_inputs_that_are_no_files(inputs, message):
    with pytest.raises(InputError, match=message):
        read(*inputs)


@pytest.fixture
def anndata():
    with warnings.catch_warnings(action="ignore"):  # these packages announce many changes to come
        package = pytest.importorskip("anndata")
        if hasattr(package.settings, "allow_write_nullable_strings"):
            package.settings.allow_write_nullable_strings = True
        yield package


def cells(anndata):
    obs = pd.DataFrame({"cell_type": Y.astype(str), "batch": Y % 2}, [f"c{n}" for n in range(12)])
    return anndata.AnnData(
        sparse.csc_matrix(A),
        obs,
        layers={"counts": A * 2},
        obsm={"protein": pd.DataFrame(B, obs.index, list("pqr")), "X_pca": A[:, :2]},
    )


def test_anndata_gives_its_measurements_and_offers_the_rest(anndata):
    cells(anndata).write_h5ad("cells.h5ad")
    for dataset in (as_dataset(cells(anndata)), read("cells.h5ad")):
        assert list(dataset.views) == ["X", "obsm/protein"]
        assert (dataset.ids[1], dataset.features["obsm/protein"]) == ("c1", tuple("pqr"))
    assert dataset.labels.tolist() == Y.astype(str).tolist()
    chosen = read("cells.h5ad", views=["raw=layers/counts", "obsm/X_pca"], labels="batch")
    np.testing.assert_array_equal(chosen.views["raw"], A * 2)
    assert chosen.labels.tolist() == (Y % 2).tolist()


def test_mudata_modalities_are_joined_by_id(anndata):
    mudata = pytest.importorskip("mudata")
    rna = cells(anndata)
    atac = anndata.AnnData(sparse.csr_matrix(B[:3:-1]), pd.DataFrame(index=rna.obs_names[:3:-1]))
    both = mudata.MuData({"rna": rna, "atac": atac})
    both = both[[5, 0, 9, 1, 2, 3, 4, 6, 7, 8, 11, 10]].copy()
    both.mod["rna"] = rna
    assert as_dataset(both).ids.tolist() == both.obs_names.tolist() != rna.obs_names.tolist()
    both.write("cells.h5mu")
    for dataset in (as_dataset(both), read("cells.h5mu")):
        assert set(dataset.views) == {"rna", "rna/obsm/protein", "atac"}
        order = [dataset.ids.tolist().index(name) for name in rna.obs_names]
        np.testing.assert_array_equal(dataset.views["atac"].toarray()[order][4:], B[4:])
        assert (~dataset.present).sum() == 4
    assert dataset.labels[order].tolist() == Y.astype(str).tolist()
