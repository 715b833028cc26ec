"""Links and turns, as the segments and the triples of nodes that OSRM's files name."""

import numpy as np
lazy import pyproj

from tadoru.arrays import Floats, Ints, row_numbers
from tadoru.roads.answers.exports.costs import Costs
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.speeds import KMH

Columns = list[Ints | Floats]

_TICKS_A_SECOND = 10  # OSRM rounds each segment's time and weight to a tick, and to one at least
_MOST_PENALTY = 3276.6  # 16 bits of ticks, less one that means no turn; any more crashes OSRM
_DEGREE_DIGITS = 6  # that OSRM keeps
_LEAST_METRES = 0.01  # for two nodes in one place, since a speed of 0 closes a road
_SPEED_DIGITS = 5


def metres_before(network: RoadNetwork) -> Floats:
    """From the point before to each point of the links' shapes, as OSRM measures; 0 at a first."""
    points = network.shapes.points.round(_DEGREE_DIGITS)
    _, _, metres = pyproj.Geod(ellps="WGS84").inv(*np.roll(points, 1, axis=0).T, *points.T)
    found: Floats = np.maximum(metres, _LEAST_METRES)
    found[network.shapes.offsets[:-1]] = 0
    return found


class Tables:
    """`metres` and `obstacles` have a figure for reaching each point of the links' shapes.

    OSRM joins segments up wherever it sees no junction, and then ignores a row for the turn, but
    keeps its own charge for any obstacle. So wherever it might, the turn's penalty is just that
    charge, and the link's segments take the rest. The sum is then right whichever it does.
    """

    def __init__(self, movements: Movements, metres: Floats, obstacles: Floats) -> None:
        network, link = movements.network, movements.link
        self._movements, self._metres, self._obstacles = movements, metres, obstacles
        self._nodes, offsets = network.osm_nodes, network.shapes.offsets
        self._link_of = row_numbers(offsets)
        self._heads = np.delete(np.arange(len(self._nodes)), offsets[:-1])  # of the segments
        self._inner = np.setdiff1d(self._heads, offsets[1:] - 1, assume_unique=True)
        self._last, self._next = offsets[link + 1] - 1, offsets[movements.onto] + 1
        self._goes_on = self._nodes[self._last - 1] != self._nodes[self._next]  # is no U-turn
        self._has_one_way_on = np.bincount(link, self._goes_on, network.links) == 1
        self._at_end = np.where(self._has_one_way_on, obstacles[offsets[1:] - 1], 0)
        self._inside = np.bincount(
            self._link_of[self._inner], obstacles[self._inner], network.links
        )

    def columns(self, seconds: Costs, weights: Costs) -> tuple[Columns, Columns]:
        """from, to, km/h and metres for each unit of weight; and from, via, to, seconds, weight."""
        nodes, heads, inner = self._nodes, self._heads, self._inner
        timed, weighted = self._net_of_obstacles(seconds), self._net_of_obstacles(weights)
        speed, rate = (self._metres[heads] / self._by_segment(c.links) for c in (timed, weighted))
        segments = [nodes[heads - 1], nodes[heads]]
        figures = [
            each.round(_SPEED_DIGITS).clip(10.0**-_SPEED_DIGITS) for each in (KMH * speed, rate)
        ]
        via, onto = np.append(self._last, inner), np.append(self._next, inner + 1)
        penalties = [
            np.append(costs.turns, self._obstacles[inner]).clip(0, _MOST_PENALTY).round(1)
            for costs in (timed, weighted)
        ]
        turns = [nodes[via - 1], nodes[via], nodes[onto]]
        return _nameable(segments, figures), _nameable(turns, penalties)

    def _net_of_obstacles(self, costs: Costs) -> Costs:
        """An obstacle is paid for out of the delay at its link's end, as far as that goes."""
        link = self._movements.link
        # A ban or a last resort stays on its turn, or it would weigh on those who stop short of it.
        movable = np.where(np.isinf(costs.turns), 0, costs.turns)
        least = np.full(len(costs.links), np.inf)
        np.minimum.at(least, link[self._goes_on], movable[self._goes_on])
        least[np.isinf(least)] = 0
        moved = np.where(self._has_one_way_on, least, np.minimum(least, self._inside))
        moved -= self._at_end
        return Costs(costs.links + moved - self._inside, costs.turns - moved[link])

    def _by_segment(self, totals: Floats) -> Floats:
        """Each link's figure shared out by length in whole ticks, so that no rounding adds up."""
        offsets, link = self._movements.network.shapes.offsets, self._link_of
        spare = (np.rint(totals * _TICKS_A_SECOND) - (np.diff(offsets) - 1)).clip(0)
        along = np.cumsum(self._metres)
        along -= along[offsets[link]]
        passed = np.rint(spare[link] * along / along[offsets[link + 1] - 1])
        shares: Floats = (1 + passed[self._heads] - passed[self._heads - 1]) / _TICKS_A_SECOND
        return shares


def _nameable(nodes: list[Ints], figures: list[Floats]) -> Columns:
    """Without the nodes that an editor has not uploaded: OSRM cannot read their negative ids."""
    kept = np.min(nodes, axis=0) >= 0
    return [*(ids[kept] for ids in nodes), *(each[kept] for each in figures)]
