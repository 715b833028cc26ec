"""Every link's time at every hour, in little space."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints
from tadoru.progress import progress_bar
from tadoru.roads.answers.links import times_at
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.items import CONGESTION, DRIVE
from tadoru.roads.model.times import Conditions
from tadoru.roads.trips.clock import period_of, usual_minute

_LINKS_FOR_SCALE = 200
_LIKE_CONGESTION = 0.6  # the width of a band of hours, in the log of congestion over driving


class Hours(NamedTuple):
    """Slots are the 24 hours of a weekday, and then of a weekend day, each at half past.

    Between slots of one period and like congestion, all links change by about one factor. So slot
    k has about the times `scales[k] * times[periods[k]]`.
    """

    times: Floats  # (periods, 3, links): estimate, low and high
    periods: Ints
    scales: Floats


def hourly_times(model: Model, interval: float) -> Hours | None:
    """None if the trips had no start times."""
    if "times" not in model.structure.facts:
        return None
    minutes = np.array(
        [usual_minute(h + 0.5, weekend) for weekend in (False, True) for h in range(24)]
    )
    slots, timer = [Conditions(minute[None], {}) for minute in minutes], model.timer
    used = np.flatnonzero(model.structure.features.passes)
    few = used[:: len(used) // _LINKS_FOR_SCALE + 1]
    sizes = np.array([timer.link_draws(few, slot).mean(dtype=np.float64) for slot in slots])
    weights = [
        {name: weight.mean() for (name, _), weight in timer.weights(slot).items()} for slot in slots
    ]
    levels = np.log([each[CONGESTION] / each[DRIVE] for each in weights])
    bands = pd.DataFrame(
        {"period": period_of(minutes), "band": (levels - levels.min()) // _LIKE_CONGESTION}
    )
    periods = bands.groupby(["period", "band"]).ngroup().to_numpy()
    alike = [np.flatnonzero(periods == period) for period in range(periods.max() + 1)]
    middles = np.array([own[np.argsort(levels[own])[len(own) // 2]] for own in alike])
    times = np.empty((len(middles), 3, model.network.links), np.float32)
    with progress_bar("Periods of the day") as progress:
        for period, slot in enumerate(middles):
            times[period] = times_at(model, slots[slot], interval)
            progress(period + 1, len(middles))
    return Hours(times, periods, sizes / sizes[middles[periods]])
