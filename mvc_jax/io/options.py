"""What a user can tell the readers. The command line's options are made from this class."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

from mvc_jax.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Choices that are otherwise worked out from the files.

    Attributes:
        views: A view to use, as NAME or NEW=NAME to rename it. Repeat for each view.
        labels: True classes, for scoring: a file, a variable or column in the input, or "none".
        samples: Whether samples lie in rows or in columns.
        header: Whether a table's first row names its columns.
        id_column: The column of sample ids in a table, by name or number from 1, or "none".
        drop: A column of a table to leave out. Repeat for each column.
        decimal: The decimal mark of a text table.
        encoding: The encoding of a text table, such as cp1252 or utf-16.
        sheet: The sheet of a workbook to read. Otherwise each sheet is a view.
        mask: The variable that says which sample has which view, or "none".
        kernels: Whether the views are precomputed sample-by-sample kernels.
    """

    views: Annotated[tuple[str, ...], Parameter(name="--view", show_default=False)] = ()
    labels: str | None = None
    samples: Literal["rows", "columns"] | None = None
    header: bool | None = None
    id_column: str | None = None
    drop: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    mask: str | None = None
    kernels: bool | None = None

    def __post_init__(self) -> None:
        if self.samples not in (None, "rows", "columns"):
            raise InputError(f'samples is "rows" or "columns", not {self.samples!r}.')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal is "." or ",", not {self.decimal!r}.')

    @property
    def chosen(self) -> dict[str, str]:
        """The views asked for: each one's name in the input, and the name that it gets."""
        pairs = [view.partition("=") for view in self.views]
        return {old or new: new for new, _, old in pairs}
