"""Look through a model's residuals for the day's traffic, and for links that have changed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, take_each
from tadoru.progress import announcing
from tadoru.roads.model.dated.changes import Changes, no_changes
from tadoru.roads.model.dated.following import learnt_traffic, passes_in
from tadoru.roads.model.dated.groups import Group, changes_after, changes_to_fit
from tadoru.roads.model.dated.residuals import Residuals, residuals_of, robust_weights
from tadoru.roads.model.dated.scan import Scan
from tadoru.roads.model.dated.series import LEAST_LEFT
from tadoru.roads.model.dated.traffic import Traffic, no_traffic
from tadoru.roads.model.effects import CONGESTION_OF_DATE, PART_OF_DATE
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions, Timer
from tadoru.roads.trips.clock import DAY, NO_TIME, in_usual_week
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.inference import DRAWS

_MISFIT, _MISFIT_PER_GROUP = 25.0, 4.0  # in squared z-scores of the trips
_MOST_LEAK, _MOST_OUT_OF_DATE = 1e-3, 0.01  # in the mean log time of the trips
_MOST_LEVERAGE = 0.6
_MOST_STRAYS, _LONG_AFTER = 10, 300 * DAY


class Unusual(NamedTuple):
    """What is taken out of the trips' totals before they are fitted."""

    changes: Changes
    added: Floats  # by them to each trip, in seconds
    disrupted: Floats  # a log factor on each trip
    before_now: Floats  # another, for its era


class Review(NamedTuple):
    traffic: Traffic
    changes: Changes  # for the model as it is
    unusual: Unusual  # for another fit
    has_its_changes: bool  # whether the model was fitted with nearly those
    has_its_disruptions: bool


def nothing_unusual(trips: int) -> Unusual:
    return Unusual(no_changes(DRAWS), *np.zeros((3, trips)))


@announcing("Looking for changes")
def reviewed(model: Model, trips: Trips, used: Unusual, seed: int) -> Review:
    """Of a model that was fitted with what is `used`. The trips are its own, and perhaps more."""
    if "times" not in model.structure.facts:
        return Review(no_traffic(model.posterior.draws), model.changes, used, True, True)
    residuals = residuals_of(model.structure, model.usual_timer, trips)
    traffic, rng = learnt_traffic(model, trips, residuals), np.random.default_rng(seed)
    groups, means = _scanned(model, trips, residuals, traffic.eras.at(trips.minutes // DAY), rng)
    if groups or model.changes:
        traffic = learnt_traffic(model, trips, residuals._replace(means=means))
    changes, disrupted = changes_to_fit(groups, rng), traffic.disruptions(trips.minutes)
    before_now = traffic.before_now(trips.minutes)
    calm = np.exp(traffic.means(trips.minutes) - disrupted - before_now)
    added = calm * residuals.paces * _seconds(changes, trips)
    misfit = np.sum(((added - used.added) / (means * residuals.scales)) ** 2)
    is_of_now = abs(before_now - used.before_now).mean() < _MOST_OUT_OF_DATE
    return Review(
        traffic,
        changes_after(groups, model.changes, model.network.links, rng),
        Unusual(changes, added, disrupted, before_now),
        bool(misfit < _MISFIT + _MISFIT_PER_GROUP * len(groups) and is_of_now),
        bool(np.mean(abs(disrupted) * (used.disrupted == 0)) < _MOST_LEAK),
    )


def _scanned(
    model: Model, trips: Trips, residuals: Residuals, eras: Floats, rng: np.random.Generator
) -> tuple[list[Group], Floats]:
    """The changes, found afresh; and the trips' means with those."""
    timer, order = _undated(model), _dated(trips.minutes)
    some, own = trips.take(order), take_each(residuals, order)
    means = timer.trip_draws(some.paths, Conditions(in_usual_week(some.minutes), some.groups))
    # As if each trip had been left out of the fit, which has bent towards it.
    misses = np.log(own.totals / own.means) - own.skews - eras[order]
    leverages = own.leverages.clip(max=_MOST_LEVERAGE) * (order < model.posterior.totals)
    bends = leverages / (1 - leverages) * robust_weights(misses / own.scales).clip(0, 1)
    passes = passes_in(own._replace(means=means.mean(axis=1)), eras[order] - bends * misses)
    hourly = model.posterior.variances.sds[model.structure.numbers[PART_OF_DATE]]
    passes = passes._replace(scales=np.hypot(passes.scales, hourly))
    scan = Scan(model.structure, some.paths, passes, timer.link_means(), rng)
    groups, seconds = scan.groups(), -_seconds(model.changes, trips)
    seconds[order] += scan.added
    seconds[np.setdiff1d(np.arange(len(trips)), order)] = 0
    return groups, np.maximum(
        residuals.means + residuals.paces * seconds, LEAST_LEFT * residuals.means
    )


def _undated(model: Model) -> Timer:
    """With no changes, and no congestion by date: on one link, that can pass for a change."""
    variances = model.posterior.variances
    is_other = np.arange(len(variances.sds)) != model.structure.numbers[CONGESTION_OF_DATE]
    posterior = model.posterior._replace(variances=variances._replace(sds=variances.sds * is_other))
    return replace(model, posterior=posterior, changes=no_changes(DRAWS)).usual_timer.rough


def _dated(minutes: Ints) -> Ints:
    """The trips that have a start, in order. A few long after the rest have a mistyped year."""
    order = np.argsort(minutes, kind="stable")[np.count_nonzero(minutes == NO_TIME) :]
    last = minutes[order[-min(_MOST_STRAYS, len(order) // 2) - 1]]
    return np.extract(minutes[order] <= last + _LONG_AFTER, order)


def _seconds(changes: Changes, trips: Trips) -> Floats:
    """That they add to each trip. One with no start is taken to be of a date like the others'."""
    if not changes:
        return np.zeros(len(trips))
    minutes, is_timed = trips.minutes.copy(), trips.minutes != NO_TIME
    minutes[~is_timed] = np.quantile(minutes[is_timed], np.linspace(0, 1, (~is_timed).sum()))
    return changes.averaged().along(trips.paths, minutes)[:, 0].astype(np.float64)
