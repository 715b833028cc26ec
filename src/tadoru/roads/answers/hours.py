"""Every link's time at every hour."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints
from tadoru.cluster import open_workers
from tadoru.progress import progress_bar
from tadoru.roads.answers.links import times_at
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions
from tadoru.roads.trips.clock import DAY, HOUR, NO_TIME, is_weekend, usual_minute

_FIRST_HALF_HOURS = usual_minute(0.5), usual_minute(0.5, True), usual_minute(0.5, True) + DAY
# A *slot* is half past an hour, on a usual Tuesday, Saturday or Sunday.
SLOTS: Ints = np.add.outer(_FIRST_HALF_HOURS, np.arange(0, DAY, HOUR)).ravel()

_SUNDAY = 6
# An interval's ends follow no simpler rule than the draws themselves, so each exact slot costs a
# pass over them. These bound that work, and the size of the result.
_MOST_LINK_SLOTS, _FEWEST_EXACT = 2_000_000, 12
_LINKS_COMPARED = 300


class Hours(NamedTuple):
    """Slot k has the times `scales[k] * times[sources[k]]`.

    On a large network only some slots are exact, and each other is scaled from the most alike.
    """

    times: Floats  # (exact slots, 3, links): estimate, low and high
    sources: Ints
    scales: Floats
    is_exact: Flags


def has_hours(model: Model) -> bool:
    return "times" in model.structure.facts


def slots_of(minutes: Ints) -> Ints:
    """Tuesday's slots stand for every weekday's."""
    day = is_weekend(minutes) + (minutes // DAY % 7 == _SUNDAY)
    slots: Ints = day * (DAY // HOUR) + minutes % DAY // HOUR
    return slots


def trips_by_slot(model: Model) -> Ints:
    """How many of its journeys were seen to start, or to go on, in each slot's hour."""
    timed = model.trips.minutes != NO_TIME
    pairs = model.trips.journeys[timed] * len(SLOTS) + slots_of(model.trips.minutes[timed])
    return np.bincount(np.unique(pairs) % len(SLOTS), minlength=len(SLOTS))


def hourly_times(model: Model, conditions: Conditions, interval: float) -> Hours:
    """In the groups of these `conditions`."""
    slots = [conditions._replace(minutes=minute[None]) for minute in SLOTS]
    count = max(_MOST_LINK_SLOTS // model.network.links, _FEWEST_EXACT)
    every = np.arange(len(slots))
    exact, sources, scales = (
        _representatives(_log_means(model, slots), count)
        if count < len(slots)
        else (every, every, np.ones(len(slots)))
    )
    times = np.empty((len(exact), 3, model.network.links), np.float32)

    def work_out(k: int) -> None:
        times[k] = times_at(model, slots[exact[k]], interval)

    with progress_bar("Hours") as progress, open_workers(None, None, threads=True) as workers:
        for done, _ in enumerate(workers.map(work_out, range(len(exact))), 1):
            progress(done, len(exact))
    return Hours(times, sources, scales, np.isin(every, exact))


def _log_means(model: Model, slots: list[Conditions]) -> Floats:
    """Of a few used links' times: (slots, links)."""
    used = np.flatnonzero(model.structure.features.passes)
    few = used[:: len(used) // _LINKS_COMPARED + 1]
    logs: Floats = np.log([model.timer.link_draws(few, slot).mean(axis=1) for slot in slots])
    return logs


def _representatives(logs: Floats, count: int) -> tuple[Ints, Ints, Floats]:
    """`count` rows; and for every row, which of those is the most alike, and by what factor.

    Each is the row that those before it fit worst (farthest-first traversal; Gonzalez, 1985).
    """
    gaps = logs[:, None] - logs[None]
    unlikeness = gaps.std(axis=2)
    np.fill_diagonal(unlikeness, -1)  # so that a row is chosen once, and stands for itself
    chosen = [int(unlikeness.mean(axis=1).argmin())]
    while len(chosen) < count:
        chosen.append(int(unlikeness[:, chosen].min(axis=1).argmax()))
    rows = np.sort(chosen)
    nearest = unlikeness[:, rows].argmin(axis=1)
    return rows, nearest, np.exp(gaps[np.arange(len(logs)), rows[nearest]].mean(axis=1))
