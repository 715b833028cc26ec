"""Movements from one link to the next, and routes that count a cost for each.

Routes are searched on the line graph (Caldwell, 1961). Its nodes, called states here, are the
road graph's arcs, just driven, and then its nodes, about to be left. Its links, called steps, are
the movements, and then a departure along each link. Banned runs of three links or more add states
and steps after all of those.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import (
    Flags,
    Floats,
    Ints,
    Rows,
    as_floats,
    as_indices,
    offsets_of,
    row_numbers,
    whole_number,
)
from tadoru.errors import InputError, quoted
from tadoru.graph.alternatives import alternative_routes
from tadoru.graph.components import components
from tadoru.graph.landmarks import farthest_landmarks, guided_routes, landmark_potentials
from tadoru.graph.network import Network, build_network, reverse_network
from tadoru.graph.shortest import nodes_along
from tadoru.roads.network.bans import banned_turns, unfold
from tadoru.roads.network.road_network import RoadNetwork

IMPOSSIBLE, NO_ARC = -1, -1
MOST_MOVEMENTS = 50_000_000  # ten for each link of the largest network; roads have under four

_LANDMARKS = 8  # a node's potentials then fill one cache line
_SPARE_ALTERNATIVES = 16  # times as many are sought, since most are slight variants of another
_MOST_SHARED = 0.8  # of an alternative's length, with a better route; a common limit
_TOLL_LINKS = 100.0  # a last resort costs as much as this many usual links, so any detour is better


class Movements:
    """Every way to go on from a link: movement m is from `link[m]` to `onto[m]`.

    They are sorted by `link * links + onto`. U-turns and banned turns are included, and none is
    through a zone. A state has its node in `place`, and the arc just driven in `arc`. A step has
    the link that it enters in `step_link`, and its movement, or IMPOSSIBLE, in `step_movement`.
    """

    def __init__(self, network: RoadNetwork) -> None:
        self.network, graph = network, network.graph
        self.place = np.append(graph.arc_head, np.arange(graph.nodes, dtype=np.uint32))
        self.arc = np.append(np.arange(len(graph.arc_head)), np.full(graph.nodes, NO_ARC))
        exits = np.diff(graph.first_arc)[self.place]
        offsets, arcs = offsets_of(exits), len(graph.arc_head)
        if offsets[arcs] > MOST_MOVEMENTS:
            raise InputError(f"the limit is {MOST_MOVEMENTS:,} turns from one link to another")
        state = row_numbers(offsets)
        next_arc = np.arange(len(state)) + (graph.first_arc[self.place] - offsets[:-1])[state]
        arc_link, turns = graph.arc_link.astype(np.int64), offsets[arcs]
        keys = arc_link[state[:turns]] * network.links + arc_link[next_arc[:turns]]
        self._keys, movement = np.unique(keys, return_inverse=True)
        self.link, self.onto = np.divmod(self._keys, network.links)
        steps = np.append(movement, len(self) + arc_link[next_arc[turns:]])
        first, head, step = (array.astype(np.uint32) for array in (offsets, next_arc, steps))
        line = Network(first, head, step, len(self) + network.links)
        self.line_graph, again, repeats = unfold(line, arc_link, network.banned)
        self.place, self.arc = np.append(self.place, self.place[again]), np.append(self.arc, again)
        departures = np.full(network.links, IMPOSSIBLE)
        self.step_movement = np.concatenate([np.arange(len(self)), departures, repeats])
        self.step_link = np.concatenate([self.onto, np.arange(network.links), self.onto[repeats]])
        banned = np.unique(self.numbers(*banned_turns(network.banned)))
        self.banned_steps = np.append(
            banned[banned != IMPOSSIBLE], np.arange(line.links, self.line_graph.links)
        )

    def __len__(self) -> int:
        return len(self.link)

    def numbers(self, link: ArrayLike, onto: ArrayLike) -> Ints:
        """The number of the movement from each link to the next, or IMPOSSIBLE."""
        before, after = np.asarray(link, np.int64), np.asarray(onto, np.int64)
        keys = before * self.network.links + after
        if not len(self):
            return np.full(keys.shape, IMPOSSIBLE)
        found = np.minimum(self._keys.searchsorted(keys), len(self) - 1)
        possible = (self.link[found] == before) & (self.onto[found] == after)
        return np.where(possible, found, IMPOSSIBLE)

    def router(self, link_costs: ArrayLike, turn_costs: ArrayLike, *, many: bool = True) -> Router:
        """Costs made ready for searching. Landmarks repay their making over `many` routes."""
        links = _checked(link_costs, "link costs", self.network.links)
        turns = _checked(turn_costs, "turn costs", len(self))
        none = np.empty((self.network.graph.nodes, 0), np.float32)
        return Router(self, self.step_costs(links, turns), self.potentials(links) if many else none)

    def route(self, link_costs: ArrayLike, turn_costs: ArrayLike, source: int, target: int) -> Ints:
        """The links of the cheapest route between two nodes, given by number."""
        return self.router(link_costs, turn_costs, many=False).route(source, target)

    def alternatives(
        self, link_costs: ArrayLike, turn_costs: ArrayLike, source: int, target: int, *, most: int
    ) -> list[Ints]:
        """The cheapest route, and then good ones that differ and visit no node twice."""
        return self.router(link_costs, turn_costs, many=False).alternatives(source, target, most)

    def step_costs(self, link_costs: Floats, turn_costs: Floats, ban: float = np.inf) -> Floats:
        """A step that completes one of the network's `banned` runs costs `ban` more.

        A finite ban is for explaining what was driven. Under an infinite one, which is for
        advising, the `last_resorts` are made dear as well.
        """
        repeats = self.step_movement[len(self) + len(link_costs) :]
        moving = turn_costs + link_costs[self.onto]
        costs = np.concatenate([moving, link_costs, moving[repeats]])
        if ban == np.inf and len(self.last_resorts):
            costs[self.last_resorts] += _TOLL_LINKS * np.median(link_costs)
        costs[self.banned_steps] += ban
        return costs

    @cached_property
    def last_resorts(self) -> Ints:
        """The steps into streets that are closed to through traffic, and the needless U-turns."""
        local = self.network.local_only
        if not len(local):
            return np.flatnonzero(self._needless_u_turns())
        enters = local[self.onto] & ~local[self.link]
        return np.flatnonzero(np.append(enters | self._needless_u_turns(), local))

    @cached_property
    def avoidable_resorts(self) -> Ints:
        """Those of the `last_resorts` that some detour, with no other in it, can always replace."""
        if not len(self.last_resorts):
            return self.last_resorts
        line = self.lawful
        tails, is_free = row_numbers(line.first_arc), ~np.isin(line.arc_link, self.last_resorts)
        free = build_network(line.nodes, tails[is_free], line.arc_head[is_free])
        labels = components(free, strong=True)
        return np.setdiff1d(
            self.last_resorts, line.arc_link[labels[tails] != labels[line.arc_head]]
        )

    def _needless_u_turns(self) -> Flags:
        """Those with another way on. Only OpenStreetMap tells them from a hairpin bend."""
        nodes, offsets = self.network.osm_nodes, self.network.shapes.offsets
        if not len(nodes):
            return np.zeros(len(self), bool)
        is_back = nodes[offsets[self.onto] + 1] == nodes[offsets[self.link + 1] - 2]
        goes_on = ~is_back & ~np.isin(np.arange(len(self)), self.banned_steps)
        needless: Flags = is_back & (np.bincount(self.link, goes_on)[self.link] > 0)
        return needless

    def resorts_along(self, links: Ints) -> int:
        """How many of a route's steps are `last_resorts`."""
        steps = np.append(len(self) + links[:1], self.numbers(links[:-1], links[1:]))
        return int(np.isin(steps, self.last_resorts).sum())

    @cached_property
    def lawful(self) -> Network:
        """The line graph without its banned steps."""
        line = self.line_graph
        kept = ~np.isin(line.arc_link, self.banned_steps)
        first = offsets_of(kept)[line.first_arc].astype(np.uint32)
        return Network(first, line.arc_head[kept], line.arc_link[kept], line.links)

    def potentials(self, link_costs: Floats) -> Floats:
        """For A*. They leave out the turns, which can only add to a route's cost."""
        return landmark_potentials(self.network.graph, self._reverse, link_costs, self._landmarks)

    @cached_property
    def _reverse(self) -> Network:
        return reverse_network(self.network.graph)

    @cached_property
    def _landmarks(self) -> Ints:
        graph = self.network.graph
        labels = components(graph, strong=True)
        largest = np.flatnonzero(labels == np.bincount(labels).argmax())
        return farthest_landmarks(graph, self.network.first_guess, largest, _LANDMARKS)

    @cached_property
    def with_arrivals(self) -> tuple[Network, Network]:
        """The `lawful` graph and its reverse, with a last state at each node to grow a tree from.

        Their links are that graph's arcs, and then an arrival from each state that has an arc.
        """
        line, states, driven = self.lawful, len(self.place), np.flatnonzero(self.arc != NO_ARC)
        tails = np.append(row_numbers(line.first_arc), driven)
        heads = np.append(line.arc_head, states + self.place[driven])
        forward = build_network(states + self.network.graph.nodes, tails, heads)
        return forward, reverse_network(forward)


