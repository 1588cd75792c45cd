"""Give a sheet's columns their roles: one may hold ids, one labels, and the rest are features."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mvc_jax.data.dataset import Matrix
from mvc_jax.errors import InputError
from mvc_jax.io.cells import MISSING, decimal_mark, is_number, is_text, is_zero_padded, to_number
from mvc_jax.io.contents import listing
from mvc_jax.io.dialect import ID_NAME
from mvc_jax.io.options import ReadOptions
from mvc_jax.io.sheets import Sheet

LABEL_NAME = re.compile(r"(true.?)?(labels?|class|target|cluster)|truth|gt|gnd|y.?true", re.I)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """One view's file as it lies: whether rows or columns are the samples is settled later.

    Attributes:
        corner: The name of the column of ids, which hints at what the rows are.
        doubt: What to tell the user unless another file confirms that the ids are ids.
        gaps: Where empty rows were, which may be decoration or absent samples.
        asked: Which of the columns named by --drop and --labels this table had.
    """

    matrix: Matrix
    ids: np.ndarray | None = None
    features: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    corner: str = ""
    doubt: str | None = None
    gaps: tuple[int, ...] = ()
    asked: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


def as_table(sheet: Sheet, options: ReadOptions) -> Table:
    sheet = _without_margins(sheet)
    notes = list(sheet.notes)
    asked = {
        wanted: column
        for wanted in (*options.drop, options.labels)
        if wanted and (column := _find(sheet, wanted)) is not None
    }
    columns = [column for column in sheet.frame if column not in asked.values()]
    id_columns, doubt = _id_columns(sheet, columns, options.id_column)
    columns = [column for column in columns if column not in id_columns]
    if id_columns:
        notes.append(f"{sheet.where}: ids are in column {_title(sheet, id_columns[0])}.")
    if extra := [_title(sheet, column) for column in id_columns[1:]]:
        notes.append(f"{sheet.where}: left out as ids too: {listing(extra)}.")

    label_column = asked.get(options.labels or "")
    for column in [column for column in columns if LABEL_NAME.fullmatch(_name(sheet, column))]:
        if all(cell.lstrip("-").isdecimal() for cell in texts(sheet.frame[column])):
            columns.remove(column)
            notes.append(f"{sheet.where}: column {_title(sheet, column)} is labels, no feature.")
            label_column = column if options.labels is None else label_column

    matrix = _numbers(sheet, columns)
    ids = texts(sheet.frame[id_columns[0]]) if id_columns else None
    labels = None if label_column is None else label_texts(texts(sheet.frame[label_column]))
    if ids is not None and (ids == "").any():
        raise InputError(f"{sheet.where}, line {sheet.lines[np.argmax(ids == '')]}: no id.")
    filled = ~np.isnan(matrix[:, -1])
    if not _name(sheet, columns[-1]) and filled.mean() < 0.5:
        line = sheet.lines[np.argmax(filled)]
        raise InputError(f"{sheet.where}, line {line}: more cells than in the other rows.")
    return Table(
        matrix,
        ids,
        None if sheet.names is None else tuple(sheet.names[column] for column in columns),
        labels,
        _name(sheet, id_columns[0]) if id_columns else "",
        doubt,
        sheet.gaps,
        frozenset(asked),
        tuple(notes),
    )


def texts(column: pd.Series) -> np.ndarray:
    """A column's cells as text. Whole numbers lose the ".0" that a float column gives them."""

    def text(value: object) -> str:
        if isinstance(value, str):
            return value.strip()
        if pd.isna(value) is True:
            return ""
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return np.array([text(value) for value in column.tolist()], dtype=object)


def label_texts(cells: np.ndarray) -> np.ndarray:
    """Labels with None where a cell says that the class is unknown. "None" can be a class."""
    unknown = [cell in MISSING and cell.lower() not in ("none", "-") for cell in cells]
    return np.where(unknown, None, cells)  # type: ignore[call-overload]


def _name(sheet: Sheet, column: int) -> str:
    return sheet.names[column] if sheet.names else ""


def _title(sheet: Sheet, column: int) -> str:
    return repr(_name(sheet, column)) if _name(sheet, column) else str(column + 1)


def _find(sheet: Sheet, wanted: str) -> int | None:
    if sheet.names and wanted in sheet.names:
        return sheet.names.index(wanted)
    return int(wanted) - 1 if wanted.isdecimal() and int(wanted) - 1 in sheet.frame else None


def _without_margins(sheet: Sheet) -> Sheet:
    """Drop nameless empty columns, repeats of the header, and totals or remarks at the foot."""
    frame = sheet.frame
    nameless = [column for column in frame if not _name(sheet, column)]
    top = frame.head(1)[nameless].to_numpy(object).ravel()
    unfilled = [c for c, cell in zip(nameless, top, strict=False) if pd.isna(cell) or cell == ""]
    if empty := [column for column in unfilled if not any(texts(frame[column]))]:
        frame = frame.drop(columns=empty)
    if frame.empty:
        raise InputError(f"{sheet.where} has no rows of data.")

    keep = np.ones(len(frame), bool)
    firsts = texts(frame.iloc[:, 0])
    if sheet.names is not None:
        for row in np.flatnonzero(firsts == sheet.names[frame.columns[0]]).tolist():
            keep[row] = list(texts(frame.iloc[row])) != [sheet.names[c] for c in frame]
    for row in range(len(frame) - 1, 0, -1):
        cells = texts(frame.iloc[row])
        # One word may be the id of a sample without values, which another table can supply.
        remark = is_text(cells[0]) and not any(map(is_number, cells[1:])) and len(cells) > 1
        remark = remark and (" " in cells[0] or not is_text(firsts[0])) and " " not in firsts[0]
        if not (remark or _TOTAL.fullmatch(cells[0])):
            break
        keep[row] = False
    if keep.all():
        return replace(sheet, frame=frame)
    note = f"{sheet.where}: skipped, as no sample, line {listing(sheet.lines[~keep], 5)}."
    return replace(sheet, frame=frame[keep], lines=sheet.lines[keep], notes=(*sheet.notes, note))


