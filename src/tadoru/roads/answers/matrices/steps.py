"""The line graph, with a node for each place, so that one search from an origin serves them all.

Its nodes are the line graph's states, the destinations, a state for each stop of an origin, and
the origins.
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, join_each, offsets_of, row_numbers, take_each
from tadoru.graph.network import Network
from tadoru.graph.shortest import Run
from tadoru.roads.answers.matrices.stops import Stops
from tadoru.roads.network.movements import IMPOSSIBLE, NO_ARC, Movements
from tadoru.roads.trips.traces import NO_NODE

# Added to every way into a destination, so that drivers' other ways are found before it is settled.
_WAIT_M = 1000.0
_LEAST_M = 2.0  # in the choice of a route, no step costs less than this much road


class Prices(NamedTuple):
    """What routes are chosen by."""

    steps: Floats
    links: Floats  # of which a share is saved by stopping along one
    metre: float  # of ordinary road
    besides_links: Floats  # for each step: a driver's cost, but for the link that it enters


class Steps(NamedTuple):
    """Each makes a turn, and then drives a share of a link. Either may be nothing."""

    tail: Ints
    head: Ints
    arc: Ints  # or NO_ARC
    link: Ints
    share: Floats
    turn: Ints  # a movement; or then, the end of a trip after each link; or IMPOSSIBLE
    cost: Floats
    besides_link: Floats


class StepGraph:
    """For one set of destinations, and any origins."""

    def __init__(self, movements: Movements, prices: Prices, stops: Stops, count: int) -> None:
        self._movements, self._prices, self._stops = movements, prices, stops
        line, states = movements.line_graph, len(movements.place)
        self.destinations = Run(states, count)
        self.least_cost = prices.metre * _LEAST_M
        step, self._wait = line.arc_link, prices.metre * _WAIT_M
        self._line = Steps(
            row_numbers(line.first_arc),
            line.arc_head,
            movements.arc[line.arc_head],
            movements.step_link[step],
            np.ones(len(step)),
            movements.step_movement[step],
            prices.steps[step],
            prices.besides_links[step],
        )
        driven = np.flatnonzero(movements.arc != NO_ARC)
        ending = len(movements) + movements.network.graph.arc_link[movements.arc[driven]]
        at_nodes = self._to_nodes(driven, movements.place[driven], ending.astype(np.int64))
        turns = take_each(self._line, np.flatnonzero(self._line.turn != IMPOSSIBLE))
        self._shared = _in_order(turns, self._to_arcs(turns), at_nodes)

    def leaving(self, stops: Stops, origins: range) -> tuple[Network, Steps, Ints]:
        """The graph for some origins, whose arcs are the steps; and those origins' nodes."""
        movements, graph, prices = self._movements, self._movements.network.graph, self._prices
        stops = take_each(stops, slice(*stops.place.searchsorted([origins.start, origins.stop])))
        is_along, none = stops.arc != NO_ARC, np.full(len(stops.arc), IMPOSSIBLE)
        # Each stop leads to its own copy of a state, since a route may come round to that state.
        states = np.where(is_along, stops.arc, len(graph.arc_head) + stops.node)
        copies = sum(self.destinations) + np.arange(len(states))
        sources = sum(self.destinations) + len(states) + np.arange(len(origins))
        link, share = graph.arc_link[stops.arc], (1 - stops.share) * is_along
        tails, misfit = sources[stops.place - origins.start], prices.metre * stops.misfit
        costs = misfit + share * prices.links[link]
        starts = Steps(tails, copies, stops.arc, link, share, none, costs, misfit)
        entry, stop = _runs(*movements.line_graph.first_arc[[states, states + 1]].astype(np.int64))
        onward = take_each(self._line, entry)._replace(tail=copies[stop])
        at_nodes = self._to_nodes(copies, movements.place[states], none)
        own = _in_order(starts, onward, self._to_arcs(join_each([starts, onward])), at_nodes)
        steps = join_each([self._shared, own])
        first_arc = offsets_of(np.bincount(steps.tail, minlength=sources[-1] + 1))
        numbers = np.arange(len(steps.tail), dtype=np.uint32)
        network = Network(
            first_arc.astype(np.uint32), steps.head.astype(np.uint32), numbers, len(numbers)
        )
        return network, steps, sources

    def _to_arcs(self, steps: Steps) -> Steps:
        """Those that pass a destination, cut short there."""
        stop, step = _matches(steps.arc, self._stops.arc)
        steps, stops = take_each(steps, step), take_each(self._stops, stop)
        saved, misfit = 1 - stops.share, self._prices.metre * stops.misfit
        cut = steps._replace(
            head=self.destinations.start + stops.place,
            share=steps.share - saved,
            cost=(steps.cost - saved * self._prices.links[steps.link]).clip(0)
            + misfit
            + self._wait,
            besides_link=steps.besides_link + misfit,
        )
        return take_each(cut, np.flatnonzero(cut.share >= 0))

    def _to_nodes(self, tails: Ints, nodes: Ints, turns: Ints) -> Steps:
        """From states that are at these nodes, to the destinations there."""
        stops, arrivals = self._stops, self._movements.network.arrivals
        stop, state = _matches(
            nodes, np.where(stops.node == NO_NODE, NO_NODE, arrivals[stops.node])
        )
        misfit, heads = (
            self._prices.metre * stops.misfit[stop],
            self.destinations.start + stops.place[stop],
        )
        none = np.zeros(len(stop), np.int64)
        return Steps(
            tails[state],
            heads,
            none + NO_ARC,
            none,
            0.0 * none,
            turns[state],
            misfit + self._wait,
            misfit,
        )


def _matches(keys: Ints, others: Ints) -> tuple[Ints, Ints]:
    """Every pair of entries, of `others` and of `keys`, that are equal and not negative."""
    order = np.argsort(others, kind="stable")
    first, end = (others.searchsorted(keys, side, order) for side in ("left", "right"))
    entry, key = _runs(first, np.where(keys >= 0, end, first))
    return order[entry], key


def _runs(first: Ints, end: Ints) -> tuple[Ints, Ints]:
    """All the numbers from each first up to its end, and which run each of those is in."""
    offsets = offsets_of(end - first)
    run = row_numbers(offsets)
    return np.arange(len(run)) + (first - offsets[:-1])[run], run


def _in_order(*parts: Steps) -> Steps:
    steps = join_each(parts)
    return take_each(steps, np.argsort(steps.tail, kind="stable"))