@dataclass(frozen=True, eq=False, repr=False)
class Router:
    """Made by `Movements.router`, for any number of searches on any number of threads."""

    movements: Movements
    step_costs: Floats
    potentials: Floats

    def routes(self, sources: ArrayLike, targets: ArrayLike) -> Rows:
        """A row of links for each pair of nodes; empty if they are one node, or have no route."""
        movements, network = self.movements, self.movements.network
        starts = as_indices(sources, "sources", len(network.node_ids))
        ends = as_indices(targets, "targets", len(network.node_ids))
        if len(starts) != len(ends):
            raise InputError("there must be as many sources as targets")
        steps = guided_routes(
            movements.line_graph,
            self.step_costs,
            movements.place,
            self.potentials,
            len(network.graph.arc_head) + starts,
            np.where(starts == ends, ends, network.arrivals[ends]),
        )
        return steps._replace(columns=movements.step_link[steps.columns])

    def route(self, source: int, target: int) -> Ints:
        links = self.routes([source], [target]).columns
        if not len(links) and source != target:
            names = (quoted(self.movements.network.node_names[end]) for end in (target, source))
            raise InputError("node {} cannot be reached from node {}".format(*names))
        return links

    def alternatives(self, source: int, target: int, most: int) -> list[Ints]:
        """The cheapest route, and then good ones that differ and visit no node twice."""
        found, most = [self.route(source, target)], whole_number(most, "most", 1)
        if source == target:
            return found
        network, resorts = self.movements.network, self.movements.resorts_along
        for links in self._plateau_routes(int(source), int(target), most * _SPARE_ALTERNATIVES):
            if len(found) == most:
                break
            nodes, sizes = nodes_along(network.graph, int(source), links), network.sizes[links]
            shared = max(sizes[np.isin(links, other)].sum() for other in found) / sizes.sum()
            is_simple = len(np.unique(nodes)) == len(nodes)
            if is_simple and shared <= _MOST_SHARED and resorts(links) <= resorts(found[0]):
                found.append(links)
        return found

    def _plateau_routes(self, source: int, target: int, most: int) -> list[Ints]:
        movements, network = self.movements, self.movements.network
        steps, arcs = movements.lawful.arc_link, len(network.graph.arc_head)
        costs = np.zeros(movements.with_arrivals[0].links)
        costs[: len(steps)] = self.step_costs[steps]
        arrival = len(movements.place) + int(network.arrivals[target])
        rows = alternative_routes(
            *movements.with_arrivals, costs, arcs + source, arrival, most=most
        )
        return [movements.step_link[steps[rows.row(k)[:-1]]] for k in range(len(rows.offsets) - 1)]


def _checked(costs: ArrayLike, name: str, count: int) -> Floats:
    checked = as_floats(costs, name, count)
    if np.count_nonzero(checked < 0):
        raise InputError(f"{name} must not be negative, but number {checked.argmin()} is")
    return checked
