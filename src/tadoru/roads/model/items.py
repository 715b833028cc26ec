"""The three terms of a trip's time, and what their items are.

A pass along a link takes a *drive*; a *delay* on going on to the next link; and, if the trips have
start times, *congestion*, which is the link's own in each period of the week.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.roads.model.features import NO_LINK, Features
from tadoru.roads.network.road_network import RoadNetwork

DRIVE, DELAY, CONGESTION = "drive", "delay", "congestion"

_LARGE_CELL, _DISTRICT = 4, 10  # in small ones
_CELL_ROW = 2**21
_TURN_EDGES = np.array([-2.6, -0.6, 0.6, 2.6])  # radians: back, right, straight on, left, back
_STRAIGHT_ON = 2


@dataclass
class Items:
    """Some items of one term. Each property names a group for every one of them."""

    network: RoadNetwork
    features: Features
    link: Ints
    other: Ints  # for a delay, the next link or NO_LINK; for congestion, the period

    @cached_property
    def road_class(self) -> Ints:
        """Or, on a network with no classes, its surroundings."""
        classes = self.network.classes
        known = classes.codes if len(classes.categories) > 1 else self.features.surroundings
        return np.asarray(known[self.link], np.int64)

    @property
    def speed_limit(self) -> Ints:
        """Within its class."""
        limits = self.network.limits
        keys: Ints = self.road_class * len(limits.categories) + limits.codes[self.link]
        return keys

    @property
    def street(self) -> Ints:
        return np.asarray(self.network.names.codes[self.link], np.int64)

    @property
    def signals(self) -> Ints:
        """None, one or more."""
        return self.network.signals[self.link].clip(max=2)

    @property
    def traffic(self) -> Ints:
        """Its passes, in octaves. An unseen link is taken with those seen once."""
        return np.asarray(np.log2(1 + self.features.passes[self.link].clip(1)), np.int64)

    @property
    def small_cell(self) -> Ints:
        return self._cell(1)

    @property
    def district(self) -> Ints:
        return self._cell(_DISTRICT)

    @property
    def flow(self) -> Ints:
        """A large cell and a quarter of the compass, which tells traffic into town from out."""
        quarter = ((self.network.headings[self.link] + np.pi) // (np.pi / 2)).astype(np.int64) % 4
        return self._cell(_LARGE_CELL) * 4 + quarter * self.network.directed[self.link]

    @property
    def rarity(self) -> Ints:
        """Of this way on, among the link's passes. One never taken is put with those taken once."""
        features, links = self.features, self.network.links
        driven = np.append(features.exits_from * links + features.exits_onto, links**2)
        places = driven.searchsorted(wanted := self.link * links + self.other)
        taken = np.where(
            (driven[places] == wanted) & (self.other != NO_LINK),
            np.append(features.exits_taken, 0)[places],
            0,
        )
        share: Floats = (taken.clip(1) + 0.5) / (features.passes[self.link].clip(1) + 1)
        return (-2 * np.log(share)).astype(np.int64)

    @property
    def turn(self) -> Ints:
        """Which way it turns, at which kind of junction."""
        network, link, onto = self.network, self.link, self.other
        (tails, heads), directed = network.ends, network.directed
        backward = ~directed[link] & (heads[link] != tails[onto]) & (heads[link] != heads[onto])
        node = np.where(backward, tails[link], heads[link])
        angle = (
            network.headings[onto]
            - network.headings[link]
            + np.pi * (backward != (node != tails[onto]))
        )
        way = _TURN_EDGES.searchsorted((angle + np.pi) % (2 * np.pi) - np.pi) % 4
        turn: Ints = np.where(onto == NO_LINK, _STRAIGHT_ON, way) * 16 + network.junctions[node]
        return turn

    def _cell(self, side: int) -> Ints:
        east, north = (self.features.cells[self.link] // side).T
        cells: Ints = east * _CELL_ROW + north
        return cells
