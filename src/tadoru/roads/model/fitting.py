"""Fit a model, and add trips to one."""

import math

import numpy as np

from tadoru.arrays import Flags
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling
from tadoru.files.parts import Source
from tadoru.progress import announcing, long_call, progress_bar
from tadoru.roads.model.convergence import convergence
from tadoru.roads.model.effects import Structure
from tadoru.roads.model.features import NetworkFeatures, scales_of, surroundings_of
from tadoru.roads.model.fitted import Model
from tadoru.roads.network.detect import read_network
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.copies import copies
from tadoru.roads.trips.reading import read_trips
from tadoru.roads.trips.records import DEFAULT_MOST_SKIPPED, Reading, Trips
from tadoru.sums.hierarchy.gibbs import State
from tadoru.sums.hierarchy.sampler import Sampler

CHAINS, DRAWS = 4, 50  # in each chain
MOST_EFFORT = 1000.0

_THIN = 8  # sweeps between draws, at an effort of 1
_LONGER = 2  # times as many, in each further round while the chains disagree
_BUDGET = 7e9  # of Sampler.work, for one such round: about 90 s of one core
_REFRESH_GROWTH = 3
_WATCHED, _SMALL_SHIFT = 200, 1.0
_MOST_REFRESHED = 0.2  # new trips, as a share of the old, past which the chains are run anew


@long_call
def fit(
    network: object,
    trips: Source | Reading,
    *,
    spelling: Spelling | None = None,
    most_skipped: float = DEFAULT_MOST_SKIPPED,
    effort: float = 1.0,
    workers: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Learn every link's time. `network` is whatever `read_network` takes or gives.

    `effort` scales the number of sweeps. The result does not depend on the number of `workers`.
    """
    if not 0 < effort <= MOST_EFFORT:
        raise InputError(f"effort must be above 0 and at most {MOST_EFFORT:g}, not {effort}")
    roads = read_network(network, spelling=spelling)
    reading = trips.on(roads) if isinstance(trips, Reading) else read_trips(trips, roads, spelling)
    usable = reading.on_local_clock().checked(most_skipped)
    features = NetworkFeatures(roads, scales_of(roads, usable), surroundings_of(roads, usable))
    structure = Structure.for_trips(features, usable)
    sampler = _sampler(structure, usable, seed, workers)
    states, thin = sampler.start(CHAINS), math.ceil(_THIN * effort)
    return _converged(sampler, states, thin, effort, structure, usable, reading)


@long_call
def update(
    model: Model,
    trips: Source | Reading,
    *,
    spelling: Spelling | None = None,
    most_skipped: float = DEFAULT_MOST_SKIPPED,
    workers: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """A new model that has also learnt from these trips, starting from the old one's draws."""
    reading = model.read(trips, spelling)
    added = reading.on_local_clock().checked(most_skipped)
    every, earlier = model.trips.joined(added), model.posterior
    _refuse_repeats(model.trips, added, copies(every)[len(model.trips) :])
    sampler = _sampler(model.structure, every, seed, workers)
    share = len(added) / len(model.trips)
    states = sampler.resume(earlier)
    if share > _MOST_REFRESHED or sampler.has_misfits(states[0]):
        thin = min(earlier.thin, _LONGER * _THIN)
        return _converged(sampler, states, thin, 1.0, model.structure, every, reading)
    # The posterior moves by about sqrt(share) of its width, and `thin` sweeps cross that width.
    sweeps = math.ceil(earlier.thin * math.sqrt(share))
    while True:
        with progress_bar("Sweeps") as report:
            posterior = sampler.refresh(model.posterior, sweeps, report)
        before = model
        model = Model(model.structure, every, posterior, reading.timezone, reading.skipped)
        sweeps *= _REFRESH_GROWTH
        if sweeps > _REFRESH_GROWTH * earlier.thin or _shift(before, model, added) < _SMALL_SHIFT:
            return model


def _shift(before: Model, after: Model, trips: Trips) -> float:
    """How far the trips' estimates have moved, in posterior sds. News takes longer to sink in."""
    watched = trips.spread(_WATCHED)
    old, new = (
        np.log(model.trip_draws(watched.paths, watched.minutes)) for model in (before, after)
    )
    return float(np.sqrt(np.mean((new.mean(axis=1) - old.mean(axis=1)) ** 2 / new.var(axis=1))))


@announcing("Indexing the trips")
def _sampler(structure: Structure, trips: Trips, seed: int, workers: int | None) -> Sampler:
    if seed < 0 or (workers is not None and workers < 1):
        raise InputError("the seed must be 0 or more, and workers 1 or more")
    sums = structure.sums_of_trips(trips.paths, trips.minutes, to_fit=True)
    typical = structure.features.scales.total
    return Sampler(structure.factors, sums, trips.totals, typical, [seed, len(trips)], workers)


def _converged(
    sampler: Sampler,
    states: list[State],
    thin: int,
    effort: float,
    structure: Structure,
    trips: Trips,
    reading: Reading,
) -> Model:
    again = False
    while True:
        with progress_bar("More sweeps, as the chains disagree" if again else "Sweeps") as report:
            posterior = sampler.run(states, DRAWS, thin, report, warm=again)
        model = Model(structure, trips, posterior, reading.timezone, reading.skipped)
        thin, again = thin * _LONGER, True
        if CHAINS * DRAWS * thin * sampler.work > effort * _BUDGET or convergence(model).converged:
            return model


def _refuse_repeats(old: Trips, new: Trips, copied: Flags) -> None:
    """Ids may start again in each file, so a repeat of one must also have the same time and total.

    With no start time a few can match by chance, so then it takes most of the new trips.
    """
    before, now = (
        {*zip(trips.ids[chosen], trips.minutes[chosen], trips.totals[chosen], strict=True)}
        for trips, chosen in ((old, np.isin(old.totals, new.totals)), (new, slice(None)))
    )
    same = before & now
    beyond_chance = 2 * len(same) > len(new) or any(minute != NO_TIME for _, minute, _ in same)
    if repeats := [trip_id for trip_id, _, _ in same] if beyond_chance else list(new.ids[copied]):
        raise InputError(
            f"{len(repeats):,} of these trips are duplicates of ones already in the model, such as "
            f"{quoted(min(repeats))}; counting them twice would make its intervals too narrow"
        )
