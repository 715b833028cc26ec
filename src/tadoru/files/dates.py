"""Read a column of dates with times, and refuse what could be read two ways."""

import datetime
import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype

from tadoru.arrays import Flags, Floats
from tadoru.errors import InputError, quoted
from tadoru.files.cells import CellError, Spelling, as_text, cast_text, is_blank

UTC = "UTC"
YEARS = (1900, 2200)

_SHORT_DATE = r"^([0-9]{1,2})([./-])([0-9]{1,2})[./-]([0-9]{4}|[0-9]{2})\b,?"
_AS_ISO = {"dmy": r"\4-\3-\1", "mdy": r"\4-\1-\3", "ymd": r"\1-\3-\4"}
_CLOCK_END = r":[0-9]{2}(?:\.[0-9]+)?(?: ?[AP]M)?"
# Go writes the zone's name after its offset.
_ZONE = r"Z|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?(?: [A-Z]{3,5})?|(?:UTC|GMT)[+-][0-9]"
_OFFSET = f"({_CLOCK_END}) ?({_ZONE})$"
_UNIX = r"1[0-9]{9}(?:[0-9]{3}){0,3}(?:[.,][0-9]+)?"  # in s, ms, µs or ns, from 2001 to 2033
_PLAIN = r"[0-9-]{10}[T ][0-9]{2}:[0-9:.]+(Z|[+-][01][0-9]:[0-5][0-9])?"
_PAST_MIDNIGHT = r"[T ](2[4-9]|[3-9][0-9]):"  # as a timetable has 25:10:00
_TIME_OF_DAY = r"[0-9]{1,2}[:時]"
_RESPELLINGS = (
    ("[\r\n]", " "),
    (r"([0-9Z]) ?(\[[A-Za-z_/]+\]|\([A-Za-z ]+ Time\))$", r"\1"),  # the zone, after its offset
    ("(:[0-9]{2}:[0-9]{2}),([0-9])", r"\1.\2"),
    ("^((?:19|20)[0-9]{6})T?([0-9]{2})([0-9]{2})([0-9]{2})(Z?)$", r"\1 \2:\3:\4\5"),
    ("^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2}) ", r"\1-\2-\3 "),
)


class MixedZonesError(InputError):
    """A column's times are in several zones, and none was named as the local one."""


class Times(NamedTuple):
    local: pd.Series  # on the clock; NaT where blank or unreadable
    zone: str | None  # the one asked for, or the one that they all share
    unreadable: "pd.Series[bool]"
    moments: pd.Series | None = None  # in UTC, where the cells themselves say

    def seconds_since(self, earlier: "Times") -> Floats:
        """Allowing for a change of the clocks between the two, if the zone is known."""
        spans = self.local - earlier.local
        if self.zone and earlier.zone:
            spans = (self.in_utc() - earlier.in_utc()).fillna(spans)
        seconds: Floats = spans.dt.total_seconds().to_numpy(np.float64, na_value=np.nan, copy=True)
        return seconds

    def in_utc(self) -> pd.Series:
        """NaT for a local time that a change of the clocks repeats or skips."""
        placed = self.local.dt.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT")
        moments: pd.Series = placed.dt.tz_convert(UTC)
        return moments if self.moments is None else self.moments.fillna(moments)


def is_time_of_day(text: pd.Series) -> "pd.Series[bool]":
    return text.str.match(_TIME_OF_DAY)


def on_dates(dates: pd.Series, cells: pd.Series) -> pd.Series:
    """The cells, with its row's date before each that is only a time of day."""
    text = as_text(cells)
    if not (bare := is_time_of_day(text)).any():
        return cells
    days = as_text(dates).str.replace(r"[T ]0?0:00(:00(\.0+)?)?(Z|[+-][0-9:]+)?$", "", regex=True)
    return text.mask(bare, days + " " + text)


