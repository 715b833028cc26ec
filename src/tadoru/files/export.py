"""Write tables, so that a spreadsheet takes none of their text for a formula."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from pandas.api.types import is_string_dtype

from tadoru.errors import InputError
from tadoru.files.atomic import replacing
from tadoru.files.formulas import FORMULA, guarded_cell
from tadoru.files.text import PARQUET, is_packed
from tadoru.progress import announcing

_MOST_SHEET_ROWS = 2**20 - 1
_NUMBER = "%.9g"
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
_WRITTEN = (*_COMPRESSORS, *PARQUET, ".xlsx")


def guarded(text: pd.Series) -> pd.Series:
    suspect = text.str.match(FORMULA)
    return text.mask(suspect, text[suspect].map(guarded_cell)) if suspect.any() else text


def unguarded(text: pd.Series) -> pd.Series:
    marked = text.str.match("'" + FORMULA)
    return text.mask(marked, text.str.slice(1)) if marked.any() else text


@announcing("Writing the table")
def write_table(path: Path, frame: pd.DataFrame) -> None:
    """As Parquet, xlsx, compressed CSV or else CSV, by the name's ending; atomically."""
    suffix, separator = path.suffix.lower(), "\t" if ".tsv" in path.suffixes else ","
    if suffix in (".json", ".geojson") or (is_packed(path) and suffix not in _WRITTEN):
        raise InputError(f"cannot write {path}: a table is CSV (.gz, .bz2, .xz), Parquet or xlsx")
    with replacing(path) as stream:
        if suffix in PARQUET:
            frame.to_parquet(stream, index=False)
        elif suffix == ".xlsx":
            stream.write(_as_sheet(frame))
        else:
            safe = {name: guarded(frame[name]) for name in frame if is_string_dtype(frame[name])}
            # The writer quotes a carriage return only if its own line ends have one.
            returns = any(cells.str.contains("\r", regex=False).any() for cells in safe.values())
            safe |= {name: _written(frame[name]) for name in frame if frame[name].dtype == float}
            text = frame.assign(**safe).to_csv(  # type: ignore[arg-type]
                sep=separator,
                index=False,
                lineterminator="\r" * returns + "\n",
                float_format=_NUMBER,
            )
            data = text.encode("utf-8" if text.isascii() else "utf-8-sig")  # as Excel needs
            stream.write(_COMPRESSORS.get(suffix, bytes)(data))


def _written(numbers: pd.Series) -> pd.Series:
    """All at once, where pandas would make several calls for each."""
    text = (f"{_NUMBER}," * len(numbers) % tuple(numbers.tolist())).replace("nan", "")
    return pd.Series(text.split(",")[:-1], numbers.index, object)


def _as_sheet(frame: pd.DataFrame) -> bytes:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(frame) > _MOST_SHEET_ROWS:
        raise InputError(f"a sheet holds {_MOST_SHEET_ROWS:,} rows; write CSV or Parquet instead")
    with pd.ExcelWriter(stream := io.BytesIO(), engine="openpyxl") as book:
        try:
            frame.to_excel(book, index=False, sheet_name="Tadoru")
        except IllegalCharacterError:
            raise InputError("a sheet cannot hold control characters; write CSV instead") from None
        for row in book.sheets["Tadoru"].iter_rows():
            for cell in row:
                if cell.data_type in "fe":  # taken for a formula or an error
                    cell.data_type = "s"
    return stream.getvalue()
