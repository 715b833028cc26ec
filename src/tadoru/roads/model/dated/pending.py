"""Add a few trips to a model without sampling again. They move only the day's traffic."""

from dataclasses import replace

import numpy as np

from tadoru.arrays import Ints, take_each, take_rows
from tadoru.roads.model.dated.following import followed, passes_in
from tadoru.roads.model.dated.residuals import Residuals, residuals_of
from tadoru.roads.model.dated.scan import level_sd
from tadoru.roads.model.dated.segments import log_bayes_factors
from tadoru.roads.model.dated.traffic import SLOT, Traffic
from tadoru.roads.model.effects import time_of_day
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import ANY_TIME
from tadoru.roads.trips.clock import HOUR, NO_TIME
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.design import items_used

MOST_PENDING = 0.05  # of the trips that were sampled

_KNOWN_HOUR = 5  # trips, in an hour of a weekday or of a weekend
_NEW_ERA = 0.05  # in a log time
_SURPRISE = 11.0  # log odds, that some link is not as the model has it


def may_wait(model: Model, trips: Trips) -> bool:
    """As far as can be told without their totals. `trips` are the model's own, and more."""
    sampled, groups = model.posterior.totals, model.structure.groups
    hours = time_of_day(HOUR)(trips.minutes)
    before, after = (np.bincount(own, minlength=48) for own in (hours[:sampled], hours))
    return (
        "times" in model.structure.facts
        and len(trips) - sampled <= MOST_PENDING * sampled
        and bool((trips.minutes[sampled:] != NO_TIME).all())
        and not ((before < _KNOWN_HOUR) & (after >= before + _KNOWN_HOUR)).any()
        and all(trips.groups[name][sampled:].isin(seen).all() for name, seen in groups.items())
    )


def with_pending(model: Model, trips: Trips) -> Model | None:
    """None if the trips since the last sampling say much of some link, or begin an era."""
    assert model.traffic
    pending = np.arange(model.posterior.totals, len(trips))
    slots = trips.minutes // SLOT
    beside = np.flatnonzero(np.isin(slots[: pending[0]], slots[pending]))
    some = trips.take(np.append(pending, beside))
    traffic = followed(
        model, some, residuals := residuals_of(model.structure, model.usual_timer, some)
    )
    own = take_each(residuals, slice(len(pending)))
    is_new_era = abs(traffic.eras.levels[-1] - model.traffic.eras.levels[-1]) > _NEW_ERA
    if is_new_era or _teach_of_links(model, trips, pending, own, traffic):
        return None
    return replace(model, trips=trips, traffic=traffic)


def _teach_of_links(
    model: Model, trips: Trips, pending: Ints, residuals: Residuals, traffic: Traffic
) -> bool:
    """Whether they would halve some link's variance, or show that it has changed."""
    passes = passes_in(residuals, traffic.means(residuals.minutes) + traffic.centre)
    gradients, precisions = passes.linearised(0)
    links, uses = items_used(take_rows(trips.paths, pending))
    gradients, precisions = uses @ gradients, uses.power(2) @ precisions
    draws = model.usual_timer.link_draws(links, ANY_TIME)
    odds = log_bayes_factors(
        gradients, precisions, level_sd(model.structure, draws.mean(axis=1, dtype=float))
    )
    return bool((precisions * draws.var(axis=1) > 1).any() or (odds > _SURPRISE).any())
