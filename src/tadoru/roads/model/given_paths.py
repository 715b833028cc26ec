"""Draw link times, given every trip's path."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.progress import announcing
from tadoru.roads.model.dated.review import Unusual, nothing_unusual, reviewed
from tadoru.roads.model.detours import direct_totals
from tadoru.roads.model.features import Scales, features_of
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.problem import problem_of
from tadoru.roads.model.structure import DISRUPTION, Structure, facts_of
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.avoidance import avoidance
from tadoru.roads.trips.choice import Choice
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.inference import Inference, Schedule
from tadoru.sums.hierarchy.model import Posterior

# At an effort of 1. Where sweeps are long, few are spared beyond the standard; where brief, many.
_USUAL, _LEAN = Schedule(rounds=24, thin=3), Schedule(rounds=20, thin=2)
_ROUGH = Schedule(rounds=8, thin=1, draws=16)
_LONG_SWEEP_S, _BRIEF_SWEEP_S, _MOST_BONUS = 0.1, 2.5e-3, 4.0
_BUDGET_S = 30.0  # as reckoned, for a further run while the chains disagree
_REWARMING, _AFTER_ROUGH = 0.3, 0.67  # of a warm-up: after a few more trips; or after another fit
_MOST_FITS = 3


class Evidence(NamedTuple):
    """Trips with a path each, whether it was seen or drawn."""

    network: RoadNetwork
    trips: Trips
    timezone: str | None
    scales: Scales
    choice: Choice | None
    doubtful: Floats  # see Features


class Effort(NamedTuple):
    scale: float
    workers: int | None
    seed: int


def rough_model(
    evidence: Evidence, effort: Effort, start: Posterior | None, unusual: Unusual | None = None
) -> Model:
    """From a short run, which is enough to draw paths by, or to look for changes."""
    unusual = unusual or nothing_unusual(len(evidence.trips))
    structure, inference = _prepared(evidence, effort, start, unusual)
    schedule = _ROUGH._replace(rounds=math.ceil(_ROUGH.rounds * min(effort.scale, 1)))
    return _model(evidence, structure, inference, inference.run(schedule), unusual)


def converged_model(
    evidence: Evidence, effort: Effort, earlier: Model | None, *, is_warm: bool
) -> Model:
    """Alternate sampling with looking for changes and disruptions, until those stay as they are.

    If it `is_warm`, the earlier model's hyperparameters are already near those of these trips.
    """
    trips, warming = evidence.trips, _REWARMING if is_warm else 1.0
    unusual = nothing_unusual(len(trips))
    if is_warm and earlier:
        unusual = reviewed(earlier, trips, unusual, effort.seed).unusual
    elif (trips.minutes != NO_TIME).any():
        warming = 1.0 if earlier else _AFTER_ROUGH
        earlier, unusual = _roughly_settled(evidence, effort, earlier, unusual)
    for _ in range(_MOST_FITS):
        model = _sampled(evidence, effort, earlier.posterior if earlier else None, unusual, warming)
        review = reviewed(model, trips, unusual, effort.seed)
        if review.has_its_changes and review.has_its_disruptions:
            break
        earlier, unusual, warming = model, review.unusual, _AFTER_ROUGH
    return replace(model, changes=review.changes, traffic=review.traffic)


def _roughly_settled(
    evidence: Evidence, effort: Effort, rough: Model | None, unusual: Unusual
) -> tuple[Model, Unusual]:
    """Short runs first, since the chains of a model that lacks a change may never agree."""
    model = rough or rough_model(evidence, effort, None)
    for _ in range(_MOST_FITS):
        review = reviewed(model, evidence.trips, unusual, effort.seed)
        if review.has_its_changes:
            break
        model = rough_model(evidence, effort, model.posterior, unusual := review.unusual)
    return model, review.unusual


def _sampled(
    evidence: Evidence, effort: Effort, start: Posterior | None, unusual: Unusual, warming: float
) -> Model:
    structure, inference = _prepared(evidence, effort, start, unusual)
    length = effort.scale * min(max(_BRIEF_SWEEP_S / inference.sweep_s, 1), _MOST_BONUS)
    rounds, thin, _ = _USUAL if inference.sweep_s < _LONG_SWEEP_S else _LEAN
    schedule = Schedule(math.ceil(rounds * length * warming), math.ceil(thin * length))
    posterior = inference.converge(schedule, effort.scale * _BUDGET_S)
    return _model(evidence, structure, inference, posterior, unusual)


@announcing("Indexing the trips")
def _prepared(
    evidence: Evidence, effort: Effort, start: Posterior | None, unusual: Unusual
) -> tuple[Structure, Inference]:
    network, trips, _, scales, choice, doubtful = evidence
    avoided = avoidance(choice) if choice else np.zeros(network.links)
    features = features_of(network, trips, scales, avoided, doubtful)
    groups = {column: pd.Index(values.unique()) for column, values in trips.groups.items()}
    facts = facts_of(network, trips, scales, bool(choice and choice.is_learnt))
    if (is_disrupted := unusual.disrupted != 0).any():
        facts |= {DISRUPTION}
    structure = Structure(network, scales, features, facts, groups)
    factors = np.exp(unusual.disrupted + unusual.before_now)
    usual = replace(trips, totals=direct_totals(network, trips, scales.detour) / factors)
    return structure, Inference(
        problem_of(structure, usual, unusual.added, is_disrupted),
        effort.seed,
        effort.workers,
        start,
    )


def _model(
    evidence: Evidence,
    before: Structure,
    inference: Inference,
    posterior: Posterior,
    unusual: Unusual,
) -> Model:
    features = before.features
    features.reliefs[features.passes > 0] = inference.reliefs
    structure = Structure(before.network, before.scales, features, before.facts, before.groups)
    changes = unusual.changes.last_draws(posterior.draws)
    return Model(structure, evidence.trips, posterior, evidence.choice, evidence.timezone, changes)
