"""Look through a model's residuals for the day's traffic, and for links that have changed."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.progress import announcing
from tadoru.roads.model.dated.changes import Changes, no_changes
from tadoru.roads.model.dated.following import learnt_traffic
from tadoru.roads.model.dated.groups import changes_of
from tadoru.roads.model.dated.residuals import residuals_of
from tadoru.roads.model.dated.scan import Expected, Scan
from tadoru.roads.model.dated.series import LEAST_LEFT
from tadoru.roads.model.dated.traffic import Traffic, no_traffic
from tadoru.roads.model.fitted import Model
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.inference import DRAWS

_MISFIT, _MISFIT_PER_GROUP = 25.0, 4.0  # in squared z-scores of the trips
_MOST_LEAK = 1e-3  # in the mean log time of the trips
_MOST_NOISE_FALL = 1.3


class Unusual(NamedTuple):
    """What is taken out of the trips' totals before they are fitted, as log factors on each."""

    changes: Changes
    changed: Floats
    disrupted: Floats
    scales: Floats | None  # of the log totals, in the fit in which it was found

    def is_like(self, used: Unusual) -> bool:
        """Whether a fit that `used` the other would gain nothing by being made again with this."""
        if self.scales is None:
            return True
        scores = (self.changed - used.changed) / self.scales
        groups = len(np.unique(used.changes.findings.groups))
        fall = 1.0 if used.scales is None else np.median(used.scales / self.scales)
        return bool(
            scores @ scores < _MISFIT + _MISFIT_PER_GROUP * groups
            and abs(self.disrupted - used.disrupted).mean() < _MOST_LEAK
            and (fall < _MOST_NOISE_FALL or not used.changes)
        )


def nothing_unusual(trips: int) -> Unusual:
    return Unusual(no_changes(DRAWS), np.zeros(trips), np.zeros(trips), None)


@announcing("Looking for changes")
def reviewed(model: Model, trips: Trips, seed: int) -> tuple[Traffic, Unusual]:
    """The traffic is given the model's own changes. The trips need not be its own."""
    if "times" not in model.structure.facts:
        return no_traffic(model.posterior.draws), nothing_unusual(len(trips))
    residuals = residuals_of(model.structure, model.usual_timer, trips)
    traffic, rng = learnt_traffic(residuals), np.random.default_rng(seed)
    factors = np.exp(traffic.means(trips.minutes) + traffic.centre + residuals.skews)
    unchanged = residuals.means - residuals.paces * _seconds(model.changes, trips)
    medians = factors * np.maximum(unchanged, LEAST_LEFT * residuals.means)
    expected = Expected(medians, factors * residuals.paces, traffic.sd)
    seconds = model.usual_timer.rough.link_means()
    scan = Scan(model.structure, trips.paths, residuals, expected, seconds, rng)
    changes = changes_of(scan.groups(), DRAWS, rng)
    left = 1 - expected.paces * _seconds(changes, trips) / scan.medians
    changed, disrupted = -np.log(left.clip(0.02)), traffic.disruptions(trips.minutes)
    return traffic, Unusual(changes, changed, disrupted, residuals.scales)


def _seconds(changes: Changes, trips: Trips) -> Floats:
    """That they add to each trip. One with no start is taken to be of a date like the others'."""
    if not changes:
        return np.zeros(len(trips))
    minutes, is_timed = trips.minutes.copy(), trips.minutes != NO_TIME
    minutes[~is_timed] = np.quantile(minutes[is_timed], np.linspace(0, 1, (~is_timed).sum()))
    return changes.averaged().along(trips.paths, minutes)[:, 0].astype(np.float64)
