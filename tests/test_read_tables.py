"""One table in the many forms in which it gets saved."""

import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mvc_jax.errors import InputError
from mvc_jax.io import read

IDS = ["007", "012", "Zoë", "NA", "1e3", "a b"]
NAMES = ("height", "mass", "score")
VALUES = np.array(
    [[1.5, 1234.5, -2], [1.75, 987.25, 0.5], [2, 2200, 1.125], [1, 6, -2.5], [3, 1, 0], [4, 2, 8]]
)
FRAME = pd.DataFrame(VALUES, pd.Index(IDS, name="sample"), NAMES)
CLEAN = FRAME.to_csv(lineterminator="\n")
HEADER, *BODY = CLEAN.splitlines()
BARE = "\n".join(line.partition(",")[2] for line in BODY)
WIDE = np.random.default_rng(0).normal(size=(12, 9)).round(4)


def lines(*parts):
    return "\n".join(parts) + "\n"


@pytest.fixture
def read_text(tmp_path):
    def save_and_read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / name, **options)

    return save_and_read


def assert_table(dataset, values=VALUES, ids=IDS, names=NAMES):
    ((name, view),) = dataset.views.items()
    np.testing.assert_allclose(view, values, rtol=1e-12)
    assert (None if dataset.ids is None else dataset.ids.tolist()) == ids
    assert dataset.features.get(name) == names


FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": FRAME.to_csv(sep="\t"),
    "bars": FRAME.to_csv(sep="|"),
    "spaces": FRAME.to_csv(sep=" "),
    "semicolons": FRAME.to_csv(sep=";"),
    "decimal commas": FRAME.to_csv(sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "thousands with commas": FRAME.to_csv(float_format="{:,}".format),
    "thousands with points": FRAME.to_csv(sep=";", decimal=",").replace("1234", "1.234"),
    "thousands with spaces": CLEAN.replace("1234", "1\N{NO-BREAK SPACE}234"),
    "other minus signs": CLEAN.replace("-2.0", "\N{MINUS SIGN}2.0").replace("-2.5", "(2.5)"),
    "currency": CLEAN.replace("987.25", "$987.25"),
    "all quoted": FRAME.to_csv(quoting=1),
    "padded": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the body": lines(HEADER, *(row + "," for row in BODY)),
    "leading separator": lines(*("," + row for row in (HEADER, *BODY))),
    "title": lines("Growth study, 2024", "", CLEAN),
    "padded title": lines("Growth study,,,", "Year,2024,,", ",,,", CLEAN),
    "separator line": lines("sep=;", FRAME.to_csv(sep=";")),
    "comments": lines("# made by a, b, c, d", HEADER, *BODY[:2], "# checked", *BODY[2:]),
    "groups above the header": lines(",size,size,test", CLEAN),
    "units below the header": lines(HEADER, ",m,kg,-", *BODY),
    "dashes for units": lines(HEADER, ",-,-,-", *BODY),
    "empty rows": lines(HEADER, "", *BODY[:2], ",,,", "  ", *BODY[2:], ",,,"),
    "repeated header": lines(HEADER, *BODY[:3], HEADER, *BODY[3:]),
    "totals and a source": lines(CLEAN, "Total,1,2,3", "Source: our survey"),
    "R's header": lines(HEADER.partition(",")[2], *BODY),
    "unnamed ids": FRAME.rename_axis(None).to_csv(),
    "a row counter too": FRAME.reset_index().to_csv(),
    "a row counter before the ids": FRAME.rename_axis("mouse").reset_index().to_csv(),
    "ids last": FRAME.reset_index()[[*NAMES, "sample"]].to_csv(index=False),
    "samples in columns": FRAME.T.rename_axis("gene").to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(read_text, form):
    assert_table(read_text(FORMS[form]))


def test_without_header_or_ids(read_text):
    assert_table(read_text(lines(*BODY)), names=None)
    assert_table(read_text(FRAME.to_csv(index=False)), ids=None)
    assert_table(read_text(BARE), ids=None, names=None)
    assert_table(read_text(lines("Growth study", BARE)), ids=None, names=None)
    assert_table(read_text(BARE.replace(",", " \t "), "table.txt"), ids=None, names=None)
    assert_table(read_text("mass\n1.5\n2.5\n"), [[1.5], [2.5]], None, ("mass",))
    assert_table(read_text("1\n7\n3\n"), [[1], [7], [3]], None, None)


def test_what_numpy_and_pandas_write_by_default(read_text, tmp_path):
    np.savetxt(tmp_path / "table.txt", VALUES, header=" ".join(NAMES))
    assert_table(read(tmp_path / "table.txt"), ids=None)
    numbered = tuple(map(str, range(9)))
    assert_table(read_text(pd.DataFrame(WIDE).to_csv(index=False)), WIDE, None, numbered)
    assert_table(read_text(pd.DataFrame(WIDE).to_csv()), WIDE, list(map(str, range(12))), numbered)


def test_a_header_of_years_and_an_index_saved_as_floats(read_text, tmp_path):
    counts = np.random.default_rng(0).poisson(50, (6, 5))
    years = tuple(map(str, range(2000, 2005)))
    text = pd.DataFrame(counts, pd.Index(IDS, name="country"), years).to_csv()
    assert_table(read_text(text), counts, names=years)
    np.savetxt(tmp_path / "table.txt", np.column_stack([np.arange(12), WIDE]))
    np.testing.assert_allclose(read(tmp_path / "table.txt").views["table"], WIDE)


def test_gzip_and_other_encodings(read_text):
    assert_table(read_text(gzip.compress(CLEAN.encode()), "table.CSV.gz"))
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match=f"--encoding {encoding}"):
            read_text(CLEAN.encode(encoding))
        assert_table(read_text(CLEAN.encode(encoding), encoding=encoding))


