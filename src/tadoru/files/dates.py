"""Read a column of dates with times, and refuse what could be read two ways."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from tadoru.errors import InputError, quoted
from tadoru.files.cells import CellError, Spelling, as_text, is_blank

_SHORT_DATE = r"^([0-9]{1,2})([./-])([0-9]{1,2})[./-]([0-9]{4}|[0-9]{2})\b,?"
_AS_ISO = {"dmy": r"\4-\3-\1", "mdy": r"\4-\1-\3", "ymd": r"\1-\3-\4"}
_OFFSET = r"(:[0-9]{2}(?:\.[0-9]+)?) ?(Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?)$"
_UNIX_SECONDS = r"1[0-9]{9}(?:\.[0-9]+)?"
_YEARS = (1900, 2200)


def parse_times(cells: pd.Series, spelling: Spelling) -> tuple[pd.Series, str | None]:
    """Local clock times, and their zone: the one asked for, or the one that they all share."""
    zone = spelling.timezone
    if zone is not None:  # check the name, though no row may need it
        _local(pd.Series([], dtype="datetime64[us, UTC]"), zone)
    if is_datetime64_any_dtype(cells):
        if cells.dt.tz is None:
            return _checked(cells, cells.notna()), zone
        zone = zone or str(cells.dt.tz)
        return _checked(_local(cells, zone), cells.notna()), zone
    text = as_text(cells)
    given = ~is_blank(text)
    text = text.where(given, "").str.replace("[\r\n]", " ", regex=True)
    text = text.str.replace("(:[0-9]{2}:[0-9]{2}),([0-9])", r"\1.\2", regex=True)
    if given.any() and text[given].str.fullmatch(_UNIX_SECONDS).all():
        moments = pd.to_datetime(text.where(given).astype(np.float64), unit="s", utc=True)
        return _local(moments, zone or "UTC"), zone or "UTC"

    text = _year_first(text, spelling.date_order)
    if (partial := given & ~(text.str.contains("[0-9]{4}") & text.str.contains(":"))).any():
        raise CellError(partial, "is not a date with a time, such as 2024-01-31 08:30")
    zoned = text.str.contains(_OFFSET.replace("(:", "(?::").replace("(Z", "(?:Z"))
    times = _checked(_parsed(text.str.replace(_OFFSET, r"\1", regex=True)), given)
    if not zoned.any():
        return times, zone
    offsets = text[zoned].str.replace("^.*" + _OFFSET, r"\2", regex=True)
    minutes = offsets.map({offset: _minutes(offset) for offset in offsets.unique()})
    if zone is None:
        odd = given & (minutes.reindex(text.index) != minutes.iloc[0])
        if odd.any():
            message = "is not in the same time zone as other rows; name the local one"
            raise CellError(odd, f"{message} with --timezone, such as Europe/Lisbon")
        hours, rest = divmod(abs(int(minutes.iloc[0])), 60)
        zone = f"UTC{'-' if minutes.iloc[0] < 0 else '+'}{hours:02}:{rest:02}".removesuffix(
            "+00:00"
        )
    moments = (times[zoned] - pd.to_timedelta(minutes, unit="min")).dt.tz_localize("UTC")
    return times.mask(zoned, _local(moments, zone)), zone


def _minutes(offset: str) -> int:
    digits = "".join(filter(str.isdigit, offset)).ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if "-" in offset else 1)


def _local(moments: pd.Series, zone: str) -> pd.Series:
    try:
        local: pd.Series = moments.dt.tz_convert(zone).dt.tz_localize(None).dt.as_unit("us")
        return local
    except (LookupError, ValueError, OSError):
        raise InputError(f"{quoted(zone)} is not a time zone, as Europe/Lisbon is") from None


def _year_first(text: pd.Series, order: str | None) -> pd.Series:
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("[年月]", "-", regex=True)
        text = text.str.replace("日 ?", " ", regex=True).str.replace("[時分]", ":", regex=True)
        text = text.str.rstrip(":秒")
    short = text.str.match(_SHORT_DATE)
    if not short.any():
        return text
    text = text.str.replace(_SHORT_DATE, _AS_ISO[order or _date_order(text, short)], regex=True)
    return text.mask(short, text.str.replace("^([0-9]{2})-", r"20\1-", regex=True))


def _date_order(text: pd.Series, short: pd.Series) -> str:
    fields = text.str.extract(_SHORT_DATE)
    first, second = fields[0].astype(np.float64), fields[2].astype(np.float64)
    if (vague := fields[3].str.len() == 2).any():
        raise CellError(vague, "has a two-digit year; give --date-order dmy, mdy or ymd")
    if (first > 12).any() and (second > 12).any():
        raise CellError(second > 12, "has the month first, where other rows have the day first")
    if (second > 12).any():
        return "mdy"
    if (first > 12).any() or (fields[1][short] == ".").all() or (first == second)[short].all():
        return "dmy"
    either = short & (first != second)
    raise CellError(either, "could have the day or the month first; give --date-order dmy or mdy")


def _parsed(text: pd.Series) -> pd.Series:
    def parse(cells: pd.Series, form: str) -> Any:
        # Any zone still in the text is one that _OFFSET does not know, and is refused below.
        found = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        return found.dt.tz_localize(None).dt.as_unit("us")

    if (zoned := text.str.contains(r":[0-9.]+ ?(?:[AaPp][Mm] ?)?(?:[+-]|[B-OQ-Zb-oq-z])")).any():
        raise CellError(zoned, "has a time zone that is not an offset, such as +01:00")
    times: pd.Series = parse(text, "ISO8601")
    others = times.isna() & text.str.contains("[A-Za-z]{2}|^[0-9]{4}[./-]")
    with warnings.catch_warnings(action="ignore"):
        return times.mask(others, parse(text[others], "mixed")) if others.any() else times


def _checked(times: pd.Series, given: pd.Series) -> pd.Series:
    if (odd := given & ~times.dt.year.between(*_YEARS)).any():
        raise CellError(odd, f"is not a date and time from {_YEARS[0]} to {_YEARS[1]}")
    return times
