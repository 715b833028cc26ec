"""Every link's time at every hour, in little space."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.progress import progress_bar
from tadoru.roads.answers.links import times_at
from tadoru.roads.model.fitted import Model
from tadoru.roads.trips.clock import period_of, usual_minute

_LINKS_FOR_SCALE = 50


class Hours(NamedTuple):
    """Slots are the 24 hours of a weekday, and then of a weekend day, each at half past.

    Within a period of the day all links change by one factor, so slot k has about the times
    `scales[k] * times[periods[k]]`.
    """

    times: Floats  # (periods, 3, links): estimate, low and high
    periods: Ints
    scales: Floats


def hourly_times(model: Model, interval: float) -> Hours | None:
    """None if the trips had no start times."""
    if "times" not in model.structure.needs:
        return None
    minutes = np.array(
        [usual_minute(h + 0.5, weekend) for weekend in (False, True) for h in range(24)]
    )
    periods, few = period_of(minutes), np.unique(model.sample.paths.columns)[:_LINKS_FOR_SCALE]
    sizes = np.array([model.link_draws(few, minute).mean(dtype=np.float64) for minute in minutes])
    middles = np.array([int(np.median(np.flatnonzero(periods == p))) for p in np.unique(periods)])
    times = np.empty((len(middles), 3, model.network.links), np.float32)
    with progress_bar("Periods of the day") as progress:
        for period, slot in enumerate(middles):
            times[period] = times_at(model, minutes[slot], interval)
            progress(period + 1, len(middles))
    return Hours(times, periods, sizes / sizes[middles[periods]])
