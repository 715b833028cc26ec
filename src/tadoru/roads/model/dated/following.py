"""Find the day's traffic from trips' residuals."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tadoru.arrays import Floats, Ints, join_each, take_each
from tadoru.roads.model.dated.episodes import likeliest_episodes
from tadoru.roads.model.dated.incidents import are_jammed
from tadoru.roads.model.dated.residuals import EFFICIENCY, Residuals, robust_weights
from tadoru.roads.model.dated.series import Passes
from tadoru.roads.model.dated.traffic import LONGEST_MEMORY, SLOT, Slots, Traffic
from tadoru.roads.model.fitted import Model
from tadoru.roads.trips.clock import DAY, NO_TIME
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.inference import coded
from tadoru.sums.hierarchy.model import Noise
from tadoru.sums.hierarchy.noise import STOP

_USUAL_SD, _USUAL_MEMORY, _PRIOR_SPREAD = 0.05, 6.0, 0.8  # their priors are log-normal
_SDS = _USUAL_SD * 1.25 ** np.arange(-9, 7)
_MEMORIES = LONGEST_MEMORY / 1.7 ** np.arange(5)
_DOUBT_AFTER_A_DATE = 0.1  # from few dates, the sd may be far too small
_MOST_SKEW = 0.3  # of the noise's scale
_NEAR = 180  # minutes
_NEIGHBOURS, _MORE_FOR_STOPS = 3, 50  # journeys on each side; and more, by the share that stop
_ROUNDS = 3
_CALM_SDS, _NEARLY_ALL, _SAYS_NOTHING = 2.0, 0.8, 10.0


class _Journeys(NamedTuple):
    """Those with a start time, in order of it."""

    minutes: Ints
    logs: Floats  # of the total over its median
    scales: Floats
    shares: Any  # (journeys, trips): each piece's part of the mean
    stops: float  # the share of trips that have a long one


def learnt_traffic(model: Model, trips: Trips, residuals: Residuals) -> Traffic:
    """With the sd and the memory that make these residuals likeliest."""

    def learnt(journeys: _Journeys) -> Traffic:
        rough = Traffic(_first_slots(journeys, _USUAL_SD), _USUAL_SD, _USUAL_MEMORY, 0.0)
        centre = _centre(journeys._replace(logs=journeys.logs - rough.before_now(journeys.minutes)))
        journeys, traffic = (
            journeys._replace(logs=journeys.logs - centre),
            replace(rough, centre=centre),
        )
        traffic = _tuned(replace(traffic, slots=_settled(journeys, traffic)))
        return replace(traffic, slots=_settled(journeys, traffic, residuals.deviations))

    return _without_jams(learnt, model, trips, residuals)


def followed(model: Model, trips: Trips, residuals: Residuals) -> Traffic:
    """The model's, with these trips' slots made afresh. Those must have no other trips."""
    traffic = model.traffic
    assert traffic

    def renewed(journeys: _Journeys) -> Traffic:
        journeys = journeys._replace(logs=journeys.logs - traffic.centre)
        fresh = _settled(journeys, traffic, residuals.deviations)
        kept = take_each(traffic.slots, ~np.isin(traffic.slots.numbers, fresh.numbers))
        both = join_each([kept, fresh])
        return replace(traffic, slots=take_each(both, np.argsort(both.numbers)))

    return _without_jams(renewed, model, trips, residuals)


def passes_in(residuals: Residuals, logs: Floats | float) -> Passes:
    """In traffic of these log factors."""
    factors, scales = np.exp(logs + residuals.skews), np.hypot(residuals.scales, residuals.luck)
    paces, medians = factors * residuals.paces, factors * residuals.means
    return Passes(residuals.minutes // DAY, paces, residuals.totals, medians, scales)


def _without_jams(
    find: Callable[[_Journeys], Traffic], model: Model, trips: Trips, residuals: Residuals
) -> Traffic:
    noise, passes = model.posterior.variances.noise, model.structure.features.passes
    traffic = find(_joined(residuals, noise))
    # One street's trips may have made an era of their own, so all are set beside the commonest.
    usual = (
        np.median((model.traffic or traffic).eras.at(model.trips.minutes // DAY)) + traffic.centre
    )
    unusual = traffic.means(trips.minutes) + traffic.centre - usual
    unusual[(abs(unusual) < _CALM_SDS * traffic.sd) | (trips.minutes == NO_TIME)] = 0
    calm, is_local = (
        passes_in(residuals, float(usual)),
        passes < _NEARLY_ALL * model.posterior.totals,
    )
    if not (is_jammed := are_jammed(calm, trips.paths, unusual, is_local)).any():
        return traffic
    totals = np.where(is_jammed, calm.expected, residuals.totals)
    scales = np.where(is_jammed, _SAYS_NOTHING, residuals.scales)
    return find(_joined(residuals._replace(totals=totals, scales=scales), noise))


def _joined(residuals: Residuals, noise: Noise) -> _Journeys:
    timed = np.flatnonzero(residuals.minutes != NO_TIME)
    # A journey of hours says something of each, so its pieces are joined only within a slot.
    slots, journeys = residuals.minutes[timed] // SLOT, residuals.journeys[timed]
    _, firsts, rows = np.unique(slots * (journeys.max() + 1) + journeys, True, True)
    means = np.bincount(rows, residuals.means[timed])
    shape, parts = (len(means), len(residuals.means)), residuals.means[timed] / means[rows]
    shares = sparse.csr_array((parts.astype(np.float32), (rows, timed)), shape)
    logs = np.log(np.bincount(rows, residuals.totals[timed]) / means)
    logs -= shares**2 @ residuals.skews
    spanned = np.bincount(journeys[firsts])[journeys[firsts]]  # slots that share one luck
    scales = np.sqrt(shares**2 @ residuals.scales**2 + spanned * (shares @ residuals.luck) ** 2)
    stops = float(noise.weights[STOP:].sum())
    return _Journeys(residuals.minutes[timed][firsts], logs, scales, shares, stops)


def _centre(journeys: _Journeys) -> float:
    centre, most = float(np.median(journeys.logs)), _MOST_SKEW * np.median(journeys.scales)
    for _ in range(_ROUNDS):
        weights = robust_weights((journeys.logs - centre) / journeys.scales) / journeys.scales**2
        centre = float(np.average(journeys.logs, weights=weights))
    return float(np.clip(centre, -most, most))


def _first_slots(journeys: _Journeys, sd: float) -> Slots:
    """Weighed about a running median. About 0, a very slow hour would pass for so many stops."""
    each_side = _NEIGHBOURS + int(_MORE_FOR_STOPS * journeys.stops)
    steps = np.arange(-each_side, each_side + 1)
    places = np.arange(len(journeys.logs))[:, None] + steps
    near = places.clip(0, len(places) - 1)
    is_near = (near == places) & (abs(journeys.minutes[near] - journeys.minutes[:, None]) < _NEAR)
    return _slots(journeys, np.median(journeys.logs[near] * is_near, axis=1), sd)


def _settled(journeys: _Journeys, traffic: Traffic, deviations: Floats | None = None) -> Slots:
    slots = _first_slots(journeys, traffic.sd)
    for last in np.arange(_ROUNDS) == _ROUNDS - 1:
        means = replace(traffic, slots=slots).means(journeys.minutes)
        slots = _slots(journeys, means, traffic.sd, deviations if last else None)
    return slots


def _slots(
    journeys: _Journeys, means: Floats, sd: float, deviations: Floats | None = None
) -> Slots:
    """A step of Fisher scoring, from these means of the traffic.

    Within the traffic's own range no trip is an outlier, however precise the others are.
    """
    misses, noise = journeys.logs - means, journeys.scales**2
    weights = robust_weights(misses / np.sqrt(noise + sd**2))
    efficiency = 1 - (1 - EFFICIENCY) * noise / (noise + sd**2)
    precisions = efficiency / (noise / weights + (1 / weights - 1).clip(0) * sd**2)
    numbers, rows = np.unique_inverse(journeys.minutes // SLOT)
    summed = np.bincount(rows, precisions)
    averaging = sparse.csr_array((precisions / summed[rows], (rows, np.arange(len(rows)))))
    residuals = (averaging @ (means + misses / efficiency))[:, None]
    if deviations is not None:
        residuals = residuals - (averaging @ journeys.shares).astype(np.float32) @ deviations
    return Slots(numbers, summed, *coded(residuals.astype(np.float32).T[..., None], np.int8))


def _tuned(traffic: Traffic) -> Traffic:
    slots = traffic.slots
    seen = slots.gaps, slots.precisions, slots.centres - traffic.eras.at(slots.days)
    episodes = np.zeros_like(slots.numbers)

    def log_posterior(process: tuple[float, float]) -> float:
        scores = np.log(np.divide(process, (_USUAL_SD, _USUAL_MEMORY))) / _PRIOR_SPREAD
        return likeliest_episodes(*seen, *process, episodes) - float(scores @ scores) / 2

    sd, memory = max(product(_SDS.tolist(), _MEMORIES.tolist()), key=log_posterior)
    dates = len(np.unique(slots.days))
    return replace(traffic, sd=float(np.hypot(sd, _DOUBT_AFTER_A_DATE / dates**0.5)), memory=memory)
