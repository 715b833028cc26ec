"""Read a column's cells as text, numbers or durations, and refuse what could be read two ways.

Only text is parsed. A cell that has a type, in a spreadsheet, Parquet or a frame, keeps it.
"""

import datetime
import uuid
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_float_dtype, is_numeric_dtype, is_timedelta64_dtype

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.files.names import Chosen

NO_VALUE = ["", "nan", "na", "n/a", "null", "none", "-", "nat", "<na>", "\\n"]
_CLOCK = r"^(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$"
_WITH_UNITS = r"(?:\d+(?:\.\d+)? ?[dhms][a-z]* ?)+"
_UNIT_RESPELLINGS = (
    (r"^p(\d+d)?t", r"\1"),  # ISO 8601
    (r"([a-z])\.", r"\1"),
    ("(min|sec|hr)s", r"\1"),
    (r"(\d ?)d(\d|$)", r"\1days\2"),
    *(("時間", "h"), ("分", "m"), ("秒", "s")),
)
_LARGEST_EXACT_WHOLE = 2**53
_UUID_BYTES = 16
_TRIAL_ROWS = 100


class Spelling(NamedTuple):
    """How a table is written, for when the table itself does not show it."""

    encoding: str = "utf-8"
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    timezone: str | None = None  # such as "Europe/Lisbon"; times with an offset are moved to it
    columns: Chosen = MappingProxyType({})  # such as {"total_s": "secs"}
    repeats: str | None = None  # "merge" or "keep" a link that a path has twice running
    trust_units: bool = False  # however odd the speeds and lengths that they give
    crs: str | None = None  # of the trips' x and y, such as "EPSG:32616"
    stop_s: float | None = None  # of standing still, which ends a trip in a GPS log
    comma_separated: bool = True  # set by the reader
    fractions_likely: bool = False  # set for a column in which 1.234 cannot be thousands


class CellError(ValueError):
    """The message goes on from the column's name and the cell's value."""

    def __init__(
        self, where: "pd.Series[bool]", message: str, kind: type[InputError] = InputError
    ) -> None:
        super().__init__(message)
        self.label, self.kind = where.idxmax(), kind


def as_text(cells: pd.Series) -> pd.Series:
    """Trimmed, with the empty string for a gap. A whole number has no decimal point."""
    if is_float_dtype(cells):  # as pandas makes of whole numbers with a gap among them
        cells = cells.astype(np.float64) if isinstance(cells.dtype, pd.ArrowDtype) else cells
        present = cells.dropna()
        if ((present % 1 == 0) & (present.abs() <= _LARGEST_EXACT_WHOLE)).all():
            cells = cells.astype("Int64")
    elif is_timedelta64_dtype(cells) or _has_types(cells):
        cells = cells.astype(object).map(_spelt, na_action="ignore")
    return cells.astype("str").fillna("").str.strip()


def _has_types(cells: pd.Series) -> bool:
    return cells.dtype == object and infer_dtype(cells) != "string"


def _spelt(cell: object) -> str:
    if isinstance(cell, Decimal) and cell.is_finite():
        return f"{cell:f}" if cell != int(cell) else str(int(cell))
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= _LARGEST_EXACT_WHOLE:
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return "{:02.0f}:{:02.0f}:{:09.6f}".format(*divmod(minutes, 60), seconds)
    if isinstance(cell, bytes):
        if (text := cell.decode(errors="surrogateescape")).isprintable():
            return text
        return str(uuid.UUID(bytes=cell)) if len(cell) == _UUID_BYTES else cell.hex()
    return str(cell)


def is_blank(text: pd.Series) -> "pd.Series[bool]":
    return text.str.lower().isin(NO_VALUE)


def _by_type(cells: pd.Series, unit: float, parse: Callable[[pd.Series], Floats]) -> Floats:
    """Typed numbers times `unit`, and what `parse` makes of the other cells' text."""
    if is_numeric_dtype(cells):
        numbers: Floats = cells.to_numpy(np.float64, na_value=np.nan) * unit
        return numbers
    if not _has_types(cells):
        return parse(as_text(cells))
    typed = np.array([_is_number(cell) for cell in cells], bool)
    numbers = np.empty(len(cells))
    numbers[typed] = cells[typed].to_numpy(np.float64) * unit
    numbers[~typed] = parse(as_text(cells[~typed]))
    return numbers


def _is_number(cell: object) -> bool:
    return isinstance(cell, float | Decimal | Real) and not isinstance(cell, bool)


def parse_numbers(cells: pd.Series, spelling: Spelling, strict: bool) -> Floats:
    return _by_type(cells, 1.0, lambda text: _numbers(text, spelling, strict))


