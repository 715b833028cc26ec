"""Read a column's cells as text, numbers or durations, and refuse what could be read two ways."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype, is_timedelta64_dtype

from tadoru.arrays import Floats

_NO_VALUE = ["", "nan", "na", "n/a", "null", "none", "-"]
_CLOCK = r"^(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$"
_LARGEST_EXACT_WHOLE = 2**53


class Spelling(NamedTuple):
    """How a table is written, for when the table itself does not show it."""

    encoding: str = "utf-8"
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    timezone: str | None = None  # such as "Europe/Lisbon"; times with an offset are moved to it
    comma_separated: bool = True  # set by the reader
    fractions_likely: bool = False  # set for a column in which 1.234 cannot be thousands


class CellError(ValueError):
    """The message goes on from the column's name and the cell's value."""

    def __init__(self, where: "pd.Series[bool] | np.ndarray", message: str) -> None:
        super().__init__(message)
        self.position = int(np.argmax(where))


def as_text(cells: pd.Series) -> pd.Series:
    if is_float_dtype(cells):  # as pandas makes of whole numbers with a gap among them
        present = cells.dropna()
        if ((present % 1 == 0) & (present.abs() <= _LARGEST_EXACT_WHOLE)).all():
            cells = cells.astype("Int64")
    return cells.astype("str").fillna("").str.strip()


def is_blank(text: pd.Series) -> "pd.Series[bool]":
    return text.str.lower().isin(_NO_VALUE)


def parse_numbers(cells: pd.Series, spelling: Spelling, strict: bool) -> Floats:
    if is_numeric_dtype(cells):
        return cells.to_numpy(np.float64, na_value=np.nan, copy=True)
    text = as_text(cells)
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    fits = {mark: text.str.fullmatch(_number_pattern(mark)) for mark in ".,"}
    mark = spelling.decimal or _decimal_mark(text, fits["."], fits[","], spelling)
    if strict and (odd := ~fits[mark] & ~is_blank(text)).any():
        raise CellError(odd, "is not a number")
    digits = text.where(fits[mark]).str.replace(f"[ '{_other(mark)}]", "", regex=True)
    return digits.str.replace(",", ".").astype(np.float64).to_numpy(copy=True)


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _number_pattern(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[ '{_other(mark)}][0-9]{{3}})+"
    return rf"[+-]?(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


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
    if (odd := ~whole.to_numpy(bool) | np.array([n > most for n in numbers], bool)).any():
        raise CellError(odd, f"is not a whole number from 0 to {most:,}, with all its digits")
    return numbers


def parse_seconds(cells: pd.Series, spelling: Spelling, strict: bool, unit: float) -> Floats:
    if is_timedelta64_dtype(cells):
        given: Floats = cells.dt.total_seconds().to_numpy(np.float64, na_value=np.nan, copy=True)
        return given
    if is_numeric_dtype(cells):
        return parse_numbers(cells, spelling, strict) * unit
    text = as_text(cells)
    if (short := text.str.fullmatch(r"\d+:\d\d")).any():
        raise CellError(short, "could be hours or minutes; write it as hh:mm:ss")
    on_clock = text.str.match(_CLOCK).to_numpy(bool)
    seconds = parse_numbers(text.mask(on_clock, ""), spelling, strict) * unit
    fields = text[on_clock].str.replace(r",(\d+)$", r".\1", regex=True).str.extract(_CLOCK)
    seconds[on_clock] = fields.astype(np.float64).fillna(0).to_numpy() @ [86400, 3600, 60, 1]
    return seconds
