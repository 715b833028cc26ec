"""The one reader of tables: CSV, gzipped CSV, Parquet, xlsx or a frame, as people save them."""

from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.errors import InputError, quoted
from tadoru.files.cells import (
    CellError,
    Spelling,
    as_text,
    parse_numbers,
    parse_seconds,
    parse_whole_numbers,
)
from tadoru.files.dates import parse_times
from tadoru.files.sheets import MOST_ROWS, RowLimit, known_names, read_cells

Source = str | PathLike[str] | pd.DataFrame

_TRUTHS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "f", "0", "0.0"], 0.0
)


@dataclass(frozen=True)
class Table:
    """Columns under their plain names. The frame's index is each row's number in its file."""

    name: str
    frame: pd.DataFrame
    header: list[str]  # every column's name, wanted or not
    spelling: Spelling

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, *names: str) -> str | None:
        """The first of these columns that the table has."""
        return next((name for name in names if name in self.frame), None)

    def require(self, *names: str) -> str:
        if found := self.find(*names):
            return found
        wanted, present = " or ".join(map(repr, names)), ", ".join(map(quoted, self.header[:12]))
        raise InputError(f"{self.name} has no column {wanted}; its columns are {present}")

    def fault(self, position: int, message: str) -> InputError:
        return InputError(f"{self.name}, row {self.frame.index[position]}: {message}")

    def text(self, column: str) -> pd.Series:
        """As typed, but trimmed. A missing value is the empty string."""
        return as_text(self.frame[column])

    def ids(self, column: str, *, unique: bool = True) -> pd.Series:
        """Text that is never blank."""
        ids = self.text(column)
        if (blank := ids == "").any():
            raise self.fault(int(blank.argmax()), f"{column} is blank")
        if unique and (again := ids.duplicated()).any():
            repeated = ids.iloc[int(again.argmax())]
            message = f"duplicate {column} {quoted(repeated)}, first in row "
            raise self.fault(int(again.argmax()), f"{message}{(ids == repeated).idxmax()}")
        return ids

    def numbers(self, column: str, *, strict: bool = True) -> Floats:
        """NaN where blank, and unless `strict` also where there is no number."""
        numbers: Floats = self._parsed(parse_numbers, column, strict)
        return numbers

    def whole_numbers(self, column: str, most: int) -> list[int]:
        numbers: list[int] = self._parsed(parse_whole_numbers, column, most)
        return numbers

    def seconds(self, column: str, unit: float, *, strict: bool = True) -> Floats:
        """Numbers of `unit` seconds, or durations such as 00:12:30."""
        seconds: Floats = self._parsed(parse_seconds, column, strict, unit)
        return seconds

    def times(self, column: str) -> tuple[pd.Series, str | None]:
        """Local clock times, NaT where blank, and their time zone if it is known."""
        found: tuple[pd.Series, str | None] = self._parsed(parse_times, column)
        return found

    def flags(self, column: str, *, blank: bool) -> np.ndarray:
        words = self.text(column).str.lower()
        flags = words.map({**_TRUTHS, "": float(blank), "nan": float(blank)})
        if (odd := flags.isna()).any():
            position = int(odd.argmax())
            raise self.fault(
                position, f"{column} {quoted(words.iloc[position])} is not true or false"
            )
        return flags.to_numpy(bool)

    def _parsed(self, parse: Any, column: str, *options: object) -> Any:
        try:
            return parse(self.frame[column], self.spelling, *options)
        except CellError as error:
            value = quoted(str(self.frame[column].iloc[error.position]))
            raise self.fault(error.position, f"{column} {value} {error}") from None


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def read_table(
    source: Source,
    columns: Collection[str],
    spelling: Spelling | None = None,
    most_rows: RowLimit = lambda names: MOST_ROWS,
) -> Table:
    """Read whichever of `columns` there are. The header is the row that names the most of them."""
    spelling = spelling or Spelling()
    if isinstance(source, pd.DataFrame):
        name, cells = "the data frame", _with_index_as_columns(source)
    elif isinstance(source, str | PathLike):
        name, (cells, spelling) = (
            str(source),
            read_cells(Path(source), columns, spelling, most_rows),
        )
    else:
        raise InputError(f"a table is a file or a pandas data frame, not {type(source).__name__}")
    header = [str(label).strip() for label in cells.columns]
    cells = cells.set_axis(known_names(header, columns), axis=1)
    frame = cells.loc[:, cells.columns.isin(list(columns))]
    if frame.columns.has_duplicates:
        raise InputError(f"{name} has two columns {frame.columns[frame.columns.duplicated()][0]!r}")
    return Table(name, frame, header, spelling)
