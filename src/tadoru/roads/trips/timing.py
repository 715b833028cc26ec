"""When each trip in a table began, and how long it took."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.errors import InputError, quoted
from tadoru.files.dates import Times, is_date_column, is_time_of_day
from tadoru.files.names import plain_name
from tadoru.files.table import Table
from tadoru.roads.columns import ANY_TIME, SECONDS, TOTALS
from tadoru.roads.trips.speeds import Totals

STARTS, ENDS = ("start_time", "start_date"), ("end_time", "end_date")

_DAY = pd.Timedelta(days=1)
_FEWEST_MIDNIGHTS = 10  # that show a column to have lost its times of day
_AGREEING_SHARE, _AGREEING_WITHIN = 0.9, 0.05  # of the trips; of a total


class Moments(NamedTuple):
    times: Times
    column: str


def starts_of(table: Table, *, to_learn_from: bool) -> Moments | None:
    """A column that may be something else, and holds no times, is ignored."""
    for column in (columns := _candidates(table, STARTS)):
        times = _times(table, column, table.find("start_date"))
        known = times.local.dropna()
        all_midnight = len(known) >= _FEWEST_MIDNIGHTS and known.dt.normalize().equals(known)
        if len(known) and not (all_midnight and to_learn_from):
            if lacking := [part.sheet.name for part in table.parts if column not in part.matches]:
                table.notes.append(f"{lacking[0]} has no start times; see --column {column}=NAME")
            return Moments(times, column)
        if not (all_midnight or times.unreadable.any()):
            continue
        if table.is_guess(column) or column == "start_date" or is_date_column(table.frame[column]):
            table.ignore(column, "as it has no dates with times of day" * (column == columns[-1]))
            continue
        position = int(times.local.notna().argmax() if all_midnight else times.unreadable.argmax())
        text = table.text(column)
        advice = f"to do without start times, give --column {column}="
        if is_time_of_day(text).iloc[position] and not table.find("start_date"):
            advice = "name a column of dates with --column start_date=NAME"
        raise table.fault(
            position,
            f"{table.theirs(column)} {quoted(text.iloc[position])} is not a date with a time, such "
            f"as 2024-01-31 08:30{', as every row is at midnight' * all_midnight}; {advice}",
        )
    return None


def _candidates(table: Table, names: tuple[str, ...]) -> list[str]:
    """A column of times, and then one of dates, which some exports give a time too."""
    found = [name for name in names if table.find(name)]
    is_vague = (
        found and not table.is_chosen(found[0]) and plain_name(table.theirs(found[0])) in ANY_TIME
    )
    return found[::-1] if is_vague else found


def _times(table: Table, column: str, dates: str | None) -> Times:
    return table.times(column, None if dates == column else dates)


def totals_of(table: Table, starts: Moments | None) -> Totals:
    """From a column that says its unit; or else from the end times, which can also settle that."""
    column = table.find(*TOTALS, "total")
    if column == "total" and not table.is_chosen(column):
        column = table.find(*TOTALS) or column
    if column and column != "total":
        return _in_named_units(table, column)
    spans = starts and _spans(table, starts)
    if not column:
        return spans or Totals(np.empty(0), table.require(*TOTALS), None)
    numbers = table.seconds(table.require(column), 1.0, strict=False)
    unitless = numbers != table.seconds(column, 2.0, strict=False)
    if not (unitless & np.isfinite(numbers)).any() and np.isfinite(numbers).any():
        return Totals(numbers, column, None)
    if not spans:
        theirs = table.theirs(column)
        options = ", ".join(f"--column total_{unit}={theirs}" for unit in ("s", "min", "h", "ms"))
        raise InputError(
            f"{table.name}: the unit of {quoted(theirs)} is not stated; give one of {options}"
        )
    return _finer(table, numbers, spans)


def _in_named_units(table: Table, column: str) -> Totals:
    """A part of the table that lacks this column may have one in another unit."""
    seconds, waiting = np.full(len(table), np.nan), np.ones(len(table), bool)
    for name in (column, *TOTALS):
        if (rows := waiting & table.rows_with(name)).any():
            seconds[rows] = table.take(rows).seconds(
                name, SECONDS[name.partition("_")[2]], strict=False
            )
            waiting &= ~rows
    if waiting.any():
        table.require(column)
    return Totals(seconds, column, column.partition("_")[2])


def _spans(table: Table, starts: Moments) -> Totals | None:
    in_zone = replace(table, spelling=table.spelling._replace(timezone=starts.times.zone))
    for column in _candidates(table, ENDS):
        dates = table.find("end_date")
        same_day = (dates is None) & is_time_of_day(table.text(column))
        if same_day.any():  # or the day after, if the trip passed midnight
            days = starts.times.local.dt.strftime("%Y-%m-%d")
            in_zone, dates = in_zone.with_cells("end_date", days), "end_date"
        ends = _times(in_zone, column, dates)
        if ends.zone and not starts.times.zone:
            raise InputError(f"{table.name}: only the end times have a zone; give --timezone")
        passed = same_day & (starts.times.local - ends.local > _DAY / 2)
        ends = ends._replace(local=ends.local.mask(passed, ends.local + _DAY))
        seconds = ends.seconds_since(starts.times)
        # A timetable's 25:10 is on the day that the start's 24:50 was already moved to.
        seconds = np.where(same_day & (seconds >= _DAY.total_seconds()), seconds % 86_400, seconds)
        if np.isfinite(seconds).any():
            return Totals(seconds, table.require(column), None)
        table.ignore(column)
    return None


def _finer(table: Table, numbers: Floats, spans: Totals) -> Totals:
    """The bare totals, in the unit that agrees with the spans, unless those are more exact."""
    both = (numbers > 0) & (spans.seconds >= 0)
    stated, spanned = numbers[both], spans.seconds[both]
    if spanned.any():
        ratio = np.median((spanned / stated)[spanned > 0])
        unit = min(SECONDS, key=lambda unit: abs(np.log(ratio / SECONDS[unit])))
        step = SECONDS[unit] * (stated % 1 == 0).all()
        clock_step = 60.0 if (spanned % 60 == 0).all() else 1.0
        slack = _AGREEING_WITHIN * spanned + clock_step + step
        agreeing = np.mean(abs(stated * SECONDS[unit] - spanned) <= slack)
        if step <= clock_step and agreeing >= _AGREEING_SHARE:
            theirs = quoted(table.theirs("total"))
            table.notes.append(f"{table.name}: {theirs} is in {unit}, by the end times")
            return Totals(numbers * SECONDS[unit], "total", None)
    table.ignore("total")
    return spans