def _numbers(text: pd.Series, spelling: Spelling, strict: bool) -> Floats:
    if (plain := _plain_numbers(text, spelling)) is not None:
        return plain
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        text = text.str.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    fits = {mark: text.str.fullmatch(_number_pattern(mark)) for mark in ".,"}
    mark = spelling.decimal or _decimal_mark(text, fits["."], fits[","], spelling)
    if strict and (odd := ~fits[mark] & ~is_blank(text)).any():
        raise CellError(odd, "is not a number")
    digits = text.where(fits[mark]).str.replace(f"[ '{_other(mark)}]", "", regex=True)
    return digits.str.replace(",", ".").astype(np.float64).to_numpy(copy=True)


def _plain_numbers(text: pd.Series, spelling: Spelling) -> Floats | None:
    """If all are as programs write them, which Arrow reads ten times as fast."""
    is_point = spelling.comma_separated or spelling.fractions_likely
    if spelling.decimal == "," or not (is_point or spelling.decimal):
        return None
    if (found := cast_text(text, pa.float64())) is None:
        return None
    numbers: Floats = found.to_numpy(np.float64, copy=True)
    return numbers if np.isfinite(numbers).sum() == (text != "").sum() else None


def cast_text(text: pd.Series, kind: pa.DataType) -> pd.Series | None:
    """None, unless each cell is empty or is one of Arrow's spellings of this type."""
    cells = pa.array(text.mask(text == ""), pa.large_string())
    try:
        cells[:_TRIAL_ROWS].cast(kind)  # as it is slow to fail on many
        found: pd.Series = cells.cast(kind).to_pandas().set_axis(text.index)
    except pa.ArrowInvalid:
        return None
    return found


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _number_pattern(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[ '{_other(mark)}][0-9]{{3}})+"
    digits = rf"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"[+-]?(?:{digits}|[Ii]nf(?:inity)?)"


def _decimal_mark(text: pd.Series, point: pd.Series, comma: pd.Series, spelling: Spelling) -> str:
    only_point, only_comma = point & ~comma, comma & ~point
    if only_point.any() and only_comma.any():
        raise CellError(only_comma, "has a decimal comma, where other rows have a decimal point")
    if only_point.any() or only_comma.any():
        return "." if only_point.any() else ","
    if spelling.fractions_likely:
        return "," if (point & text.str.contains(",")).any() else "."
    if (either := point & text.str.contains("," if spelling.comma_separated else "[.,]")).any():
        raise CellError(either, "could be thousands or a fraction; give --decimal . or --decimal ,")
    return "."


def parse_whole_numbers(cells: pd.Series, _: Spelling, most: int) -> list[int]:
    """Exactly, however large. One that a spreadsheet has rounded to 9.8E+08 is refused."""
    text = as_text(cells).str.normalize("NFKC")
    whole = text.str.fullmatch(r"([0-9]{1,30}|[0-9]{1,3}(?:[ ',.][0-9]{3}){2,9})([.,]00?)?")
    digits = text.where(whole, "0").str.replace(r"[.,]00?$|[ ',.]", "", regex=True)
    numbers = list(map(int, digits.tolist()))
    if (odd := ~whole | np.array([n > most for n in numbers], bool)).any():
        raise CellError(odd, f"is not a whole number from 0 to {most:,}, with all its digits")
    return numbers


def parse_seconds(cells: pd.Series, spelling: Spelling, strict: bool, unit: float) -> Floats:
    """A bare number is so many `unit`s. Others have their own: 00:12:30, PT12M30S or 12 min."""
    if is_timedelta64_dtype(cells):
        given: Floats = cells.dt.total_seconds().to_numpy(np.float64, na_value=np.nan, copy=True)
        return given
    return _by_type(cells, unit, lambda text: _seconds(text, spelling, strict, unit))


def _seconds(text: pd.Series, spelling: Spelling, strict: bool, unit: float) -> Floats:
    if not text.str.contains("[:HMShms時分秒]").any():
        return _numbers(text, spelling, strict) * unit
    if (short := text.str.fullmatch(r"\d+:\d\d")).any():
        raise CellError(short, "could be hours or minutes; write it as hh:mm:ss")
    on_clock = text.str.match(_CLOCK).to_numpy(bool)
    spans: Any = text.mask(on_clock, "").str.lower()
    for pattern, instead in _UNIT_RESPELLINGS:
        spans = spans.str.replace(pattern, instead, regex=True)
    with_units = spans.str.fullmatch(_WITH_UNITS).to_numpy(bool)
    seconds = _numbers(text.mask(on_clock | with_units, ""), spelling, strict) * unit
    fields = text[on_clock].str.replace(r",(\d+)$", r".\1", regex=True).str.extract(_CLOCK)
    seconds[on_clock] = fields.astype(np.float64).fillna(0).to_numpy() @ [86400, 3600, 60, 1]
    seconds[with_units] = pd.to_timedelta(spans[with_units], errors="coerce").dt.total_seconds()
    return seconds
