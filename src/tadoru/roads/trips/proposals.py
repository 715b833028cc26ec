"""Draw the routes that drivers might have taken between trips' ends.

A driver takes the cheapest route under costs of their own, which are the usual ones times a random
taste for each link: probit route choice (Daganzo and Sheffi, 1977).
"""

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, Rows, join_rows, offsets_of, row_numbers, take_rows
from tadoru.graph.landmarks import guided_routes
from tadoru.roads.network.movements import NO_ARC, Movements
from tadoru.roads.trips.legs import driven_ends
from tadoru.roads.trips.records import Costs, path_sums

_TASTE_SD = 0.3  # of a driver's log cost for a link
_BAN_LINKS = 100.0  # usual ones, that a banned turn costs: it is taken only if nothing else will do


class Proposals:
    """For any number of threads."""

    def __init__(self, movements: Movements, costs: Costs) -> None:
        self._movements, self._graph = movements, movements.network.graph
        self._links, self._turns = (np.asarray(each, np.float64) for each in costs)
        self._ban = _BAN_LINKS * float(np.median(self._links))
        arcs, potentials = len(self._graph.arc_head), movements.potentials(self._links)
        # A search ends at a node, or on an arc. Each is a place, with potentials.
        on_arcs = np.where(movements.arc == NO_ARC, arcs, movements.arc).astype(np.uint32)
        self._goals = [
            (movements.place, potentials),
            (on_arcs, potentials[np.append(self._graph.arc_head, 0)]),
        ]
        keys = self._graph.arc_link * np.int64(self._graph.nodes) + row_numbers(
            self._graph.first_arc
        )
        self._by_key = np.argsort(keys, kind="stable")
        self._keys = keys[self._by_key]

    def tastes(self, rng: np.random.Generator) -> Floats:
        """One driver's cost for each step."""
        return self.step_costs(self.link_tastes(rng))

    def link_tastes(self, rng: np.random.Generator) -> Floats:
        return self._links * rng.lognormal(0, _TASTE_SD, len(self._links))

    def step_costs(self, link_tastes: Floats) -> Floats:
        return self._movements.step_costs(link_tastes, self._turns, self._ban)

    def routes(self, paths: Rows, tastes: list[Floats]) -> list[Rows]:
        """For each driver, a path in the place of each of these, between the same two spots."""
        network, entries = self._movements.network, (paths.offsets[:-1], paths.offsets[1:] - 1)
        tails, heads = driven_ends(network, paths)
        is_cut, (first, last) = paths.weights < 1, entries
        arcs = [self._arc(paths.columns[end], tails[end]) for end in entries]
        sources = np.where(is_cut[first], arcs[0], len(self._graph.arc_head) + tails[first])
        targets = np.where(is_cut[last], arcs[1], network.arrivals[heads[last]])
        is_free = np.where(is_cut[first] | is_cut[last], first < last, tails[first] != heads[last])
        groups = [np.flatnonzero(is_free & (is_cut[last] == on_arc)) for on_arc in (False, True)]
        order = np.concatenate(groups)
        return [
            self._with_ends(
                paths,
                order,
                join_rows(
                    [
                        guided_routes(
                            self._movements.line_graph, costs, *goal, sources[own], targets[own]
                        )
                        for own, goal in zip(groups, self._goals, strict=True)
                    ]
                ),
            )
            for costs in tastes
        ]

    def _arc(self, links: Ints, tails: Ints) -> Ints:
        found = self._keys.searchsorted(links * np.int64(self._graph.nodes) + tails)
        arcs: Ints = self._by_key[found.clip(max=len(self._keys) - 1)]
        return arcs

    def _with_ends(self, paths: Rows, searched: Ints, steps: Rows) -> Rows:
        """Put back the links that were partly driven. A path with no other route stays."""
        first, last = paths.offsets[searched], paths.offsets[searched + 1] - 1
        is_cut: Flags = paths.weights[first] < 1
        counts, links = np.diff(steps.offsets), self._movements.step_link[steps.columns]
        links = np.insert(links, steps.offsets[:-1][is_cut], paths.columns[first[is_cut]])
        offsets, weights, is_found = offsets_of(counts + is_cut), np.ones(len(links)), counts > 0
        weights[offsets[1:][is_found] - 1] = paths.weights[last[is_found]]
        weights[offsets[:-1][is_cut]] = paths.weights[first[is_cut]]
        return replaced(paths, searched[is_found], Rows(offsets, links, weights), is_found)


def replaced(paths: Rows, chosen: Ints, others: Rows, used: Flags | slice = slice(None)) -> Rows:
    """The paths, with the `used` rows of `others` in the place of the `chosen` ones."""
    rows = np.arange(len(paths.offsets) - 1)
    rows[chosen] = len(rows) + np.arange(len(others.offsets) - 1)[used]
    return take_rows(join_rows([paths, others]), rows)


def unshared(paths: Rows, others: Rows, sizes: Floats) -> Floats:
    """The share of each path's size that is on links which the other does not have."""
    own, theirs = (
        row_numbers(rows.offsets) * len(sizes) + rows.columns for rows in (paths, others)
    )
    theirs = np.sort(theirs)
    is_missing = theirs[theirs.searchsorted(own).clip(max=len(theirs) - 1)] != own
    apart = paths._replace(weights=paths.weights * is_missing)
    return path_sums(apart, sizes) / path_sums(paths, sizes)
