"""Several files: how their rows are paired, and how labels find their samples."""

import numpy as np
import pandas as pd
import pytest
import scipy.io

from mvc_jax.errors import InputError
from mvc_jax.io import read

N = 12
RANDOM = np.random.default_rng(0)
IDS = pd.Index([f"{number:03}" for number in range(95, 95 + N)], name="sample")
RNA = pd.DataFrame(RANDOM.normal(size=(N, 4)), IDS, list("abcd"))
PROTEIN = pd.DataFrame(RANDOM.normal(size=(N, 3)), IDS, list("pqr"))
CLASSES = pd.Series(["Type A", "Type B", "None"] * 4, IDS, name="kind")
ORDER = RANDOM.permutation(N)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_pair(rna=RNA, protein=PROTEIN, index=True, header=True, **options):
    rna.to_csv("rna.csv", index=index, header=header)
    protein.to_csv("protein.csv", index=index, header=header)
    return read("rna.csv", "protein.csv", **options)


def assert_paired(dataset):
    np.testing.assert_allclose(dataset.views["rna"], RNA)
    np.testing.assert_allclose(dataset.views["protein"], PROTEIN)


def turned(frame, corner=None):
    return frame.T.rename_axis(corner)


def test_tables_are_joined_by_id_and_a_lacking_id_is_an_absent_view():
    dataset = read_pair(protein=PROTEIN.iloc[ORDER[:9]])
    assert dataset.ids.tolist() == IDS.tolist()
    assert set(np.flatnonzero(~dataset.present[:, 1])) == set(ORDER[9:])
    np.testing.assert_allclose(dataset.views["protein"][ORDER[:9]], PROTEIN.iloc[ORDER[:9]])


@pytest.mark.parametrize(
    ("rna", "protein", "options"),
    [
        (turned(RNA), turned(PROTEIN.iloc[ORDER]), {}),
        (turned(RNA, "gene"), turned(PROTEIN.iloc[ORDER], "antibody"), {}),
        (RNA, turned(PROTEIN.iloc[ORDER]), {}),
        (turned(RNA), PROTEIN.iloc[ORDER], {}),
        (turned(RNA, "id"), turned(PROTEIN.iloc[ORDER], "id"), {"samples": "columns"}),
    ],
)
@pytest.mark.parametrize("prefix", ["", "S"])
def test_samples_in_columns(rna, protein, options, prefix):
    def renamed(frame):
        names = {name: prefix + name for name in IDS}
        return frame.rename(index=names, columns=names)

    dataset = read_pair(renamed(rna), renamed(protein), **options)
    assert_paired(dataset)
    assert dataset.features["rna"] == tuple("abcd")


def test_genes_are_the_samples_when_they_are_what_the_tables_share():
    assert_paired(read_pair(RNA.rename_axis("gene"), PROTEIN.iloc[ORDER].rename_axis("gene")))


def test_odd_numbers_are_ids_when_another_table_has_them_too():
    codes = pd.Index(np.arange(N) ** 2 + 50, name="code")
    assert_paired(read_pair(RNA.set_axis(codes), PROTEIN.set_axis(codes).iloc[ORDER]))


def test_row_numbers_from_pandas_and_from_r_are_not_joined_one_off():
    assert_paired(read_pair(RNA.set_axis(range(N)), PROTEIN.set_axis(range(1, N + 1))))


def test_a_bare_matrix_is_turned_to_fit_another_table_or_the_labels():
    assert_paired(read_pair(RNA, PROTEIN.T, index=False, header=False))
    np.save("y.npy", np.arange(N) % 3)
    assert_paired(read_pair(RNA.T, PROTEIN.T, index=False, header=False, labels="y.npy"))


@pytest.mark.parametrize("missing", ["", "NA"])
def test_without_ids_an_empty_row_is_an_absent_sample_if_that_lines_the_tables_up(missing):
    read_pair(index=False)
    holed = PROTEIN.copy()
    holed.iloc[[0, 5]] = np.nan
    holed.to_csv("protein.csv", index=False, na_rep=missing)
    np.testing.assert_allclose(read("rna.csv", "protein.csv").views["protein"], holed)


