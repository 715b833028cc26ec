"""What a whole trip may take besides its links, and what its noise may depend on."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.roads.model.features import Scales
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import DAY, NO_TIME, is_weekend
from tadoru.roads.trips.records import path_sums

# Each offset's name, and the sd of its coefficient's prior.
OFFSETS = {"first link": 0.3, "last link": 0.3, "starting and stopping": 0.3, "turning back": 0.5}

_ROUND_TRIP = 0.5  # directness, below which a trip has probably called somewhere


class Outlines(NamedTuple):
    """All that matters of some paths' shapes."""

    links: Ints  # (2, paths): the first and the last
    shares: Floats  # (2, paths): of those, that are driven
    counts: Ints | Floats  # of their links
    sizes: Floats
    chords: Floats  # summed along them


def _outlines(network: RoadNetwork, scales: Scales, paths: Rows) -> Outlines:
    entries = np.array([paths.offsets[:-1], paths.offsets[1:] - 1])
    sizes = path_sums(paths, network.sizes)
    chords = path_sums(paths, network.chords) if scales.cell else sizes
    return Outlines(
        paths.columns[entries], paths.weights[entries], np.diff(paths.offsets), sizes, chords
    )


class Shape:
    """Of some paths."""

    def __init__(self, network: RoadNetwork, scales: Scales, paths: Rows | Outlines) -> None:
        self._network, self._scales = network, scales
        outlines = paths if isinstance(paths, Outlines) else _outlines(network, scales, paths)
        self._links, self._shares, self._counts, self._size, chords = outlines
        self._directness = np.ones(len(self._size))
        if scales.cell:
            tails, heads = (network.ends[k].take(self._links[k]) for k in range(2))
            across = network.plane.take(heads, axis=0) - network.plane.take(tails, axis=0)
            self._directness = np.fmin(np.hypot(*across.T) / (chords + 1e-9 * scales.cell), 1)

    def offsets(self) -> Floats:
        """In the order of OFFSETS. A trip that gives its end links' fractions has exact ends."""
        is_vague = (self._shares == 1).all(axis=0)
        end_links = self._network.first_guess[self._links] / self._scales.guess
        detour = np.maximum(_ROUND_TRIP - self._directness, 0) * self._size / self._scales.size
        return np.vstack([end_links * is_vague, is_vague, detour])

    def covariates(self) -> list[Floats]:
        """Each is near 0 for a usual trip."""
        ends = self._network.sizes[self._links] * self._shares
        spacing = self._size / self._counts / self._scales.spacing
        usual_share = min(2 * self._scales.spacing / self._scales.size, 1)
        found = [
            2 * (np.minimum(ends.sum(axis=0) / self._size, 1) - usual_share),
            np.log(spacing).clip(-2, 2),
        ]
        found.append(np.log(self._size / self._scales.size).clip(-1.5, 1.5))
        return [*found, self._directness - 0.7] if self._scales.cell else found


def clock_covariates(minutes: Ints) -> list[Floats]:
    angle, timed = minutes * (2 * np.pi / DAY), 0.5 * (minutes != NO_TIME)
    waves = [wave(cycles * angle) for cycles in (1, 2) for wave in (np.sin, np.cos)]
    return [timed * each for each in (*waves, is_weekend(minutes))]
