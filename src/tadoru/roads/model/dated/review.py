"""Look through a model's residuals for the day's traffic, and for links that have changed."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.progress import announcing
from tadoru.roads.model.dated.changes import Changes, no_changes
from tadoru.roads.model.dated.following import learnt_traffic
from tadoru.roads.model.dated.groups import anchors_for, changes_of
from tadoru.roads.model.dated.residuals import Residuals, residuals_of, robust_weights
from tadoru.roads.model.dated.scan import Expected, Scan
from tadoru.roads.model.dated.series import LEAST_LEFT
from tadoru.roads.model.dated.traffic import Traffic, no_traffic
from tadoru.roads.model.fitted import Model
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.inference import DRAWS

_MISFIT, _MISFIT_PER_GROUP = 25.0, 4.0  # in squared z-scores of the trips
_MOST_LEAK = 1e-3  # in the mean log time of the trips
_MOST_LEVERAGE, _LEAST_UNCHANGED = 0.6, 0.02


class Unusual(NamedTuple):
    """What is taken out of the trips' totals before they are fitted."""

    changes: Changes
    anchors: Floats  # see groups.py
    changed: Floats  # a log factor on each trip
    disrupted: Floats  # likewise


class Review(NamedTuple):
    traffic: Traffic
    changes: Changes  # for the model as it is
    unusual: Unusual  # for another fit
    is_settled: bool  # whether that would gain nothing


def nothing_unusual(links: int, trips: int) -> Unusual:
    return Unusual(no_changes(DRAWS), np.zeros(links), np.zeros(trips), np.zeros(trips))


@announcing("Looking for changes")
def reviewed(model: Model, trips: Trips, used: Unusual, seed: int) -> Review:
    """Of a model that was fitted with what is `used`. The trips are its own, and perhaps more."""
    if "times" not in model.structure.facts:
        return Review(no_traffic(model.posterior.draws), model.changes, used, True)
    residuals = residuals_of(model.structure, model.usual_timer, trips)
    traffic, rng = learnt_traffic(residuals), np.random.default_rng(seed)
    expected = _expected(model, trips, residuals, traffic)
    seconds = model.usual_timer.rough.link_means()
    scan = Scan(model.structure, trips.paths, residuals, expected, seconds, rng)
    groups = scan.groups()
    changes = changes_of(groups, anchors := anchors_for(groups, len(seconds)), rng)
    unchanged = 1 - expected.paces * _seconds(changes, trips) / scan.medians
    changed = -np.log(unchanged.clip(_LEAST_UNCHANGED))
    unusual = Unusual(changes, anchors, changed, traffic.disruptions(trips.minutes))
    misfit = np.sum(((changed - used.changed) / residuals.scales) ** 2)
    is_settled = bool(
        misfit < _MISFIT + _MISFIT_PER_GROUP * len(groups)
        and abs(unusual.disrupted - used.disrupted).mean() < _MOST_LEAK
    )
    return Review(traffic, changes_of(groups, used.anchors, rng), unusual, is_settled)


def _expected(model: Model, trips: Trips, residuals: Residuals, traffic: Traffic) -> Expected:
    """As if each trip had been left out of the fit, which has bent towards it."""
    logs = traffic.means(trips.minutes) + traffic.centre + residuals.skews
    misses = np.log(residuals.totals / residuals.means) - logs
    leverages = residuals.leverages.clip(max=_MOST_LEVERAGE)
    leverages[model.posterior.totals :] = 0
    logs -= (
        leverages / (1 - leverages) * robust_weights(misses / residuals.scales).clip(0, 1) * misses
    )
    unchanged = residuals.means - residuals.paces * _seconds(model.changes, trips)
    medians = np.exp(logs) * np.maximum(unchanged, LEAST_LEFT * residuals.means)
    return Expected(medians, np.exp(logs) * residuals.paces, traffic.sd)


def _seconds(changes: Changes, trips: Trips) -> Floats:
    """That they add to each trip. One with no start is taken to be of a date like the others'."""
    if not changes:
        return np.zeros(len(trips))
    minutes, is_timed = trips.minutes.copy(), trips.minutes != NO_TIME
    minutes[~is_timed] = np.quantile(minutes[is_timed], np.linspace(0, 1, (~is_timed).sum()))
    return changes.averaged().along(trips.paths, minutes)[:, 0].astype(np.float64)
