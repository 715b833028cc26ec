"""Every link's time at every hour."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from tadoru.arrays import Flags, Floats, Ints
from tadoru.cluster import open_workers
from tadoru.progress import progress_bar
from tadoru.roads.answers.links import batches, times_of
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions
from tadoru.roads.trips.clock import DAY, HOUR, NO_TIME, is_weekend, period_of, usual_minute

_FIRST_HALF_HOURS = usual_minute(0.5), usual_minute(0.5, True), usual_minute(0.5, True) + DAY
# A *slot* is half past an hour, on a usual Tuesday, Saturday or Sunday.
SLOTS: Ints = np.add.outer(_FIRST_HALF_HOURS, np.arange(0, DAY, HOUR)).ravel()

_SUNDAY, _PERIODS = 6, period_of(SLOTS)
# An interval's ends follow no simpler rule than the draws themselves, so each exact slot costs a
# pass over them. These bound that work, and the size of the result.
_MOST_LINK_SLOTS, _FEWEST_EXACT = 2_000_000, 18
_LINKS_COMPARED = 300


class Hours(NamedTuple):
    """Slot k's times are the sum of `times` with the weights `blends[k]`.

    On a large network only some slots are exact, and each other is a blend of those.
    """

    times: Floats  # (exact slots, 3, links): estimate, low and high
    blends: Floats  # (slots, exact slots)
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
    exact: Ints = np.arange(len(slots))
    blends: Floats = np.eye(len(slots))
    if count < len(slots):
        means = _means(model, slots)
        exact = _extremes(means, count)
        blends = _blends(means, exact)
    times = np.empty((len(exact), 3, model.network.links), np.float32)
    runs = batches(model)

    def work_out(links: Ints) -> None:
        times[:, :, links] = times_of(model, links, [slots[k] for k in exact], interval)

    with progress_bar("Hours") as progress, open_workers(None, None, threads=True) as workers:
        for done, _ in enumerate(workers.map(work_out, runs), 1):
            progress(done, len(runs))
    return Hours(times, blends, np.isin(np.arange(len(slots)), exact))


def _means(model: Model, slots: list[Conditions]) -> Floats:
    """Of a few used links' times: (slots, links)."""
    used = np.flatnonzero(model.structure.features.passes)
    few = used[:: len(used) // _LINKS_COMPARED + 1]
    return np.array(
        [own.mean(axis=1) for own in model.timer.each_link_draws(few, slots)], np.float64
    )


def _extremes(means: Floats, count: int) -> Ints:
    """`count` slots: each period's quickest and slowest, and then whichever is blended worst."""
    congestion = np.log(means).mean(axis=1)
    periods = (np.flatnonzero(period == _PERIODS) for period in np.unique(_PERIODS))
    chosen = np.unique([own[congestion[own].argsort()[[0, -1]]] for own in periods])
    while len(chosen) < count:
        errors = (_blends(means, chosen) @ means[chosen] / means).std(axis=1)
        errors[chosen] = -1
        chosen = np.sort(np.append(chosen, errors.argmax()))
    return chosen


def _blends(means: Floats, exact: Ints) -> Floats:
    """Weights that give each slot from the exact ones of its period, with least relative error.

    Within a period a link's mean is a weighted sum of the same few terms, so this nearly holds.
    """
    weights: Floats = np.eye(len(SLOTS))[:, exact]
    for slot in np.setdiff1d(np.arange(len(SLOTS)), exact):
        alike = _PERIODS[exact] == _PERIODS[slot]
        ratios = means[exact[alike]] / means[slot]
        weights[slot, alike] = nnls(ratios.T, np.ones(means.shape[1]))[0]
    return weights
