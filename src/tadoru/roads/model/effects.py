"""The model of a trip's time: its grouping factors, and what each is keyed by.

A *grouping factor* sorts items or trips into groups, such as by class or by hour. Each group has a
*random effect*, and a factor's effects share one sd, whose square is its *variance component*. The
form of the whole is in sums/hierarchy/model.py. A change here is a new model format.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Ints
from tadoru.roads.model.items import CONGESTION, DELAY, DRIVE, Items
from tadoru.roads.trips.clock import DAY, HOUR, PERIODS, is_weekend
from tadoru.sums.hierarchy.model import ON_ITEMS, ON_TOTALS, SLOPE

TRIP = "trip"  # in place of a term: all of them


class Effect(NamedTuple):
    """The random effects of one grouping factor."""

    name: str
    term: str
    sd: float  # a first guess
    needs: str  # facts; see structure.py
    key: Callable[[Any], Ints]  # of Items, or of start times
    kind: int = ON_ITEMS
    learnt: bool = True
    unseen_sd: float = 0.0
    centre: float = 0.0


def _by_period(key: Callable[[Items], Ints]) -> Callable[[Items], Ints]:
    return lambda items: key(items) * PERIODS + items.other


def time_of_day(minutes: int) -> Callable[[Ints], Ints]:
    """On a weekday, or at the weekend."""
    return lambda starts: starts % DAY // minutes * 2 + is_weekend(starts)


def _part_of_day(starts: Ints) -> Ints:
    return starts % DAY // (3 * HOUR)


def _two_hours_of_week(starts: Ints) -> Ints:
    return starts % (7 * DAY) // (2 * HOUR)


def _of_time(
    name: str, term: str, sd: float, key: Callable[[Ints], Ints], **options: Any
) -> Effect:
    return Effect(name, term, sd, "times", key, ON_TOTALS, **options)


def _one_level(items: Items) -> Ints:
    return np.zeros(len(items.link), np.int64)


# The hours that trips cover say little of the others, so none of these sds may be learnt away.
_BETWEEN_PARTS_OF_DAY, _BETWEEN_KINDS_OF_DAY, _UNSEEN_HOUR = 0.18, 0.15, 0.12
# Of a link's log time in its avoidance: half of that in made-up towns whose drivers know the times.
_USUAL_SLOPE = 0.07
PART_OF_DAY = "3 hours of the day"
CONGESTION_OF_DATE = "congestion by date"
# These keep the day's traffic out of the other effects. Answers take it from dated/traffic.py.
DATE, PART_OF_DATE = "date", "3 hours of a date"

EFFECTS = (
    Effect("class", DRIVE, 0.3, "kinds", lambda items: items.road_class),
    Effect("speed limit", DRIVE, 0.1, "limits", lambda items: items.speed_limit),
    Effect("street", DRIVE, 0.2, "names", lambda items: items.street),
    Effect("traffic", DRIVE, 0.1, "lengths", lambda items: items.traffic),
    Effect("small cell", DRIVE, 0.15, "points", lambda items: items.small_cell),
    Effect(
        "avoidance", DRIVE, 0.08, "choice", _one_level, SLOPE, learnt=False, centre=_USUAL_SLOPE
    ),
    Effect("delay by class", DELAY, 0.3, "", lambda items: items.road_class),
    Effect("signals", DELAY, 0.3, "signals", lambda items: items.signals),
    Effect("turn", DELAY, 0.4, "points", lambda items: items.turn),
    Effect("rarity of a turn", DELAY, 0.3, "", lambda items: items.rarity),
    Effect("delay by cell", DELAY, 0.3, "points", lambda items: items.small_cell),
    Effect(
        "delay by avoidance",
        DELAY,
        0.15,
        "choice",
        _one_level,
        SLOPE,
        learnt=False,
        centre=_USUAL_SLOPE,
    ),
    _of_time("delay by time of day", DELAY, 0.15, _part_of_day),
    Effect("congestion by cell", CONGESTION, 0.3, "points", lambda items: items.small_cell),
    Effect(
        "district by period", CONGESTION, 0.4, "points", _by_period(lambda items: items.district)
    ),
    Effect("flow by period", CONGESTION, 0.5, "points", _by_period(lambda items: items.flow)),
    Effect("cell by period", CONGESTION, 0.4, "points", _by_period(lambda items: items.small_cell)),
    Effect("class by period", CONGESTION, 0.5, "", _by_period(lambda items: items.road_class)),
    _of_time("congestion by half hour", CONGESTION, 0.4, time_of_day(30)),
    _of_time("congestion by day of the week", CONGESTION, 0.3, _two_hours_of_week),
    _of_time(CONGESTION_OF_DATE, CONGESTION, 0.3, lambda starts: starts // (2 * HOUR)),
    _of_time(PART_OF_DAY, TRIP, _BETWEEN_PARTS_OF_DAY, _part_of_day, learnt=False),
    _of_time("kind of day", TRIP, _BETWEEN_KINDS_OF_DAY, is_weekend, learnt=False),
    _of_time("hour", TRIP, 0.08, time_of_day(HOUR), unseen_sd=_UNSEEN_HOUR),
    _of_time("20 minutes", TRIP, 0.03, time_of_day(20)),
    _of_time(DATE, TRIP, 0.06, lambda starts: starts // DAY),
    _of_time(PART_OF_DATE, TRIP, 0.04, lambda starts: starts // (3 * HOUR)),
)
