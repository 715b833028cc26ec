"""Draw the paths that were not seen, given link times; and alternate that with drawing the times.

Each trip keeps its path, or takes one of a few fresh draws of route choice, in proportion to the
likelihood of its time and distance. That is a Gibbs step, by importance resampling.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows, join_rows, take_rows
from tadoru.cluster import open_workers
from tadoru.progress import progress_bar, showing_progress
from tadoru.roads.model.detours import detours, distance_log_likelihood, is_blind, usual_detour
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.given_paths import Effort, Evidence, rough_model
from tadoru.roads.model.times import Conditions, Timer
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.choice import assumed_choice
from tadoru.roads.trips.proposals import Proposals, replaced, unshared
from tadoru.roads.trips.records import Trips

_ROUNDS, _FRESH = 5, 3  # and routes for each trip, in each
_MOST_IN_ROUNDS = 100_000  # trips; the rest have their paths drawn just once, at the end
_BATCH, _LEAST_DRIVERS = 4096, 32  # trips that are timed together; and that many tastes in each
_STEPS_PER_TRIP = 2000  # whose tastes take as long to draw as one route takes to find
_AMPLE_DOUBT = 0.1  # where routes differ less than this, there is little room for detours


class _Drawn(NamedTuple):
    paths: Rows
    doubts: Floats  # the share of each that another draw does not have
    residuals: Floats  # log time, over that of the fresh draws


def with_paths_drawn(evidence: Evidence, effort: Effort) -> tuple[Evidence, Model]:
    """And a rough model, from which to start."""
    movements, every = Movements(evidence.network), evidence.trips
    some = evidence._replace(trips=_some_journeys(every))
    rounds, posterior = math.ceil(_ROUNDS * min(effort.scale, 4)), None
    with progress_bar("Rounds of drawing paths") as report:
        for done in range(rounds):
            with showing_progress(done == rounds - 1 and some.trips is not every):
                model = rough_model(some, effort._replace(seed=effort.seed + done), posterior)
                if not (some.choice and some.choice.is_learnt):
                    some = some._replace(choice=assumed_choice(movements, model.timer.link_means()))
                if done == rounds - 1 and len(some.trips) < len(every):
                    some = some._replace(trips=every)
                rng, posterior = np.random.default_rng([effort.seed, done]), model.posterior
                some = redrawn(some, model.timer, movements, 0, rng, effort.workers)
            report(done + 1, rounds)
    return some, model


def redrawn(
    evidence: Evidence,
    timer: Timer,
    movements: Movements,
    first: int,
    rng: np.random.Generator,
    workers: int | None,
) -> Evidence:
    """With a new draw of each open path from the `first` trip on. From 0, it replaces them all."""
    trips, scales, network = evidence.trips, evidence.scales, evidence.network
    if not len(chosen := rng.permutation(first + np.flatnonzero(trips.is_open[first:]))):
        return evidence
    assert evidence.choice
    blind = is_blind(trips)
    task = partial(
        _draw, Proposals(movements, evidence.choice.costs), timer.rough, movements, trips
    )
    batches = np.array_split(chosen, -(-len(chosen) // _BATCH))
    items = zip(
        batches, (scales.detour ** blind[b] for b in batches), rng.spawn(len(batches)), strict=True
    )
    results: dict[int, _Drawn] = {}
    with open_workers(workers, None, threads=True) as crew, progress_bar("Paths") as report:
        for leader, drawn in crew.map(lambda item: (item[0][0], task(*item)), items):
            results[leader] = drawn
            report(len(results), len(batches))
    each, doubts, residuals = zip(*(results.pop(batch[0]) for batch in batches), strict=True)
    paths, doubt, residual = join_rows(each), np.concatenate(doubts), np.concatenate(residuals)
    doubtful = np.bincount(paths.columns, doubt.repeat(np.diff(paths.offsets)), network.links)
    if not first and (own := blind[chosen]).any():
        room = min(doubt[own].mean() / _AMPLE_DOUBT, 1)
        scales = scales._replace(detour=usual_detour(residual[own]) ** room)
    return evidence._replace(
        trips=replace(trips, paths=replaced(trips.paths, chosen, paths)),
        scales=scales,
        doubtful=doubtful + evidence.doubtful * (first > 0),
    )


def _draw(
    proposals: Proposals,
    timer: Timer,
    movements: Movements,
    every: Trips,
    chosen: Ints,
    usual: Floats,
    rng: np.random.Generator,
) -> _Drawn:
    trips, network = every.take(chosen), movements.network
    drivers = min(_LEAST_DRIVERS, max(len(trips) * _STEPS_PER_TRIP // len(movements.step_link), 1))
    parts = [
        proposals.routes(
            take_rows(trips.paths, own), [proposals.tastes(rng) for _ in range(_FRESH)]
        )
        for own in np.array_split(np.arange(len(trips)), min(drivers, len(trips)))
    ]
    options = [trips.paths, *map(join_rows, zip(*parts, strict=True))]
    conditions, logs, scores = Conditions(trips.minutes, trips.groups), [], []
    for paths in options:
        means = timer.trip_draws(paths, conditions).mean(axis=1, dtype=np.float64)
        direct = trips.totals / detours(network, trips, paths, usual)
        logs.append(np.log(trips.totals / means))
        scores.append(
            timer.log_likelihood(paths, conditions, means, direct)
            + np.log(direct)
            + distance_log_likelihood(network, trips, paths)
        )
    best = np.argmax(scores + rng.gumbel(size=np.shape(scores)), axis=0)
    paths = take_rows(join_rows(options), best * len(trips) + np.arange(len(trips)))
    return _Drawn(paths, unshared(options[1], options[2], network.sizes), np.mean(logs[1:], axis=0))


def _some_journeys(trips: Trips) -> Trips:
    if len(trips) <= _MOST_IN_ROUNDS:
        return trips
    is_kept = np.random.default_rng(0).random(len(trips)) < _MOST_IN_ROUNDS / len(trips)
    is_kept[trips.journeys[trips.is_open.argmax()]] = True
    return trips.take(np.flatnonzero(is_kept[trips.journeys]))
