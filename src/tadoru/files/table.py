"""The one reader of tables: CSV, gzipped CSV, Parquet, xlsx or a frame, as people save them."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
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
from tadoru.files.export import unguarded
from tadoru.files.text import MEBIBYTE

Source = str | PathLike[str] | pd.DataFrame

LIMIT_MIB = 2048  # unpacked
MOST_CELLS = 200_000_000
_HEADER_WITHIN_ROWS = 50
_HEADER_WITHIN_BYTES = 2**16
_SEPARATORS = ",;\t|"
_TRUTHS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "f", "0", "0.0"], 0.0
)


def plain_name(name: object) -> str:
    """A column's name in the form that the code uses: `Total (s)` is `total_s`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", str(name)).lower()).strip("_")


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


def read_table(source: Source, columns: Collection[str], spelling: Spelling | None = None) -> Table:
    """Read whichever of `columns` there are. The header is the row that names the most of them."""
    spelling = spelling or Spelling()
    if isinstance(source, pd.DataFrame):
        name, cells = "the data frame", source.reset_index(drop=not any(source.index.names))
    elif isinstance(source, str | PathLike):
        name, (cells, spelling) = str(source), _read_file(Path(source), columns, spelling)
    else:
        raise InputError(f"a table is a file or a pandas data frame, not {type(source).__name__}")
    header = [str(label).strip() for label in cells.columns]
    cells = cells.set_axis([plain_name(label) for label in header], axis=1)
    frame = cells.loc[:, cells.columns.isin(list(columns))]
    if frame.columns.has_duplicates:
        raise InputError(f"{name} has two columns {frame.columns[frame.columns.duplicated()][0]!r}")
    return Table(name, frame, header, spelling)


def _read_file(
    path: Path, columns: Collection[str], spelling: Spelling
) -> tuple[pd.DataFrame, Spelling]:
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path), spelling
        if suffix in (".xlsx", ".xlsm"):
            cells = _read_sheet(path, columns)
            return cells, spelling._replace(decimal=spelling.decimal or ".")
        if suffix in (".xls", ".ods", ".zip", ".json", ".geojson"):
            raise InputError(f"{path}: a table must be CSV, gzipped CSV, Parquet or xlsx")
        cells, separator = _read_csv(path, columns, spelling.encoding)
        return cells, spelling._replace(comma_separated=separator == ",")
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {spelling.encoding} text; save it as UTF-8, or name its encoding "
            "with --encoding, such as cp1252, cp932 or utf-16"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        NotImplementedError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"cannot read {path} as a table: {str(error).strip()}") from None


def check_size(path: Path, unpacked_bytes: int, limit_mib: int) -> None:
    if unpacked_bytes > limit_mib * MEBIBYTE:
        raise InputError(f"{path} is over the limit of {limit_mib} MiB, unpacked")


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    with path.open("rb") as stream:
        stored = parquet.ParquetFile(stream)
        groups = [stored.metadata.row_group(k) for k in range(stored.metadata.num_row_groups)]
        chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
        if sum(chunk.num_values for chunk in chunks) > MOST_CELLS:
            raise InputError(f"{path} is over the limit of {MOST_CELLS:,} values")
        check_size(path, sum(chunk.total_uncompressed_size for chunk in chunks), LIMIT_MIB)
        frame: pd.DataFrame = stored.read().to_pandas(
            ignore_metadata=True, integer_object_nulls=True
        )
    return frame.set_axis(frame.index + 1)


def _read_sheet(path: Path, columns: Collection[str]) -> pd.DataFrame:
    with zipfile.ZipFile(path) as packed:
        check_size(path, sum(member.file_size for member in packed.infolist()), LIMIT_MIB)
    sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    rated = [
        (*_best_row(sheet.head(_HEADER_WITHIN_ROWS).to_numpy(), columns), sheet)
        for sheet in sheets.values()
    ]
    _, row, sheet = max(rated, key=lambda entry: entry[0])
    return _under_header(path, sheet.iloc[row:])


def _read_csv(path: Path, columns: Collection[str], encoding: str) -> tuple[pd.DataFrame, str]:
    opened: Any = gzip.open if path.suffix.lower() == ".gz" else open
    check_size(path, path.stat().st_size, LIMIT_MIB)
    if opened is gzip.open:
        with gzip.open(path) as stream:  # measured without being held
            check_size(path, stream.seek(LIMIT_MIB * MEBIBYTE + 1), LIMIT_MIB)
    with opened(path, "rt", encoding=encoding) as stream:
        text = stream.read(LIMIT_MIB * MEBIBYTE).removeprefix("\ufeff")
    if "\0" in text:
        raise UnicodeError
    lines = text[:_HEADER_WITHIN_BYTES].split("\n")[:_HEADER_WITHIN_ROWS]

    def rated(separator: str) -> tuple[tuple[int, int], int]:
        rows = (
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines
        )
        return _best_row(rows, columns)

    separator = max(_SEPARATORS, key=lambda separator: rated(separator)[0])
    row = rated(separator)[1]
    if not text.strip():
        raise InputError(f"{path} is empty")
    # Blank lines stand in for any title, so that the library's line numbers are the file's.
    data = b"\n" * row + text[sum(len(line) + 1 for line in lines[:row]) :].encode()
    del text
    cells = pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        header=None,
        skiprows=row,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return _under_header(path, cells.set_axis(cells.index + row)).apply(unguarded), separator


def _best_row(rows: Iterable[Any], columns: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much like a header the likeliest row is, and its place."""
    scores = [
        (len({plain_name(cell) for cell in row} & set(columns)), sum(map(bool, row)))
        for row in islice(rows, _HEADER_WITHIN_ROWS)
    ]
    return (max(scores), scores.index(max(scores))) if scores else ((0, 0), 0)


def _under_header(path: Path, cells: pd.DataFrame) -> pd.DataFrame:
    """The first row as the names, and the others that are not blank, numbered from 1."""
    if cells.empty:
        raise InputError(f"{path} is empty")
    body = cells.iloc[1:].fillna("")
    filled = np.any([body[column].str.strip() != "" for column in body], axis=0)
    return body.set_axis(list(cells.iloc[0]), axis=1).set_axis(body.index + 1)[filled]
