"""What is known of a trip, and of each pass along a link, that may bear on its time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows, row_numbers
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.records import Trips, path_sums

END = -1  # in place of the next link

_CELLS_PER_TRIP = 12  # small cells across a usual trip
_LARGE_CELL = 4  # in small ones
_NEARBY = 5  # links, each way
_CELL_ROW = 2**16
_TURN_EDGES = np.array([-2.6, -0.6, 0.6, 2.6])  # radians: back, right, straight on, left, back
_STRAIGHT_ON, _NO_TURN = 2, 4


class Scales(NamedTuple):
    """Set by the first trips, so that no prior depends on a unit."""

    total: float  # of the median trip, as are the rest
    size: float  # the sum of its links' sizes
    links: float
    guess: float  # the sum of its links' first guesses
    cell: float  # a small map cell's side; 0 without coordinates


def scales_of(network: RoadNetwork, trips: Trips) -> Scales:
    size, guess, links = (
        float(np.median(path_sums(trips.paths, figure)))
        for figure in (network.sizes, network.first_guess, np.ones(network.links))
    )
    cell = 0.0
    if network.has_points:
        cell = float(np.median(path_sums(trips.paths, _chords(network)))) / min(
            _CELLS_PER_TRIP, links
        )
    return Scales(float(np.median(trips.totals)), size, links, guess, cell)


def surroundings_of(network: RoadNetwork, trips: Trips) -> Ints:
    """How long the links are that trips drive before and after each link, in half-octaves.

    Where there are no classes, this tells a highway from a street. It is -1 for an unseen link.
    """
    offsets, links, _ = trips.paths
    trip, entry = row_numbers(offsets), np.arange(len(links))
    first = np.maximum(entry - _NEARBY, offsets[trip])
    last = np.minimum(entry + _NEARBY + 1, offsets[trip + 1])
    along = np.append(0, np.cumsum(network.sizes[links]))
    octaves = np.log2(1 + (along[last] - along[first]) / (last - first))
    passes, summed = (np.bincount(links, each, network.links) for each in (None, octaves))
    return np.where(passes > 0, 2 * summed // np.maximum(passes, 1), -1).astype(np.int64)


def _chords(network: RoadNetwork) -> Floats:
    tails, heads = network.plane[network.ends]
    chords: Floats = np.nan_to_num(np.linalg.norm(heads - tails, axis=1))
    return chords


class NetworkFeatures:
    """A network's features, with an entry for each link. Each is made when first asked for."""

    def __init__(self, network: RoadNetwork, scales: Scales, surroundings: Ints) -> None:
        self.network, self.scales, self.surroundings = network, scales, surroundings
        self.classes = network.classes.codes.astype(np.int64)
        self.limits = self.classes * network.links + network.limits.codes  # within a class

    @cached_property
    def chords(self) -> Floats:
        return _chords(self.network)

    @cached_property
    def headings(self) -> Floats:
        tails, heads = self.network.plane[self.network.ends]
        angles: Floats = np.nan_to_num(np.arctan2(*(heads - tails).T[::-1]))
        return angles

    @cached_property
    def small_cells(self) -> Ints:
        return self._cells(1)

    @cached_property
    def large_cells(self) -> Ints:
        return self._cells(_LARGE_CELL)

    @cached_property
    def flows(self) -> Ints:
        """A large cell and a quarter of the compass, which tells traffic into town from out."""
        quarter = ((self.headings + np.pi) // (np.pi / 2)).astype(np.int64) % 4
        return self.large_cells * 4 + quarter * self.network.directed

    @cached_property
    def junctions(self) -> Ints:
        """For each node: how many links enter and leave it, up to three of each."""
        nodes = len(self.network.node_ids)
        leaving, entering = (np.bincount(end, minlength=nodes) for end in self.network.ends)
        kinds: Ints = np.minimum(leaving, 3) * 4 + np.minimum(entering, 3)
        return kinds

    def _cells(self, side: int) -> Ints:
        middles = self.network.plane[self.network.ends].mean(axis=0)
        places = np.nan_to_num((middles - np.nanmin(self.network.plane, axis=0)) / self.scales.cell)
        east, north = (places // side % _CELL_ROW).astype(np.int64).T
        cells: Ints = east * _CELL_ROW + north
        return cells


@dataclass
class Passes:
    """Kinds of pass along a link. Where the next link is the link itself, it is not known."""

    features: NetworkFeatures
    link: Ints
    next_link: Ints  # or END
    is_first: Ints
    period: Ints

    @cached_property
    def role(self) -> Ints:
        """Whether it starts a trip, ends one, or both. An end link is often only partly driven."""
        kinds: Ints = self.is_first + 2 * (self.next_link == END)
        return kinds

    @cached_property
    def road_class(self) -> Ints:
        return self.features.classes[self.link]

    @cached_property
    def surroundings(self) -> Ints:
        return self.features.surroundings[self.link]

    @cached_property
    def flow(self) -> Ints:
        return self.features.flows[self.link]

    @cached_property
    def movement(self) -> Ints:
        return self.link * (self.features.network.links + 1) + self.next_link + 1

    @cached_property
    def class_change(self) -> Ints:
        onto = np.where(self.next_link == END, 0, self.features.classes[self.next_link] + 1)
        return self.road_class * (self.features.network.links + 1) + onto

    @cached_property
    def turn(self) -> Ints:
        """Which way it turns, at which kind of junction."""
        features, link, onto = self.features, self.link, self.next_link
        (tails, heads), directed = features.network.ends, features.network.directed
        node, angle = heads[link], features.headings[onto] - features.headings[link]
        if not (directed[link].all() and directed[onto].all()):
            backward = ~directed[link] & (node != tails[onto]) & (node != heads[onto])
            node = np.where(backward, tails[link], node)
            angle = angle + np.pi * (backward != (node != tails[onto]))
        way = _TURN_EDGES.searchsorted((angle + np.pi) % (2 * np.pi) - np.pi) % 4
        way[onto == link], way[onto == END] = _STRAIGHT_ON, _NO_TURN
        turn: Ints = way * 16 + features.junctions[node]
        return turn


@dataclass
class Journeys:
    """Whole trips."""

    features: NetworkFeatures
    paths: Rows
    minutes: Ints

    @cached_property
    def size(self) -> Floats:
        return path_sums(self.paths, self.features.network.sizes)

    @cached_property
    def end_entries(self) -> Ints:
        return np.array([self.paths.offsets[:-1], self.paths.offsets[1:] - 1])

    @cached_property
    def end_share(self) -> Floats:
        """Of its size, that of its first and last links."""
        ends = self.end_entries
        sizes = self.features.network.sizes[self.paths.columns[ends]] * self.paths.weights[ends]
        share: Floats = np.minimum((sizes[0] + sizes[1]) / self.size, 1)
        return share

    @cached_property
    def directness(self) -> Floats:
        """The distance between its ends, as a share of the distance along it."""
        network, (first, last) = self.features.network, self.paths.columns[self.end_entries]
        across = network.plane[network.ends[1, last]] - network.plane[network.ends[0, first]]
        along = path_sums(self.paths, self.features.chords) + 1e-9 * self.features.scales.cell
        share: Floats = np.fmin(np.hypot(across[:, 0], across[:, 1]) / along, 1)
        return share
