"""Get the cells out of a CSV, Parquet or xlsx file, under their header and within the limits."""

import csv
import gzip
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import (
    Spelling,
)
from tadoru.files.export import unguarded
from tadoru.files.text import MEBIBYTE

RowLimit = Callable[[set[str]], int]  # given the columns' plain names

LIMIT_MIB = 2048  # unpacked
MOST_ROWS = 5_000_000
MOST_CELLS = 200_000_000
_HEADER_WITHIN_ROWS = 50
_HEADER_WITHIN_BYTES = 2**16
_SEPARATORS = ",;\t|"


def plain_name(name: object) -> str:
    """A column's name in the form that the code uses: `Total (s)` is `total_s`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", str(name)).lower()).strip("_")


def known_names(names: Iterable[object], columns: Collection[str]) -> list[str]:
    """Plain names, spelt as in `columns` where they differ only by underscores: `TripID`."""
    spellings = {column.replace("_", ""): column for column in columns}
    return [spellings.get(name.replace("_", ""), name) for name in map(plain_name, names)]


def read_cells(
    path: Path, columns: Collection[str], spelling: Spelling, most_rows: RowLimit
) -> tuple[pd.DataFrame, Spelling]:
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, most_rows), spelling
        if suffix in (".xlsx", ".xlsm"):
            return _read_sheet(path, columns), spelling
        if suffix in (".xls", ".ods", ".zip", ".json", ".geojson"):
            raise InputError(f"{path}: a table must be CSV, gzipped CSV, Parquet or xlsx")
        cells, separator = _read_csv(path, columns, spelling.encoding, most_rows)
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


def _check_counts(path: Path, rows: int, most_rows: int, cells: int) -> None:
    if rows > most_rows:
        raise InputError(f"{path} is over the limit of {most_rows:,} rows")
    if cells > MOST_CELLS:
        raise InputError(f"{path} is over the limit of {MOST_CELLS:,} values")


def _read_parquet(path: Path, most_rows: RowLimit) -> pd.DataFrame:
    from pyarrow import parquet

    with path.open("rb") as stream:
        stored = parquet.ParquetFile(stream)
        groups = [stored.metadata.row_group(k) for k in range(stored.metadata.num_row_groups)]
        chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
        most = most_rows(set(map(plain_name, stored.schema_arrow.names)))
        _check_counts(path, stored.metadata.num_rows, most, sum(c.num_values for c in chunks))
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


def _read_csv(
    path: Path, columns: Collection[str], encoding: str, most_rows: RowLimit
) -> tuple[pd.DataFrame, str]:
    opened: Any = gzip.open if path.suffix.lower() == ".gz" else open
    check_size(path, path.stat().st_size, LIMIT_MIB)
    with opened(path, "rt", encoding=encoding) as stream:
        start = stream.read(_HEADER_WITHIN_BYTES).removeprefix("\ufeff")
        separator, row, names = _find_header(start, columns)
        # A file is measured before it is held. A pipe can be read only once.
        if path.is_file():
            with opened(path, "rb") as raw:
                _measure(path, raw, most_rows(set(map(plain_name, names))), len(names))
        # Blank lines stand in for any title, so that the library's line numbers are the file's.
        text = "\n" * row + start.split("\n", row)[-1] + stream.read(LIMIT_MIB * MEBIBYTE)
    check_size(path, len(text), LIMIT_MIB)
    if "\0" in text:
        raise UnicodeError
    if not text.strip():
        raise InputError(f"{path} is empty")
    data = text.encode()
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


def _find_header(start: str, columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's row, and its cells."""
    lines, found = start.split("\n")[:_HEADER_WITHIN_ROWS], []
    for separator in _SEPARATORS:
        rows = [
            next(csv.reader([one], delimiter=separator, skipinitialspace=True)) for one in lines
        ]
        score, row = _best_row(rows, columns)
        found.append((score, (separator, row, rows[row])))
    return max(found, key=lambda entry: entry[0])[1]


def _measure(path: Path, stream: BinaryIO, most_rows: int, width: int) -> None:
    size, rows = 0, -_HEADER_WITHIN_ROWS
    while chunk := stream.read(MEBIBYTE):
        size, rows = size + len(chunk), rows + chunk.count(b"\n")
        check_size(path, size, LIMIT_MIB)
        _check_counts(path, rows, most_rows, rows * width)


def _best_row(rows: Iterable[Any], columns: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much like a header the likeliest row is, and its place."""
    scores = [
        (len(set(known_names(row, columns)) & set(columns)), sum(map(bool, row)))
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