@pytest.mark.parametrize("name", ["id", "Patient ID", "subject", "index", "anything"])
def test_a_numeric_id_is_never_a_feature(read_text, name):
    ids = [105, 101, 103, 102, 106, 104]
    text = FRAME.set_axis(pd.Index(ids, name=name)).to_csv()
    assert_table(read_text(text), ids=list(map(str, ids)))


def test_missing_values_stay_in_their_rows(read_text):
    expected = VALUES.copy()
    expected[0, 1:] = expected[3, 0] = np.nan
    text = lines(HEADER, "007,1.5,,", *BODY[1:3], "NA,#N/A,6,-2.5", *BODY[4:])
    assert_table(read_text(text), expected)


def test_an_odd_cell_far_down_is_found(read_text):
    rows = [f"s{row},1.5,2.5" for row in range(200)]
    with pytest.raises(InputError, match=r"line 202, column 'b': 'oops' is not a number"):
        read_text(lines("id,a,b", *rows, "last,1.5,oops"))
    whole = [f"s{row};1;2" for row in range(200)]
    assert read_text(lines("id;a;b", *whole, "last;1,5;2")).views["table"][-1, 0] == 1.5


def test_a_text_column_can_be_dropped_or_be_the_labels(read_text):
    text = FRAME.assign(tissue=list("aabbcc")).to_csv()
    with pytest.raises(InputError, match=r"column 'tissue'.*--drop tissue.*--labels tissue"):
        read_text(text)
    assert_table(read_text(text, drop="tissue"))
    dataset = read_text(text, labels="tissue")
    assert_table(dataset)
    assert dataset.labels.tolist() == list("aabbcc")


def test_a_numeric_label_column_is_never_a_feature(read_text):
    dataset = read_text(FRAME.assign(label=[0, 0, 1, 1, 2, 2]).to_csv())
    assert_table(dataset)
    assert dataset.labels.tolist() == list("001122")


WAVELENGTHS = 400 + np.arange(9) ** 2 / 2
SPECTRA = pd.DataFrame(WIDE, columns=WAVELENGTHS).to_csv(index=False)
CODES = pd.DataFrame(WIDE, pd.Index(np.arange(12) ** 2 + 50, name="code")).add_prefix("f").to_csv()


@pytest.mark.parametrize(
    ("text", "message", "cure", "first_row"),
    [
        ("a;b\n1,234;5\n2,345;6\n", "--decimal", {"decimal": ","}, [1.234, 5]),
        ("a;b\n5;1.234\n6;2.345\n", "--decimal", {"decimal": ","}, [5, 1234]),
        ('a,b\n5,"1,234"\n6,7\n', "--decimal", {"decimal": "."}, [5, 1234]),
        ("x\n1,5\n2,25\n3,5\n", "--decimal", {"decimal": ","}, [1.5]),
        (SPECTRA, "--header", {"header": True}, WIDE[0]),
        (SPECTRA, "--no-header", {"header": False}, WAVELENGTHS),
        (CODES, "--id-column 1", {"id_column": 1}, WIDE[0]),
        (CODES, "--id-column none", {"id_column": "none"}, [50, *WIDE[0]]),
    ],
    ids=["comma", "point", "thousands", "one column", "header", "no header", "ids", "no ids"],
)
def test_ambiguity_names_the_option_that_settles_it(read_text, text, message, cure, first_row):
    with pytest.raises(InputError, match=message):
        read_text(text)
    np.testing.assert_allclose(read_text(text, **cure).views["table"][0], first_row)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (lines(HEADER, *BODY, BODY[0]), "duplicate ids: '007'"),
        (lines(HEADER, *BODY, ",1,2,3"), "line 8: no id"),
        (lines(HEADER, *BODY, "x,1,5,2,3"), "line 8: more cells"),
        (lines("a,b", "", *["1,2"] * 99, "1,2,3,4"), "fields in line 102"),
        (lines(*[",".join("1" * 1100)] * 512, ",".join("1" * 1102)), "line 513"),
        ("about " + BARE, "line 1, column 1: 'about 1.5'"),
        (FRAME.to_csv(sep=";").replace("987.25", "987,25"), "decimal mark"),
        (lines("sample,type", "a,x", "b,y"), "--labels"),
    ],
    ids=range(10),
)
def test_broken_tables_are_refused(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_parquet(tmp_path):
    path = tmp_path / "table.parquet"
    for frame, ids in [(FRAME, IDS), (FRAME.reset_index(), IDS), (FRAME.set_axis(range(6)), None)]:
        frame.to_parquet(path)
        assert_table(read(path), ids=ids)


def test_workbooks_hold_one_view_a_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(["About this file"]).to_excel(writer, sheet_name="about", index=False)
        FRAME.to_excel(writer, sheet_name="body", startrow=2, startcol=1)
        FRAME[::-1].to_excel(writer, sheet_name="again")
    book = openpyxl.load_workbook(path)
    book["body"]["A1"] = "Growth study"
    book.save(path)

    assert_table(read(path, sheet="body"))
    dataset = read(path)
    assert list(dataset.views) == ["body", "again"]
    np.testing.assert_array_equal(dataset.views["again"], VALUES)
    assert any("sheets not used: about" in note for note in dataset.notes)


def test_a_missing_extra_is_named(read_text, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"mvc-jax\[xlsx\]"):
        read_text("", "book.xlsx")
