"""Put a model's trips in the form that the sampler takes."""

import numpy as np
import pandas as pd
from scipy import sparse

from tadoru.arrays import Flags, Floats, Ints, Rows, identity_rows
from tadoru.roads.model.ends import OFFSETS
from tadoru.roads.model.items import DELAY
from tadoru.roads.model.structure import DISRUPTION, JOURNEY, Structure
from tadoru.roads.model.times import exits_of
from tadoru.roads.trips.clock import HOUR, period_of
from tadoru.roads.trips.records import Trips
from tadoru.sums.hierarchy.design import as_matrix, weighted
from tadoru.sums.hierarchy.inference import Problem
from tadoru.sums.hierarchy.model import NO_LEVEL, Sums
from tadoru.sums.hierarchy.noise import NoiseModel
from tadoru.sums.hierarchy.sampler import Watched

_WATCHED = 100  # trips, and links
_TILE = 4  # small cells
_LEAST_STOP = 1.2  # of a usual journey's time, for a stop to be a long one


def problem_of(structure: Structure, trips: Trips, known: Floats, is_disrupted: Flags) -> Problem:
    """`known` has the seconds of each trip that come of changes."""
    trips = trips.take(order := _by_place(structure, trips))
    terms, keys = [], structure.time_keys(trips.minutes, to_fit=True)
    for name in structure.terms:
        term, own = structure.along(name, trips.paths, period_of(trips.minutes))
        terms.append(term)
        keys |= own
    for column, values in trips.groups.items():
        keys |= structure.group_keys(column, values)
    if pieces := JOURNEY in structure.numbers:
        keys[structure.numbers[JOURNEY]] = (
            trips.journeys if "journeys" in structure.facts else np.full(len(trips), NO_LEVEL)
        )
    if DISRUPTION in structure.numbers:
        hours = np.where(is_disrupted[order], trips.minutes // HOUR, NO_LEVEL)
        keys[structure.numbers[DISRUPTION]] = hours
    offsets, covariates = structure.offsets_and_covariates(trips.paths, trips.minutes)
    sums, scales = (
        Sums(terms, [keys[f] for f in sorted(keys)], offsets, covariates),
        structure.scales,
    )
    return Problem(
        structure.factors,
        sums,
        trips.totals / scales.total,
        NoiseModel(covariates, _LEAST_STOP * scales.journey / scales.total, pieces),
        np.array(list(OFFSETS.values()))[: len(offsets)],
        Watched(_spread(len(trips)), _link_times(structure, sums)),
        np.concatenate(
            [
                keys[0].searchsorted(structure.links_of(name, keys[t]))
                for t, name in enumerate(structure.terms)
            ]
        ),
        known[order] / scales.total,
    )


def _by_place(structure: Structure, trips: Trips) -> Ints:
    """An order in which a link's trips lie near each other, so that a sweep stays in the cache."""
    offsets, links, _ = trips.paths
    middles = links[(offsets[:-1] + offsets[1:]) // 2]
    east, north = (structure.features.cells[middles] // _TILE).T
    return np.lexsort((middles, north, east))


def _spread(count: int) -> Ints:
    return np.arange(min(count, _WATCHED)) * count // min(count, _WATCHED)


def _link_times(structure: Structure, sums: Sums) -> Rows:
    """For some of the links that trips use, the items of their drive and their delays."""
    drives = _spread(len(used := sums.keys[0]))
    matrix = as_matrix(identity_rows(len(drives))._replace(columns=drives), len(used))
    if DELAY in structure.terms:
        offsets, onto, shares = exits_of(structure, used[drives])
        wanted = structure.own_keys(DELAY, used[drives].repeat(np.diff(offsets)), onto)
        known = sums.keys[structure.terms.index(DELAY)]
        places = pd.Index(known).get_indexer(pd.Index(wanted))
        delays = as_matrix(
            Rows(offsets, places.clip(0), shares * (places >= 0)), max(len(known), 1)
        )
        matrix = sparse.hstack([matrix, delays], format="csr")
        matrix.eliminate_zeros()
    return weighted(matrix)
