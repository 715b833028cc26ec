"""What is known of each link that may bear on its time, from the network and from the traffic."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, Rows, row_numbers
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.records import Trips, path_sums

NO_LINK = -1

_CELLS_PER_JOURNEY = 12  # small cells across a usual one
_NEARBY = 5  # links, each way


class Scales(NamedTuple):
    """Set by the first trips, so that no prior depends on a unit. Each is the median trip's."""

    total: float  # in seconds
    size: float  # the sum of its links' sizes
    spacing: float  # that over their number
    guess: float  # the sum of its links' first guesses, were it to take `total`
    journey: float  # the median journey's seconds
    cell: float  # a small map cell's side; 0 without coordinates
    detour: float = 1.0  # see detours.py


class Features(NamedTuple):
    """An entry for each link, but for the last three, which have one for each movement driven."""

    passes: Ints
    usual_exit: Ints  # the link that most trips went on to, or NO_LINK
    surroundings: Ints  # see _surroundings
    cells: Ints  # (links, 2): east and north, in small cells
    avoidance: Floats  # see trips/avoidance.py
    doubtful: Floats  # its passes on drawn paths, each by the share that another draw would alter
    reliefs: Floats  # of its delay and congestion; see Inference.reliefs
    exits_from: Ints
    exits_onto: Ints
    exits_taken: Ints  # how often


def scales_of(network: RoadNetwork, trips: Trips) -> Scales:
    sizes, guesses, links = (
        path_sums(trips.paths, figure)
        for figure in (network.sizes, network.first_guess, np.ones(network.links))
    )
    total, cell = float(np.median(trips.totals)), 0.0
    if network.has_points:
        across, steps = (
            np.median(trips.by_journey(figure))
            for figure in (path_sums(trips.paths, network.chords), links)
        )
        cell = float(across) / min(_CELLS_PER_JOURNEY, float(steps))
    return Scales(
        total,
        size=float(np.median(sizes)),
        spacing=float(np.median(sizes / links)),
        guess=total * float(np.median(guesses / trips.totals)),
        journey=float(np.median(trips.by_journey(trips.totals))),
        cell=cell,
    )


def features_of(
    network: RoadNetwork, trips: Trips, scales: Scales, avoidance: Floats, doubtful: Floats
) -> Features:
    links, onto = trips.paths.columns, next_links(trips.paths)
    taken = pd.Series(links * network.links + onto)[onto != NO_LINK].value_counts().sort_index()
    (exits_from, exits_onto), counts = (
        np.divmod(taken.index.to_numpy(np.int64), network.links),
        taken.to_numpy(np.int64),
    )
    usual_exit, order = np.full(network.links, NO_LINK), np.argsort(counts, kind="stable")
    usual_exit[exits_from[order]] = exits_onto[order]
    cells = np.zeros((network.links, 2), np.int64)
    if scales.cell:
        middles = network.plane[network.ends].mean(axis=0) - np.nanmin(network.plane, axis=0)
        cells[:] = np.nan_to_num(middles / scales.cell).clip(max=2**20)
    passes = np.bincount(links, minlength=network.links)
    surroundings = _surroundings(network, trips.paths, passes)
    return Features(
        passes,
        usual_exit,
        surroundings,
        cells,
        avoidance,
        doubtful,
        np.ones(network.links),
        exits_from,
        exits_onto,
        counts,
    )


def next_links(paths: Rows) -> Ints:
    """For each entry; NO_LINK for the last of its path."""
    onto = np.roll(paths.columns, -1)
    onto[paths.offsets[1:] - 1] = NO_LINK
    return onto


def _surroundings(network: RoadNetwork, paths: Rows, passes: Ints) -> Ints:
    """How long the links are that trips drive before and after each link, in half-octaves.

    Where there are no classes, this tells a highway from a street. An unseen link has only its own.
    """
    offsets, links, _ = paths
    trip, entry = row_numbers(offsets), np.arange(len(links))
    first = np.maximum(entry - _NEARBY, offsets[trip])
    last = np.minimum(entry + _NEARBY + 1, offsets[trip + 1])
    along = np.append(0, np.cumsum(network.sizes[links]))
    summed = np.bincount(
        links, np.log2(1 + (along[last] - along[first]) / (last - first)), network.links
    )
    octaves = np.where(passes > 0, summed / np.maximum(passes, 1), np.log2(1 + network.sizes))
    return (2 * octaves).astype(np.int64)
