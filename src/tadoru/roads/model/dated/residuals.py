"""How long trips took, beside what a model expects of them."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.roads.model.detours import direct_totals
from tadoru.roads.model.structure import Structure
from tadoru.roads.model.times import Conditions, Timer
from tadoru.roads.trips.clock import period_of
from tadoru.roads.trips.records import Trips

# A log residual is taken to be Student's t, so that a stop counts for little.
_FREEDOM, _QUARTILE = 5.0, 0.727
EFFICIENCY = (_FREEDOM + 1) / (_FREEDOM + 3)  # its information, over that of a normal of its scale

_TRIPS_AT_ONCE = 25_000


class Residuals(NamedTuple):
    """An entry for each trip."""

    minutes: Ints
    journeys: Ints
    totals: Floats  # seconds, less any detour
    means: Floats  # seconds
    paces: Floats  # of the mean, for each second that a change adds to one of its links
    skews: Floats  # the log of the median over the mean
    scales: Floats  # of the log total, but for the luck of a journey in pieces
    leverages: Floats  # how far the mean of a trip that was fitted has moved towards its total
    deviations: Floats  # (trips, draws): of the log mean
    luck: Floats  # the sd of that of its journey


def residuals_of(structure: Structure, timer: Timer, trips: Trips) -> Residuals:
    means, paces, skews, scales, leverages = np.empty((5, len(trips)))
    deviations = np.empty((len(trips), timer.draws), np.float16)
    order = np.argsort(period_of(trips.minutes), kind="stable")
    for chosen in np.array_split(order, len(trips) // _TRIPS_AT_ONCE + 1):
        some = trips.take(chosen)
        draws = timer.trip_draws(some.paths, conditions := Conditions(some.minutes, some.groups))
        means[chosen], paces[chosen] = draws.mean(axis=1), timer.rough.paces(conditions)
        logs = np.log(draws / draws.mean(axis=1, keepdims=True))
        deviations[chosen] = logs - logs.mean(axis=1, keepdims=True)
        own_sds = (logs - logs.mean(axis=0)).std(axis=1)  # what they all share is no noise
        median, low, high = timer.quartiles(some.paths, some.minutes, means[chosen], own_sds)
        skews[chosen] = np.log(median / means[chosen])
        scales[chosen] = np.log(high / low) / (2 * _QUARTILE)
        leverages[chosen] = own_sds**2 / (scales[chosen] ** 2 - own_sds**2).clip(1e-12)
    totals = direct_totals(structure.network, trips, structure.scales.detour)
    found = totals, means, paces, skews, scales, leverages, deviations
    return Residuals(trips.minutes, trips.journeys, *found, np.full(len(trips), timer.luck))


def robust_weights(scores: Floats) -> Floats:
    """For residuals of so many scales, in iteratively reweighted least squares."""
    return (_FREEDOM + 1) / (_FREEDOM + scores**2)


def log_likelihood(scores: Floats) -> Floats:
    """But for a constant."""
    return -(_FREEDOM + 1) / 2 * np.log1p(scores**2 / _FREEDOM)
