"""Journeys as drivers chose them: joined up from their pieces, and cut where they double back."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, Rows, take_rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.roads.network.movements import IMPOSSIBLE, Movements
from tadoru.roads.network.road_network import RoadNetwork

# Driven cost over least cost. Lower limits also cut real detours, and predicted routes less well.
_MOST_CIRCUITY = 8.0


class Legs(NamedTuple):
    """Stretches of driving, each from a node to a node that the driver meant to reach."""

    paths: Rows
    sources: Ints
    targets: Ints

    def take(self, chosen: Ints) -> Legs:
        return Legs(take_rows(self.paths, chosen), self.sources[chosen], self.targets[chosen])


def turns_along(movements: Movements, paths: Rows) -> Ints:
    """The movement onto each entry of the paths; IMPOSSIBLE for the first of a path."""
    turns = movements.numbers(np.roll(paths.columns, 1), paths.columns)
    turns[paths.offsets[:-1][np.diff(paths.offsets) > 0]] = IMPOSSIBLE
    return turns


def passes(movements: Movements, paths: Rows) -> Floats:
    """How many times the paths take each link, and then each movement, in one vector."""
    links, turns = movements.network.links, turns_along(movements, paths)
    taken = np.append(paths.columns, links + turns[turns != IMPOSSIBLE])
    return np.bincount(taken, minlength=links + len(movements)).astype(float)


def join_pieces(movements: Movements, paths: Rows, journeys: Ints) -> Rows:
    """A row for each unbroken run of a journey, with the link at each cut given once."""
    order = np.argsort(journeys, kind="stable")
    order = order[np.diff(paths.offsets)[order] > 0]
    offsets, links, _ = take_rows(paths, order)
    cuts = offsets[1:-1][np.diff(journeys[order]) == 0]
    shared = links[cuts - 1] == links[cuts]
    adjacent = movements.numbers(links[cuts - 1], links[cuts]) != IMPOSSIBLE
    starts, kept = np.zeros(len(links), bool), np.ones(len(links), bool)
    starts[offsets[:-1]] = True
    starts[cuts[shared | adjacent]], kept[cuts[shared]] = False, False
    return _rows(links[kept], starts[kept])


def direct_legs(network: RoadNetwork, paths: Rows, potentials: Floats) -> Legs:
    """Halve the paths until each part is fairly direct: a round trip's ends explain nothing.

    `potentials` are those of the first guess, and give a close lower bound on the least cost.
    """
    tails, heads = driven_ends(network, paths)
    spent = np.append(0.0, np.cumsum(network.first_guess[paths.columns]))
    starts = np.zeros(len(tails), bool)
    first, end = paths.offsets[:-1], paths.offsets[1:]
    while len(first):
        starts[first] = True
        falls = potentials[tails[first]] - potentials[network.arrivals[heads[end - 1]]]
        least, loop = falls.max(axis=1), tails[first] == heads[end - 1]
        # A bound of zero means an island with no landmark, where only a loop is known to wander.
        wanders = loop | ((least > 0) & (spent[end] - spent[first] > _MOST_CIRCUITY * least))
        first, end = (ends[wanders & (end - first > 1)] for ends in (first, end))
        middle = (first + end) // 2
        first, end = np.append(first, middle), np.append(middle, end)
    legs = _rows(paths.columns, starts)
    return Legs(legs, tails[legs.offsets[:-1]], heads[legs.offsets[1:] - 1])


def _rows(links: Ints, starts: Flags) -> Rows:
    return Rows(np.append(np.flatnonzero(starts), len(links)), links, np.ones(len(links)))


def driven_ends(network: RoadNetwork, paths: Rows) -> tuple[Ints, Ints]:
    """The node by which each entry was entered, and that by which it was left."""
    tails, heads = network.ends[:, paths.columns]
    if not network.directed.all():
        _orient(paths.offsets, network.directed[paths.columns], tails, heads)
    return tails, heads


@kernel
def _orient(offsets: Ints, directed: Flags, tails: Ints, heads: Ints) -> None:
    """Swap the ends of the undirected links that were driven backwards."""
    for path in range(len(offsets) - 1):
        first, end = offsets[path], offsets[path + 1]
        if not _follow(first, end, directed, tails, heads) and not directed[first]:
            tails[first], heads[first] = heads[first], tails[first]
            _follow(first, end, directed, tails, heads)


@hot_kernel
def _follow(first: int, end: int, directed: Flags, tails: Ints, heads: Ints) -> bool:
    """Turn each link to go on from the one before, and say whether they all do."""
    for k in range(first + 1, end):
        if not directed[k] and heads[k] == heads[k - 1]:
            tails[k], heads[k] = heads[k], tails[k]
        if tails[k] != heads[k - 1]:
            return False
    return True
