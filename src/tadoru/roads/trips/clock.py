"""Start times, as whole minutes of local time since the start of Monday 1 January 1900."""

import datetime
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tadoru.arrays import Ints
from tadoru.errors import InputError, quoted
from tadoru.files.cells import CellError, Spelling
from tadoru.files.dates import UTC, parse_times

When = str | datetime.datetime | datetime.time | np.datetime64 | None

NO_TIME = -1
HOUR, DAY = 60, 24 * 60
# A weekday's morning, middle and evening; any late evening and night; and a weekend's daytime.
NO_PERIOD, PERIODS = -1, 6
_PERIOD_OF_HOUR = np.array(
    [np.repeat([4, 0, 1, 2, 3], [6, 4, 6, 4, 4]), np.repeat([4, 5, 3], [10, 10, 4])]
)

_EPOCH = np.datetime64("1900-01-01T00:00")
_ORDINARY_DAY = 7 * 20_000 + 1  # a Tuesday, past the last date that a trip may have


def to_minutes(times: pd.Series) -> Ints:
    moments = times.to_numpy().astype("datetime64[m]")
    return np.where(np.isnat(moments), NO_TIME, (moments - _EPOCH).astype(np.int64))


def from_minutes(minutes: Ints) -> NDArray[np.datetime64]:
    moments = _EPOCH + minutes.astype("timedelta64[m]")
    return np.where(minutes == NO_TIME, np.datetime64("NaT", "m"), moments)


def on_clock(moments: pd.Series, zone: str | None) -> pd.Series:
    """Local times, from moments that are in UTC if there is a zone, and else local already."""
    if zone is None:
        return moments
    local: pd.Series = moments.dt.tz_localize(UTC).dt.tz_convert(zone).dt.tz_localize(None)
    return local


def is_weekend(minutes: Ints) -> Ints:
    return (minutes // DAY % 7 >= 5).astype(np.int64)


def period_of(minutes: Ints) -> Ints:
    period = _PERIOD_OF_HOUR[is_weekend(minutes), minutes % DAY // HOUR]
    return np.where(minutes == NO_TIME, NO_PERIOD, period)


def usual_minute(hour: float, weekend: bool = False) -> int:
    """On a Tuesday, or a Saturday, that no trip was seen on."""
    return (_ORDINARY_DAY + 4 * weekend) * DAY + round(hour * HOUR)


def in_usual_week(minutes: Ints) -> Ints:
    """The same times of the week, in one that no trip was seen in."""
    return _ORDINARY_DAY // 7 * 7 * DAY + minutes % (7 * DAY)


def minute_of(when: When, timezone: str | None) -> int:
    """A time with no date, such as 08:30, is on a weekday that no trip was seen on."""
    if when is None:
        return NO_TIME
    text = str(when).strip()
    if clock := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-9.]+)?", text):
        return usual_minute(int(clock[1])) + int(clock[2])
    # A column's parser takes longer than finding a route, so the usual spelling goes round it.
    if usual := re.fullmatch(r"((?:19|20)[0-9]{2}-[0-9-]{5}[T ][0-9:]{5})(:[0-9.]+)?", text):
        try:
            return int((np.datetime64(usual[1], "m") - _EPOCH).astype(np.int64))
        except ValueError:
            pass
    try:
        times, found, *_ = parse_times(pd.Series([text]), Spelling(timezone=timezone))
    except CellError:
        times = pd.Series([pd.NaT])
    if times.isna().all():
        raise InputError(f"{quoted(text)} is not a time such as 08:30 or 2024-01-31T08:30")
    if found != timezone:
        raise InputError(f"the model's time zone is not known; give {quoted(text)} as a local time")
    return int(to_minutes(times)[0])


def check_same_clock(zone: str | None, *others: str | None) -> None:
    """Start times must be on the model's clock, or rush hour would be somewhere else."""
    for other in others:
        if other not in (None, zone):
            raise InputError(
                f"the model keeps time in {zone}, not {other}; fit it again with --timezone"
                if zone
                else f"these start times are in {other}, and the model's had no zone; name the "
                "zone of those with --timezone, such as Europe/Lisbon"
            )
