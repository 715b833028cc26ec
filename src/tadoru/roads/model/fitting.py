"""Fit a model, and add trips to one."""

from collections.abc import Sequence

import numpy as np

from tadoru.arrays import take_rows, whole_number
from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.names import listed
from tadoru.files.parts import Source
from tadoru.progress import announcing, long_call
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.dated.pending import may_wait, with_pending
from tadoru.roads.model.detours import is_blind
from tadoru.roads.model.features import scales_of
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.given_paths import Effort, Evidence, converged_model
from tadoru.roads.model.given_times import redrawn, with_paths_drawn
from tadoru.roads.model.limits import check_memory
from tadoru.roads.network.detect import read_network
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import log
from tadoru.roads.trips.choice import Choice, learn_choice, refresh_choice
from tadoru.roads.trips.inputs import read_inputs
from tadoru.roads.trips.overlap import refuse_overlap
from tadoru.roads.trips.records import DEFAULT_MOST_SKIPPED, Reading, Trips
from tadoru.roads.trips.speeds import KMH

MOST_EFFORT = 1000.0

_REMARKABLE_SHARE = 0.1
_BRISK_WALK = 1.8  # metres a second
_FEW_MORE = 0.2  # new trips, as a share of the old, that move the hyperparameters little
_ENOUGH_SEEN, _ENOUGH_SEEN_SHARE = 1000, 0.1  # either, of trips with paths, shows drivers' choices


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
    whole_number(seed, "the seed", 0)
    if isinstance(trips, Reading):
        reading = trips.on(read_network(network, spelling=spelling), by=listed(by))
    else:
        reading = read_inputs(
            network, trips, spelling=spelling, by=by, workers=workers, scheduler=scheduler
        )
    reading.on_local_clock().checked(most_skipped)
    if reading.rematch and reading.pieces and reading.pieces.is_open.any():
        choice = _learnt_choice(reading.network, reading.trips, seed, None)
        reading = reading.rematch(choice.costs) if choice else reading
    usable = _to_learn_from(reading, most_skipped)
    model = fitted(reading.network, usable, reading.timezone, Effort(effort, workers, seed))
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
    full: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """A new model that has also learnt from these trips.

    A few trips that say little of any link move only the day's traffic, which is quick. Otherwise,
    or if `full`, the links are sampled again from the old model's draws.
    """
    whole_number(seed, "the seed", 0)
    reading = model.read(trips, spelling, workers=workers, scheduler=scheduler)
    added = _to_learn_from(reading, most_skipped)
    every = model.trips.joined(added)
    refuse_overlap(model.network, model.trips, added, every)
    effort, newer = Effort(1.0, workers, seed), None
    if not full and may_wait(model, every):
        drawn = _continued(model, every, model.timezone, model.choice, effort, len(model.trips))
        newer = with_pending(model, drawn.trips)
    if not newer:
        is_near = len(every) <= (1 + _FEW_MORE) * model.posterior.totals
        newer = fitted(model.network, every, reading.timezone, effort, model if is_near else None)
    newer.timezone, newer.skipped = reading.timezone, reading.skipped
    warn_if_unconverged(newer)
    return newer


def _to_learn_from(reading: Reading, most_skipped: float) -> Trips:
    trips = reading.on_local_clock().checked(most_skipped)
    return trips if reading.pieces is None else reading.pieces


def fitted(
    network: RoadNetwork,
    trips: Trips,
    timezone: str | None,
    effort: Effort,
    earlier: Model | None = None,
) -> Model:
    """An `earlier` model must have been fitted to the first of these trips."""
    check_memory(network, trips)
    choice = _learnt_choice(network, trips, effort.seed, earlier)
    if earlier:
        choice, first = choice or earlier.choice, earlier.posterior.totals
        evidence = _continued(earlier, trips, timezone, choice, effort, first)
        model = converged_model(evidence, effort, earlier, is_warm=True)
    else:
        scales = scales_of(network, trips)
        evidence = Evidence(network, trips, timezone, scales, choice, np.zeros(network.links))
        rough = with_paths_drawn(evidence, effort) if trips.is_open.any() else (evidence, None)
        model = converged_model(rough[0], effort, rough[1], is_warm=False)
    log(_remarks(model))
    return model


def _continued(
    earlier: Model,
    trips: Trips,
    timezone: str | None,
    choice: Choice | None,
    effort: Effort,
    first: int,
) -> Evidence:
    """With the open paths drawn, from the `first` trip on."""
    scales, doubtful = earlier.structure.scales, earlier.structure.features.doubtful
    evidence = Evidence(earlier.network, trips, timezone, scales, choice, doubtful)
    if not trips.is_open[first:].any():
        return evidence
    movements, rng = earlier.route_costs.movements, np.random.default_rng(effort.seed)
    return redrawn(evidence, earlier.timer, movements, first, rng, effort.workers)


def _remarks(model: Model) -> tuple[str, ...]:
    network, scales = model.network, model.structure.scales
    if len(network.osm_nodes) and (speed := scales.size / scales.total) < min(
        _BRISK_WALK, np.median(network.sizes / network.first_guess) / 2
    ):
        return (f"the trips go at {KMH * speed:.1f} km/h; if they are on foot, give --mode walk",)
    if model.trips.is_open.all():
        return ()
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
def _learnt_choice(
    network: RoadNetwork, trips: Trips, seed: int, earlier: Model | None
) -> Choice | None:
    """None if there are no nodes, or too few paths were seen, or none that are new."""
    seen = np.flatnonzero(~is_blind(trips))
    if not network.has_nodes or len(seen) < min(_ENOUGH_SEEN, _ENOUGH_SEEN_SHARE * len(trips)):
        return None
    before = earlier.choice if earlier and earlier.choice and earlier.choice.is_learnt else None
    if earlier and before and not len(seen := seen[seen >= earlier.posterior.totals]):
        return None
    if trips.journeys.max() + 1 < len(trips):
        seen = seen[np.lexsort((trips.minutes[seen], trips.journeys[seen]))]
    paths = (
        trips.paths if np.array_equal(seen, np.arange(len(trips))) else take_rows(trips.paths, seen)
    )
    driven = Movements(network), paths, trips.journeys[seen], seed
    return refresh_choice(before, *driven) if before else learn_choice(*driven)
