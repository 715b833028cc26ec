"""What is summed along a route: draws of each link's time and each turn's, and a few figures."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, identity_rows
from tadoru.cluster import Workers
from tadoru.compiled.lanes import LANES, LaneArray, lane_array
from tadoru.roads.model.doubt import path_doubts
from tadoru.roads.model.items import DELAY
from tadoru.roads.model.structure import Structure
from tadoru.roads.model.times import Conditions, Timer
from tadoru.roads.network.movements import Movements

# A row's last columns. SAVED is what any negative part, such as a change, took from the MEAN.
# The last two count for each turn, and so for each link but a route's last.
MEAN, SAVED, SIZE, CHORD, TURNS, DOUBT = range(-6, 0)

_ITEMS_AT_ONCE = 2**12
_MOST_KEPT = 2**19  # items, whose draws take 256 MiB

Weights = dict[tuple[str, int], Floats]


class Tables(NamedTuple):
    """In one set of conditions, and in typical trips. A row starts with its draws."""

    links: LaneArray
    # For each `Steps.turn`, and then for none. A movement's row has all of the link that it enters.
    turns: LaneArray
    link_means: Floats
    turn_means: Floats  # of the turn alone
    draws: int


class Items:
    """A model's links and turns. A town's draws are kept for the next call."""

    def __init__(
        self, structure: Structure, timer: Timer, movements: Movements, draws: int
    ) -> None:
        self._structure, self._timer, self._draws = structure, timer, draws
        self._links, self._movements = np.arange(structure.network.links), movements
        self._before = np.append(movements.link, self._links)
        self._after = np.append(movements.onto, structure.features.usual_exit)
        self._kept: dict[tuple[str, int, int], Floats] = {}

    @cached_property
    def doubts(self) -> Floats:
        """For each link. Their mean along a path that is given adds to its log time's variance."""
        return path_doubts(self._structure.features, identity_rows(len(self._links))) ** 2

    def tables(self, conditions: Conditions, crew: Workers) -> Tables:
        network, count = self._structure.network, len(self._movements)
        lanes = -((MEAN - self._draws) // LANES)
        links, turns = (
            lane_array(rows * lanes).reshape(rows, -1)
            for rows in (network.links, len(self._before) + 1)
        )
        weights = self._timer.weights(conditions)
        on_turns = {part: weights.pop(part) for part in list(weights) if part[0] == DELAY}
        blocks = [  # alternately, lest threads each make the same term's random numbers at first
            (table, own, first)
            for first in range(0, len(turns), _ITEMS_AT_ONCE)
            for table, own in ((links, weights), (turns[:-1], on_turns))
            if first < len(table)
        ]
        list(crew.map(lambda block: self._fill(*block), blocks))
        links[:, SIZE], links[:, CHORD] = network.sizes, network.chords
        turns[:count, TURNS], turns[:count, DOUBT] = 1, self.doubts[self._movements.link]
        means = links[:, MEAN].copy(), turns[:, MEAN].copy()
        for first in range(0, count, _ITEMS_AT_ONCE):
            own = slice(first, min(first + _ITEMS_AT_ONCE, count))
            turns[own] += links[self._movements.onto[own]]
        return Tables(links, turns, *means, self._draws)

    def _fill(self, table: LaneArray, weights: Weights, first: int) -> None:
        own = slice(first, first + _ITEMS_AT_ONCE)
        for (name, number), weight in weights.items():
            if (draws := self._kept.get((name, number, first))) is None:
                links = (self._before if name == DELAY else self._links)[own]
                others = self._after[own] if name == DELAY else np.full_like(links, number)
                draws = self._timer.item_draws(name, links, others)
                if len(self._kept) * _ITEMS_AT_ONCE < _MOST_KEPT:
                    self._kept[name, number, first] = draws
            table[own, : self._draws] += (part := weight * draws)
            table[own, MEAN] += (means := np.einsum("ij->i", part) / self._draws)
            table[own, SAVED] -= means.clip(max=0)
