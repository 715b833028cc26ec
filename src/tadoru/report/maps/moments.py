"""The times that the page can show: all day, each slot, and the one that was asked for."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints
from tadoru.report.packing import Packed, packed_rows
from tadoru.roads.answers.hours import SLOTS, has_hours, hourly_times, slots_of, trips_by_slot
from tadoru.roads.answers.links import times_at
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions
from tadoru.roads.trips.clock import DAY, HOUR, NO_TIME, from_minutes

_FINE, _HOURLY = 0.0001, 0.005  # the steps in which log times are kept
_DAYS = ("a weekday", "a Saturday", "a Sunday")


class Moments(NamedTuple):
    minutes: Ints  # all day comes first, and then any slots
    first: int  # the one that the page opens at


def moments_of(model: Model, asked: Conditions) -> Moments:
    if not has_hours(model):
        return Moments(np.array([NO_TIME]), 0)
    minutes = pd.unique(np.hstack([NO_TIME, SLOTS, asked.minutes]))
    return Moments(minutes, minutes.tolist().index(asked.minutes[0]))


def timetable(
    model: Model, moments: Moments, asked: Conditions, all_day: pd.DataFrame, interval: float
) -> dict[str, Any]:
    """Each moment says which rows of which table sum to its links' times, with their weights."""
    tables = [_logs(all_day[["estimate", "low", "high"]].to_numpy().T[None], _FINE)]
    whole: dict[str, Any] = {"rows": [(0, 1.0)], "isExact": True}
    listed = [whole | {"table": 0, "name": "any time", "slot": None, "trips": len(model.trips)}]
    if has_hours(model):
        hours, trips = hourly_times(model, asked, interval), trips_by_slot(model).tolist()
        tables.append(_logs(hours.times, _HOURLY))
        for minute, slot in zip(moments.minutes[1:], slots_of(moments.minutes[1:]), strict=True):
            if minute == SLOTS[slot]:
                rows = [(row, w) for row, w in enumerate(hours.blends[slot].tolist()) if w]
                source = {"table": 1, "rows": rows, "isExact": hours.is_exact[slot].item()}
            else:
                source = whole | {"table": len(tables)}
                tables.append(_logs(np.array([times_at(model, asked, interval)]), _FINE))
            when = {
                "name": _name(minute, slot),
                "hour": int(minute % DAY) / HOUR,
                "slot": int(slot),
            }
            listed.append(source | when | {"trips": trips[slot]})
    return {"tables": tables, "moments": listed, "first": moments.first}


def _logs(seconds: Floats, step: float) -> Packed:
    return packed_rows(np.log(np.maximum(seconds, np.finfo(np.float32).tiny)), step)


def _name(minute: int, slot: int) -> str:
    day = _DAYS[slot * HOUR // DAY]
    if minute // DAY != SLOTS[slot] // DAY:
        date = from_minutes(np.array(minute)).item()
        day = f"{date:%a} {date.day} {date:%b %Y}"
    return f"{minute % DAY // HOUR:02}:{minute % HOUR:02} on {day}"