def _id_columns(
    sheet: Sheet, columns: list[int], wanted: str | None
) -> tuple[list[int], str | None]:
    """The columns that name or count the rows, the best first, and any doubt about that one."""
    if wanted == "none" or not columns:
        return [], None
    asked = None if wanted is None else _find(sheet, wanted)
    if wanted is not None and asked is None:
        raise InputError(f"{sheet.where} has no column {wanted!r}: {listing(sheet.names or ())}.")
    ranks: dict[int, int] = {} if asked is None else {asked: 0}
    doubt = None
    for column in columns:
        name = _name(sheet, column)
        first = column == columns[0]
        if column == asked or not (first or ID_NAME.fullmatch(name)):
            continue
        cells = texts(sheet.frame[column])
        filled = [cell for cell in cells if cell]
        distinct = len(set(filled)) > 0.9 * len(cells)
        whole = all(re.fullmatch(r"-?\d+(\.0)?", cell) for cell in filled)
        some = cells[:: 1 + len(cells) // 200]
        wordy = 2 * sum(map(is_text, some)) > len(some) or any(map(is_zero_padded, filled))
        counter = whole and len(cells) >= 5 and _is_run(cells)
        bookkeeping = re.fullmatch(r"unnamed.*|index|idx|level_0|row|#|no\.?|nr\.?|", name, re.I)
        called_id = re.fullmatch(r"(.*[\s_.-])?id", name, re.IGNORECASE)
        if wordy and (distinct or ID_NAME.fullmatch(name)):
            ranks[column] = 1 if distinct else 5
        elif ID_NAME.fullmatch(name) and ((whole and (distinct or first)) or called_id):
            ranks[column] = 5 if not distinct else 3 if bookkeeping else 2
        elif counter or (sheet.names and not name and whole):
            ranks[column] = 4
        elif first and asked is None and whole and _stands_out(sheet, columns, cells):
            ranks[column] = 6
            doubt = (
                f"{sheet.where}: column {_title(sheet, column)} holds distinct whole numbers. "
                f"Pass --id-column {column + 1} if they are ids, or --id-column none if a feature."
            )
    if doubt and len(ranks) > 1:  # the ids are elsewhere, so this is a feature
        del ranks[columns[0]]
        doubt = None
    return sorted(ranks, key=ranks.__getitem__), doubt


def _is_run(cells: np.ndarray) -> bool:
    """Whether the whole numbers are consecutive, in any order."""
    return all(cells) and bool((np.diff(np.sort(cells.astype(float))) == 1).all())


def _stands_out(sheet: Sheet, columns: list[int], cells: np.ndarray) -> bool:
    """Whether whole numbers never repeat, and either rise or are unlike the next columns."""
    if len(cells) < 10 or len(set(cells)) < len(cells) or not all(cells) or len(columns) < 2:
        return False
    others = [texts(sheet.frame[column]) for column in columns[1:6]]
    alike = any(all(map(str.isdecimal, o)) and len(set(o)) > 0.8 * len(o) for o in others)
    return not alike or bool((np.diff(cells.astype(float)) > 0).all())


def _numbers(sheet: Sheet, columns: list[int]) -> np.ndarray:
    if not columns:
        raise InputError(f"{sheet.where} has no features. If it holds classes, use --labels.")
    kinds = sheet.frame.dtypes.to_dict()
    spelled = {c: texts(sheet.frame[c]) for c in columns if kinds[c].kind not in "biuf"}
    distinct = dict.fromkeys(cell for cells in spelled.values() for cell in cells)
    decimal = sheet.decimal or decimal_mark(distinct, sheet.delimiter, sheet.where)
    values = {cell: to_number(cell, decimal) for cell in distinct}

    matrix = np.empty((len(sheet.frame), len(columns)), order="F")  # it is filled by column
    for position, column in enumerate(columns):
        if column not in spelled:
            matrix[:, position] = sheet.frame[column].to_numpy(np.float64, na_value=np.nan)
            continue
        cells = spelled[column]
        numbers = [values[cell] for cell in cells]
        if None in numbers:
            raise _text_error(sheet, column, cells, numbers.index(None), decimal)
        matrix[:, position] = numbers
    return matrix


def _text_error(sheet: Sheet, column: int, cells: np.ndarray, row: int, decimal: str) -> InputError:
    place = f"{sheet.where}, line {sheet.lines[row]}, column {_title(sheet, column)}"
    if is_number(cells[row]):
        advice = f"The decimal mark here is {decimal!r}: use one throughout, or pass --decimal."
    elif any(map(is_number, cells)):
        advice = "Correct it, or leave the cell empty if the value is missing."
        advice += " If this row is the header, pass --header." if row == 0 else ""
    else:
        name = _name(sheet, column) or column + 1
        advice = (
            f"This is a text column: leave it out with --drop {name}, or say what it is with "
            f"--labels {name} or --id-column {name}."
        )
    return InputError(f"{place}: {cells[row][:40]!r} is not a number. {advice}")