def parse_times(
    cells: pd.Series, spelling: Spelling, in_utc: Flags | bool = False, is_local: bool = False
) -> Times:
    """Times with no offset are local, but in rows that are `in_utc`.

    Some tools write a time that `is_local` as if it were in UTC.
    """
    zone = spelling.timezone
    if zone is not None:  # check the name, though no row may need it
        _local(pd.Series([], dtype="datetime64[us, UTC]"), zone)
    if is_local:
        with suppress(CellError):  # of several offsets, which are then real ones
            if (found := parse_times(cells, spelling._replace(timezone=None))).zone == UTC:
                return Times(found.local, zone, found.unreadable)
    if (
        is_datetime64_any_dtype(cells)
        and not is_date_column(cells)
        and np.all(in_utc) == np.any(in_utc)
    ):
        given = cells.notna()
        if cells.dt.tz is None and not np.any(in_utc):
            return _checked(cells.astype("datetime64[us]"), zone, given)
        zone = zone or _zone_name(cells.dt.tz or datetime.UTC)
        moments = pd.to_datetime(cells, utc=True)
        return _checked(_local(moments, zone), zone, given, moments)
    text = _as_text(cells)
    if np.all(in_utc) == np.any(in_utc) and (typed := _plain_times(text, zone)) is not None:
        return parse_times(typed, spelling, in_utc)
    given = ~is_blank(text)
    if (unix := text.str.fullmatch(_UNIX)).any():
        counts = text.where(unix).str.replace(",", ".").astype(np.float64)
        per_second = 1000.0 ** ((np.log10(counts) - 9) // 3)
        moments = pd.to_datetime((counts * (1e6 / per_second)).round(), unit="us", utc=True)
        if not (given & ~unix).any():
            return _checked(_local(moments, zone or UTC), zone or UTC, given, moments)
        text = text.mask(unix, moments.dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ"))

    for pattern, instead in _RESPELLINGS:
        text = text.str.replace(pattern, instead, regex=True)
    text = _year_first(text, spelling.date_order)
    text = text.where(text.str.contains("[0-9]{4}") & text.str.contains(":"), "")
    times = _parsed(text.str.replace(_OFFSET, r"\1", regex=True))
    times = times.where(times.dt.year.between(*YEARS))
    zoned = times.notna() & text.str.contains(f"{_CLOCK_END} ?(?:{_ZONE})$")
    offsets = text[zoned].str.replace("^.*" + _OFFSET, r"\2", regex=True)
    minutes = offsets.map({offset: _minutes(offset) for offset in offsets.unique()})
    minutes = minutes.astype(np.float64).reindex(text.index)
    minutes = minutes.mask(times.notna() & ~zoned & in_utc, 0)
    if minutes.isna().all():
        return _checked(times, zone, given)
    if zone is None:
        first = minutes.dropna().iloc[0]
        if (odd := times.notna() & (minutes != first)).any():
            message = "is not in the same time zone as other rows; name the local one"
            advice = "with --timezone, such as Europe/Lisbon"
            raise CellError(odd, f"{message} {advice}", MixedZonesError)
        zone = UTC + offset_text(int(first))
    moments = (times - pd.to_timedelta(minutes, unit="min")).dt.tz_localize(UTC)
    return _checked(times.mask(moments.notna(), _local(moments, zone)), zone, given, moments)


def _plain_times(text: pd.Series, zone: str | None) -> pd.Series | None:
    """If all are in ISO 8601's usual form, which Arrow reads ten times as fast."""
    filled = text[text != ""]
    if not len(filled) or not (first := re.fullmatch(_PLAIN, filled.iloc[0])):
        return None
    if filled.str.len().min() < len("2024-01-31T08:30") + len(offset := first[1] or ""):
        return None
    if offset and not (zone or filled.str.endswith(offset).all()):
        return None
    own = datetime.timezone(datetime.timedelta(minutes=_minutes(offset)))
    found = cast_text(text, pa.timestamp("us", UTC if offset else None))
    return found.dt.tz_convert(own) if offset and found is not None else found


def is_date_column(cells: pd.Series) -> bool:
    """Whether its type is a date's, as in Parquet, so that no time of day was ever lost from it."""
    return isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.type is datetime.date


def _as_text(cells: pd.Series) -> pd.Series:
    if is_float_dtype(cells):  # whose text would have an exponent
        return as_text(cells.map("{:.6f}".format, na_action="ignore"))
    if cells.dtype == object and any(isinstance(cell, datetime.datetime) for cell in cells):
        # A spreadsheet does not tell midnight from a date.
        cells = cells.map(lambda cell: f"{cell} 00:00" if type(cell) is datetime.date else cell)
    return as_text(cells)


def _minutes(offset: str) -> int:
    digits = "".join(filter(str.isdigit, offset)).rjust(2, "0").ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if "-" in offset else 1)


def offset_text(minutes: int) -> str:
    """As +01:00, and nothing for UTC itself."""
    hours, rest = divmod(abs(minutes), 60)
    return f"{'-' if minutes < 0 else '+'}{hours:02}:{rest:02}" if minutes else ""


def _zone_name(zone: datetime.tzinfo) -> str:
    fixed = zone.utcoffset(None)
    return str(zone) if fixed is None else UTC + offset_text(round(fixed.total_seconds() / 60))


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
    short = text.str.match(_SHORT_DATE) & text.str.contains(":")
    if not short.any():
        return text
    order = order or _date_order(text.where(short, ""))
    iso = text.str.replace(_SHORT_DATE, _AS_ISO[order], regex=True)
    return text.mask(short, iso.str.replace("^([0-9]{2})-", r"20\1-", regex=True))


def _date_order(text: pd.Series) -> str:
    fields = text.str.extract(_SHORT_DATE)
    first, second = fields[0].astype(np.float64), fields[2].astype(np.float64)
    if (vague := fields[3].str.len() == 2).any():
        raise CellError(vague, "has a two-digit year; give --date-order dmy, mdy or ymd")
    day_first = first.between(13, 31) & (second <= 12)
    month_first = second.between(13, 31) & (first <= 12)
    if day_first.any() and month_first.any():
        message = "has the month first, where other rows have the day first; give --date-order"
        raise CellError(month_first, message)
    if month_first.any():
        return "mdy"
    either = (first <= 12) & (second <= 12) & (first != second) & (fields[1] != ".")
    if day_first.any() or not either.any():
        return "dmy"
    raise CellError(either, "could have the day or the month first; give --date-order dmy or mdy")


def _parsed(text: pd.Series) -> pd.Series:
    def parse(cells: pd.Series, form: str) -> Any:
        # Any zone still in the text is one that _OFFSET does not know, and is refused below.
        found = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        return found.dt.tz_localize(None).dt.as_unit("us")

    zoned = text.str.contains(r":[0-9.]+ ?(?:[AaPp][Mm] ?)?(?:[+-]|[A-Za-z]{3}|[B-OQ-Zb-oq-z])")
    if 2 * zoned.sum() > (text != "").sum():
        raise CellError(zoned, "has a time zone that is not an offset, such as +01:00")
    text = text.mask(zoned, "")
    times: pd.Series = parse(text, "ISO8601")
    if (unread := times.isna() & (text != "")).any():
        rest = text[unread]
        hours = rest.str.extract(_PAST_MIDNIGHT)[0].astype(np.float64).fillna(0)
        rest = rest.str.replace(_PAST_MIDNIGHT, " 00:", n=1, regex=True)
        # The general parser would swap a month of 13 with the day, rather than refuse it.
        wrong = rest.str.match(r"[0-9]{4}[./-](?:1[3-9]|[2-9][0-9])[./-]")
        rest = rest[rest.str.contains("[A-Za-z]{2}|^[0-9]{4}[./-]") & ~wrong]
        with warnings.catch_warnings(action="ignore"):
            times = times.fillna(parse(rest, "mixed") + pd.to_timedelta(hours, unit="h"))
    return times


def _checked(
    times: pd.Series, zone: str | None, given: pd.Series, moments: pd.Series | None = None
) -> Times:
    usable = times.dt.year.between(*YEARS)
    return Times(times.where(usable), zone, given & ~usable, moments)
