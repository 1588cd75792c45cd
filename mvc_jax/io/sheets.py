"""Text tables, workbooks and Parquet files as sheets: columns of cells, with no roles yet."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvc_jax.errors import InputError
from mvc_jax.io import dialect
from mvc_jax.io.cells import MISSING, decimal_mark, is_text
from mvc_jax.io.contents import import_extra, listing
from mvc_jax.io.limits import check_declared
from mvc_jax.io.options import ReadOptions

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LINES_SEEN = 60
_EMPTY = re.compile(r'[\s,;|"\x1a]*')


@dataclass(frozen=True)
class Sheet:
    """A table's body, in columns numbered from 0: numbers where that was plain, else text.

    Attributes:
        where: The file, and the sheet in it, for messages.
        names: Each column's name, if there is a header.
        lines: Each row's line in the file.
        gaps: Where rows of nothing but delimiters were, counted among all rows of the body.
        decimal: The decimal mark, if it is known yet.
    """

    where: str
    frame: pd.DataFrame
    names: list[str] | None
    lines: np.ndarray
    gaps: tuple[int, ...] = ()
    decimal: str | None = "."
    delimiter: str | None = None
    notes: tuple[str, ...] = ()


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            yield from file
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be read as {encoding.removesuffix('-sig')} text ({error}). Name its "
            "encoding: Windows and Excel write --encoding cp1252 or --encoding utf-16."
        ) from error


def workbook_lines(path: Path, only: str | None) -> dict[str, list[str]]:
    """Each sheet as comma-separated lines, so that workbooks and text are understood alike."""
    openpyxl = import_extra("openpyxl", "xlsx")
    with zipfile.ZipFile(path) as archive:
        check_declared(path, sum(member.file_size for member in archive.infolist()))
    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        if only is not None and only not in book.sheetnames:
            raise InputError(f"{path} has no sheet {only!r}, but: {listing(book.sheetnames)}.")
        for sheet in book.worksheets:
            if sheet.title == only or (only is None and sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs declare them wrongly
                text = io.StringIO(newline=None)
                csv.writer(text).writerows(row or ("", "") for row in sheet.values)
                sheets[sheet.title] = list(io.StringIO(text.getvalue()))
    return sheets


def parquet_sheet(path: Path) -> Sheet:
    metadata = import_extra("pyarrow.parquet", "parquet").read_metadata(path)
    check_declared(path, 8 * metadata.num_rows * metadata.num_columns)
    frame = pd.read_parquet(path)
    names = [str(name) for name in frame.columns]
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        names = [*(str(name or "") for name in frame.index.names), *names]
        frame = pd.concat([frame.index.to_frame(), frame], axis=1)
    frame = frame.set_axis(range(len(names)), axis=1).reset_index(drop=True)
    return Sheet(str(path), frame, names, np.arange(1, len(frame) + 1))


def first_lines(
    source: Iterable[str], where: str, decimal: str | None, count: int | None = LINES_SEEN
) -> tuple[list[str], str, Iterator[tuple[int, str]]]:
    """The first `count` lines that hold something, their delimiter, and all lines with numbers."""
    numbered = enumerate(source, start=1)
    seen: list[tuple[int, str]] = []

    def filled() -> Iterator[str]:
        for number, line in numbered:
            seen.append((number, line))
            if not _EMPTY.fullmatch(line):
                yield line

    head = list(islice(filled(), count))
    if not head:
        raise InputError(f"{where} is empty.")
    if any("\0" in line for line in head):
        raise InputError(f"{where} is not UTF-8 text. If it is a table, try --encoding utf-16-le.")
    spaces = not re.search(r"\.(csv|tsv|xls)", where, re.IGNORECASE)
    return head, dialect.find_delimiter(head, decimal, spaces), chain(seen, numbered)


def text_sheet(source: Iterable[str], where: str, options: ReadOptions) -> Sheet:
    """Find the layout from the first lines, then leave the body to pandas' parser."""
    head, delimiter, numbered = first_lines(source, where, options.decimal)
    rows, ends = dialect.split(head, delimiter)
    header, start = dialect.find_header(rows, options.header, where)
    if start >= len(rows):
        raise InputError(f"{where} has no rows of data.")
    body = rows[start:]
    names = None if header is None else _names(rows[header], body)
    skipped = [" ".join(row).strip() for number, row in enumerate(rows[:start]) if number != header]
    notes = [f"{where}: skipped {listing((repr(line[:40]) for line in skipped), 3)}."]

    data, lines, gaps, width = _body(numbered, ends[start - 1] if start else 0, delimiter)
    width = max(width, len(names or ()), *map(len, body))
    # Columns that may be ids or labels stay as written, so that 007 does not become 7.
    asked = {options.id_column, options.labels, *options.drop}
    verbatim = {0} | {column for column, cell in enumerate(body[0]) if is_text(cell)}
    for column in range(width):
        name = names[column] if names and column < len(names) else ""
        if dialect.ID_NAME.fullmatch(name) or asked & {name, str(column + 1)}:
            verbatim.add(column)

    def parse(**types: Any) -> pd.DataFrame:
        data.seek(0)
        return pd.read_csv(
            data,
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            names=range(width),
            skipinitialspace=True,
            keep_default_na=False,
            **types,
        )

    cells = (c for row in body for at, c in enumerate(row[:1000]) if at not in verbatim)
    decimal: str | None = options.decimal
    try:
        decimal = decimal or decimal_mark(cells, delimiter, where)
        frame = parse(
            dtype={column: np.float64 for column in range(width) if column not in verbatim},
            converters=dict.fromkeys(verbatim, str),
            na_values=MISSING,
            decimal=decimal,
        )
        shown = any(mark in cell for row in body for cell in row[1:] for mark in ".,")
        decimal = decimal if shown else options.decimal
    except ValueError:  # a cell that pandas cannot read, or a decimal mark yet to be settled
        frame, decimal = parse(dtype=object, na_filter=False), options.decimal
    if names is not None:
        names += [""] * (width - len(names))
    if len(lines) != len(frame):  # a quoted cell spans lines
        lines = lines[: len(frame)]
    return Sheet(
        where, frame, names, np.array(lines), gaps, decimal, delimiter, (*notes,) if skipped else ()
    )


def _names(header: list[str], body: dialect.Rows) -> list[str]:
    names = header[: dialect.filled_width(header)]
    width = dialect.table_width(body)
    if names[0] == "#" and len(names) > width:  # numpy.savetxt comments its header out
        names = names[1:]
    elif names[0] != "#":
        names[0] = names[0].lstrip("# ")
    # R leaves out the name of the column of row names.
    row_names = len({row[0] for row in body}) == len(body)
    return ["", *names] if len(header) == width - 1 and row_names else names


def _body(
    numbered: Iterator[tuple[int, str]], n_skipped: int, delimiter: str
) -> tuple[io.BytesIO, list[int], tuple[int, ...], int]:
    """The lines of data, their numbers, the gaps among them, and a bound on their width."""
    data, width = io.BytesIO(), 0
    lines: list[int] = []
    gaps: list[int] = []
    for number, line in numbered:
        if _EMPTY.fullmatch(line):
            if not n_skipped and line.strip("\n \x1a"):
                gaps.append(len(lines) + len(gaps))
        elif n_skipped:
            n_skipped -= 1
        elif not line.startswith("# "):
            data.write(line.encode())
            lines.append(number)
            if delimiter != " ":
                width = max(width, line.count(delimiter) + 1)
    return data, lines, tuple(gaps), width