@pytest.mark.parametrize(
    ("rna", "protein", "index", "message"),
    [
        (RNA, PROTEIN[1:], False, "rna has 12, protein has 11"),
        (RNA, RNA[1:], False, "rna has 12, protein has 11"),
        (RNA.set_axis(range(N)), PROTEIN[1:].set_axis(range(N - 1)), True, "protein has 11"),
        (RNA[:6], PROTEIN[6:], True, "no id in common"),
        (RNA[:6].rename_axis("id"), RNA[6:].rename_axis("id"), True, "no id in common"),
        (RNA, PROTEIN.rename(int), True, "'095' in rna and id '95' in protein"),
        (RNA.drop("095").reindex(IDS), PROTEIN.drop("099").reindex(IDS), False, "write NA"),
    ],
)
def test_tables_that_cannot_be_paired_are_refused(rna, protein, index, message):
    with pytest.raises(InputError, match=message):
        read_pair(rna, protein, index)


def test_views_are_named_by_file_and_can_be_renamed(tmp_path):
    assert list(read_pair(views=["p=protein", "rna"]).views) == ["p", "rna"]
    for folder in ("day1", "day2"):
        (tmp_path / folder).mkdir()
        RNA.to_csv(f"{folder}/counts.csv")
    assert list(read("day1/counts.csv", "day2/counts.csv").views) == ["day1", "day2"]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("sep", [",", "\t", ";"])
def test_labels_are_matched_by_id(header, sep):
    CLASSES.iloc[ORDER[1:]].to_csv("kinds.csv", header=header, sep=sep)
    expected = CLASSES.tolist()
    expected[ORDER[0]] = None
    assert read_pair(protein=PROTEIN.iloc[ORDER], labels="kinds.csv").labels.tolist() == expected


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("y.csv", lambda path: CLASSES.to_csv(path, index=False)),
        ("y.txt", lambda path: path.write_text("\n".join(CLASSES))),
        ("y.txt", lambda path: np.savetxt(path, np.arange(N) % 3)),
        ("y.txt", lambda path: path.write_text("0 1 2 " * 4)),
        ("y.csv", lambda path: pd.Series(np.arange(N) % 3).to_csv(path, index=False)),
        ("y.csv", lambda path: CLASSES.reset_index(drop=True).iloc[ORDER].to_csv(path)),
        ("y.csv", lambda path: pd.get_dummies(CLASSES, dtype=int).to_csv(path)),
        ("y.csv:kind", lambda path: CLASSES.to_frame().assign(age=1).to_csv(path)),
        ("y.xlsx", lambda path: CLASSES.to_excel(path)),
        ("y.parquet", lambda path: CLASSES.to_frame().to_parquet(path)),
        ("y.npy", lambda path: np.save(path, CLASSES.to_numpy(str))),
        ("y.mat", lambda path: scipy.io.savemat(path, {"gnd": np.arange(N) % 3})),
    ],
)
def test_label_files_of_every_kind(tmp_path, name, save):
    save(tmp_path / name.partition(":")[0])
    labels = read_pair(index=False, labels=name).labels.tolist()
    assert labels == labels[:3] * 4
    assert len(set(labels)) == 3


def test_a_label_column_follows_its_table_through_the_join():
    dataset = read_pair(protein=PROTEIN.assign(kind=CLASSES).iloc[ORDER], labels="kind")
    assert dataset.labels.tolist() == CLASSES.tolist()


@pytest.mark.parametrize(
    ("labels", "index", "protein", "message"),
    [
        (CLASSES[1:], False, PROTEIN, "11 labels below the heading 'kind'"),
        (CLASSES, False, PROTEIN.iloc[ORDER], "a column of ids"),
        (CLASSES.add_prefix("x"), True, PROTEIN, "no id in common"),
        (CLASSES.to_frame().assign(age=1), True, PROTEIN, "y.csv:COLUMN"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(labels, index, protein, message):
    labels.to_csv("y.csv", index=index)
    with pytest.raises(InputError, match=message):
        read_pair(protein=protein, labels="y.csv")


@pytest.mark.parametrize("option", ["labels", "drop", "views", "id_column"])
def test_a_mistyped_name_is_never_ignored(option):
    with pytest.raises(InputError, match="typo"):
        read_pair(**{option: "typo"})
