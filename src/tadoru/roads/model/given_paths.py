"""Draw link times, given every trip's path."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats
from tadoru.progress import announcing
from tadoru.roads.model.detours import detours, is_blind
from tadoru.roads.model.features import Scales, features_of
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.problem import problem_of
from tadoru.roads.model.structure import Structure, facts_of
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.avoidance import avoidance
from tadoru.roads.trips.choice import Choice
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.inference import Inference, Schedule
from tadoru.sums.hierarchy.model import Posterior

# At an effort of 1. Where sweeps are long, few are spared beyond the standard; where brief, many.
_USUAL, _LEAN = Schedule(rounds=24, thin=3), Schedule(rounds=20, thin=2)
_ROUGH = Schedule(rounds=8, thin=1, draws=16)
_LONG_SWEEP_S, _BRIEF_SWEEP_S, _MOST_BONUS = 0.1, 2.5e-3, 4.0
_BUDGET_S = 30.0  # as reckoned, for a further run while the chains disagree
_REWARMING = 0.3  # of a warm-up, after a few more trips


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


def rough_model(evidence: Evidence, effort: Effort, start: Posterior | None) -> Model:
    """From a short run, which is enough to draw paths by."""
    structure, inference = _prepared(evidence, effort, start)
    schedule = _ROUGH._replace(rounds=math.ceil(_ROUGH.rounds * min(effort.scale, 1)))
    return _model(evidence, structure, inference, inference.run(schedule))


def converged_model(
    evidence: Evidence, effort: Effort, start: Posterior | None, *, is_warm: bool
) -> Model:
    """If it `is_warm`, the start's hyperparameters are already near those of these trips."""
    structure, inference = _prepared(evidence, effort, start)
    length = effort.scale * min(max(_BRIEF_SWEEP_S / inference.sweep_s, 1), _MOST_BONUS)
    rounds, thin, _ = _USUAL if inference.sweep_s < _LONG_SWEEP_S else _LEAN
    warming = length * (_REWARMING if is_warm else 1)
    schedule = Schedule(math.ceil(rounds * warming), math.ceil(thin * length))
    posterior = inference.converge(schedule, effort.scale * _BUDGET_S)
    return _model(evidence, structure, inference, posterior)


@announcing("Indexing the trips")
def _prepared(
    evidence: Evidence, effort: Effort, start: Posterior | None
) -> tuple[Structure, Inference]:
    network, trips, _, scales, choice, doubtful = evidence
    avoided = avoidance(choice) if choice else np.zeros(network.links)
    features = features_of(network, trips, scales, avoided, doubtful)
    groups = {column: pd.Index(values.unique()) for column, values in trips.groups.items()}
    facts = facts_of(network, trips, scales, bool(choice and choice.is_learnt))
    structure = Structure(network, scales, features, facts, groups)
    factors = detours(network, trips, trips.paths, scales.detour ** is_blind(trips))
    direct = replace(trips, totals=trips.totals / factors)
    return structure, Inference(problem_of(structure, direct), effort.seed, effort.workers, start)


def _model(
    evidence: Evidence, before: Structure, inference: Inference, posterior: Posterior
) -> Model:
    features = before.features
    features.reliefs[features.passes > 0] = inference.reliefs
    structure = Structure(before.network, before.scales, features, before.facts, before.groups)
    return Model(structure, evidence.trips, posterior, evidence.choice, evidence.timezone)
