"""When each GPS fix in a table was taken."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats
from tadoru.errors import InputError, quoted
from tadoru.files.cells import as_text, is_blank
from tadoru.files.dates import UTC, MixedZonesError, Times, is_time_of_day
from tadoru.files.table import Table
from tadoru.roads.columns import FIX_TIMES, SECONDS
from tadoru.roads.trips.timing import starts_of

_EPOCH = np.datetime64("1970-01-01", "us")
_SECOND = np.timedelta64(1, "s")
_TRIAL_ROWS = 200
_FEWEST_TELLING = 20
_SERIAL_DAYS, _SERIAL_STEP = (36_526, 73_051), 0.005  # from 2000 to 2100; seven minutes
_COUNT = r"[+-]?[0-9]{1,9}(?:[.,][0-9]*)?(?:[eE]-?[0-9]+)?"  # too small for Unix time
_DURATION = r"[0-9]+ days?,? [0-9:.]+|PT.*"


class FixTimes(NamedTuple):
    # Since 1970: in UTC if there is a zone, and else on the local clock. NaN if not known.
    seconds: Floats
    zone: str | None
    is_dated: bool  # or else they count from anywhere
    column: str
    unit: str | None  # of SECONDS, if the cells were bare numbers
    twice: Flags  # local times that came twice, as the clocks went back


def time_column(table: Table) -> str:
    if table.is_chosen("start_time") and not any(map(table.is_chosen, ("time", *FIX_TIMES))):
        return table.require("start_time")
    return table.require(table.find("time", *FIX_TIMES) or table.find("start_date") or "time")


def fix_times(table: Table, *, any_zone: bool) -> FixTimes:
    """Times in several zones are put in UTC, if `any_zone` will do."""
    column = time_column(table)
    dates = table.find("start_date") if column != "start_date" else None
    cells = table.frame[column].iloc[:: len(table) // _TRIAL_ROWS + 1]
    trial = as_text(cells)[lambda text: ~is_blank(text)]
    on_clock = is_time_of_day(trial) & (dates is None)
    if 2 * (on_clock | trial.str.fullmatch(f"{_COUNT}|{_DURATION}")).sum() > len(trial):
        return _elapsed(table, column, are_numbers=not trial.str.contains("[:P]").any())
    try:
        times = table.times(column, dates)
    except MixedZonesError:
        if not any_zone:
            raise
        times = replace(table, spelling=table.spelling._replace(timezone=UTC)).times(column, dates)
    if times.local.isna().all():
        if not times.unreadable.any():
            raise InputError(f"{table.name} has no times, which a route that was planned lacks too")
        text = quoted(table.text(column).iloc[position := int(times.unreadable.argmax())])
        raise table.fault(
            position,
            f"{table.theirs(column)} {text} is not a date with a time, such as 2024-01-31 08:30:15"
            "; name the right column with --column time=NAME",
        )
    seconds = _since_1970(times)
    twice = np.isnan(seconds) & times.local.notna().to_numpy()
    return FixTimes(seconds, times.zone, True, column, None, twice)


def _elapsed(table: Table, column: str, are_numbers: bool) -> FixTimes:
    """Seconds or the like, from a start that another column may give."""
    unit = column.partition("_")[2] if column in FIX_TIMES else "s"
    spelt = replace(table, spelling=table.spelling._replace(fractions_likely=True))
    seconds = spelt.seconds(column, SECONDS[unit], strict=False)
    seconds[~(np.abs(seconds) < 2**32)] = np.nan
    if column not in FIX_TIMES and are_numbers and (disguise := _disguise(seconds)):
        theirs = table.theirs(column)
        raise InputError(
            f"{table.name}: {quoted(theirs)} seems to be {disguise}; write them as 2024-01-31 "
            f"08:30:15, or give --column time_s={theirs} if they are seconds"
        )
    found = FixTimes(
        seconds, None, False, column, unit if are_numbers else None, np.zeros(len(table), bool)
    )
    has_start = "start_time" in table.frame and table.theirs("start_time") != table.theirs(column)
    if has_start and (starts := starts_of(table, to_learn_from=False)):
        seconds = seconds + _since_1970(starts.times)
        return found._replace(seconds=seconds, zone=starts.times.zone, is_dated=True)
    how = f"is read as {unit} since a start, with" if are_numbers else "has"
    table.notes.append(
        f"{table.name}: {quoted(table.theirs(column))} {how} no dates, so the trips have no start "
        "times; --column start_time=NAME or start_date=NAME would give them"
    )
    return found._replace(zone=table.spelling.timezone)


def _disguise(numbers: Floats) -> str | None:
    """What these are, if they only look like seconds."""
    distinct = np.sort(pd.unique(numbers[numbers >= 100]))
    if len(distinct) < _FEWEST_TELLING:
        return None
    are_days = _SERIAL_DAYS[0] < distinct[0] and distinct[-1] < _SERIAL_DAYS[1]
    if are_days and np.median(np.diff(distinct)) < _SERIAL_STEP:
        return "a spreadsheet's dates, shown as numbers"
    # Such as 83015. A count of seconds would also have some that end in 60 to 99.
    on_clock = (distinct % 100 < 60) & (distinct % 10_000 < 6000) & (distinct < 240_000)
    is_varied = distinct[0] // 100 < distinct[-1] // 100 and (distinct % 50).any()
    return "times of day with no colons" if is_varied and on_clock.all() else None


def _since_1970(times: Times) -> Floats:
    moments = times.in_utc().dt.tz_localize(None) if times.zone else times.local
    seconds: Floats = (moments.where(times.local.notna()).to_numpy() - _EPOCH) / _SECOND
    return seconds


def moments_at(seconds: Floats) -> pd.Series:
    """The inverse of that. They have no zone, whichever clock they are on."""
    return pd.Series(_EPOCH + (seconds * 1e6).round().astype("timedelta64[us]"))
