"""Fit a model, and add trips to one."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, whole_number
from tadoru.errors import InputError, quoted
from tadoru.files.cells import Spelling
from tadoru.files.names import listed
from tadoru.files.parts import Source
from tadoru.progress import announcing, long_call
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.features import features_of, scales_of
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.limits import check_memory
from tadoru.roads.model.problem import problem_of
from tadoru.roads.model.structure import Structure, facts_of
from tadoru.roads.network.detect import read_network
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import log
from tadoru.roads.trips.avoidance import avoidance
from tadoru.roads.trips.choice import Choice, learn_choice, refresh_choice
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.copies import copies
from tadoru.roads.trips.reading import read_trips
from tadoru.roads.trips.records import DEFAULT_MOST_SKIPPED, Reading, Trips
from tadoru.sums.hierarchy.inference import Inference, Schedule

MOST_EFFORT = 1000.0

# At an effort of 1. Where sweeps are long, few are spared beyond the standard; where brief, many.
_USUAL, _LEAN = Schedule(rounds=24, thin=3), Schedule(rounds=20, thin=2)
_LONG_SWEEP_S, _BRIEF_SWEEP_S, _MOST_BONUS = 0.1, 2.5e-3, 4.0
_BUDGET_S = 30.0  # as reckoned, for a further run while the chains disagree
_REMARKABLE_SHARE = 0.1
_FEW_MORE = 0.2  # new trips, as a share of the old, that move the hyperparameters little
_REWARMING = 0.3  # of a warm-up, for those


@long_call
def fit(
    network: object,
    trips: Source | Reading,
    *,
    by: str | Sequence[str] = (),
    spelling: Spelling | None = None,
    most_skipped: float = DEFAULT_MOST_SKIPPED,
    effort: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Learn every link's time. `network` is whatever `read_network` takes or gives.

    `by` names columns of groups, such as vehicle types, which each get an effect. `effort` scales
    the number of sweeps. The result does not depend on the number of `workers`.
    """
    if not 0 < effort <= MOST_EFFORT:
        raise InputError(f"effort must be above 0 and at most {MOST_EFFORT:g}, not {effort}")
    roads = read_network(network, spelling=spelling)
    if isinstance(trips, Reading):
        reading = trips.on(roads, by=listed(by))
    else:
        reading = read_trips(trips, roads, spelling, by=by)
    usable = reading.on_local_clock().checked(most_skipped)
    model = fitted(roads, usable, reading.timezone, effort=effort, workers=workers, seed=seed)
    model.skipped = reading.skipped
    warn_if_unconverged(model)
    return model


@long_call
def update(
    model: Model,
    trips: Source | Reading,
    *,
    spelling: Spelling | None = None,
    most_skipped: float = DEFAULT_MOST_SKIPPED,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """A new model that has also learnt from these trips, starting from the old one's draws."""
    reading = model.read(trips, spelling)
    added = reading.on_local_clock().checked(most_skipped)
    every = model.trips.joined(added)
    _refuse_repeats(model.trips, added, copies(every)[len(model.trips) :])
    earlier = model if len(added) <= _FEW_MORE * len(model.trips) else None
    newer = fitted(
        model.network, every, reading.timezone, workers=workers, seed=seed, earlier=earlier
    )
    newer.skipped = reading.skipped
    warn_if_unconverged(newer)
    return newer


def fitted(
    network: RoadNetwork,
    trips: Trips,
    timezone: str | None,
    *,
    effort: float = 1.0,
    workers: int | None = None,
    seed: int = 0,
    earlier: Model | None = None,
) -> Model:
    """An `earlier` model must have been fitted to the first of these trips."""
    whole_number(seed, "the seed", 0)
    check_memory(network, trips)
    choice = _choice(network, trips, seed, earlier) if network.has_nodes else None
    with announcing("Indexing the trips"):
        scales = earlier.structure.scales if earlier else scales_of(network, trips)
        avoided = avoidance(choice) if choice else np.zeros(network.links)
        features = features_of(network, trips, scales, avoided)
        groups = {column: pd.Index(values.unique()) for column, values in trips.groups.items()}
        structure = Structure(network, scales, features, facts_of(network, trips, scales), groups)
        inference = Inference(
            problem_of(structure, trips), seed, workers, earlier.posterior if earlier else None
        )
    length = effort * min(max(_BRIEF_SWEEP_S / inference.sweep_s, 1), _MOST_BONUS)
    rounds, thin, _ = _USUAL if inference.sweep_s < _LONG_SWEEP_S else _LEAN
    warming = length * (_REWARMING if earlier else 1)
    schedule = Schedule(math.ceil(rounds * warming), math.ceil(thin * length))
    posterior = inference.converge(schedule, effort * _BUDGET_S)
    features.reliefs[features.passes > 0] = inference.reliefs
    structure = Structure(network, scales, features, structure.facts, groups)
    model = Model(structure, trips, posterior, choice, timezone)
    log(_remarks(model))
    return model


def _remarks(model: Model) -> tuple[str, ...]:
    if model.structure.facts & {"pieces", "journeys"} == {"pieces"}:
        return (
            "the trips last about one time whatever their length, so they are taken for "
            "pieces of journeys; a journey_id would say whose",
        )
    if (share := model.timer.besides_links) > _REMARKABLE_SHARE:
        return (
            f"the trips take {share:.0%} longer than their links, as if starting and stopping "
            "took time; if they are pieces of journeys, give them a journey_id",
        )
    return ()


@announcing("Learning the drivers' routes")
def _choice(network: RoadNetwork, trips: Trips, seed: int, earlier: Model | None) -> Choice:
    if earlier and earlier.choice:
        trips = trips.take(np.arange(len(earlier.trips), len(trips)))
    if trips.journeys.max() + 1 < len(trips):
        trips = trips.take(np.lexsort((trips.minutes, trips.journeys)))
    driven = Movements(network), trips.paths, trips.journeys, seed
    return (
        refresh_choice(earlier.choice, *driven)
        if earlier and earlier.choice
        else learn_choice(*driven)
    )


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
