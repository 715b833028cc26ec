"""Trips of which only the two ends were seen."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, offsets_of
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.snapping import well_connected
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.grid import spots_near
from tadoru.roads.trips.matching.lattice import (
    MOST_CANDIDATES,
    Lattice,
    Step,
    add_candidates,
    advance,
    begin,
    best_token,
    new_lattice,
)
from tadoru.roads.trips.matching.marks import MARK, Marked, write_path
from tadoru.roads.trips.matching.plane import Plane

ROUTED, FAR_ORIGIN, FAR_DESTINATION, NO_ROUTE = range(4)

_FARTHEST_M = 150.0  # from an end to a link, unless links are longer than that
_NEAR_M = 60.0  # how much farther than the nearest link another may be
_NOISE_M = 15.0
_SCALE_M = 150.0
_ANY_COST = 1e25  # but less than the landmarks' bound where there is no route


class Kerbs(NamedTuple):
    """Where trips may start and end."""

    radius: float
    is_connected: Flags  # (links,): to the network at large, both ways
    offsets: Ints  # (2 * nodes + 1,): into `states`
    states: Ints  # those that leave each node, and then those that enter each


def find_kerbs(movements: Movements, plane: Plane, atlas: Atlas) -> Kerbs:
    network, states = movements.network, atlas.states[atlas.link_states]
    nodes = len(network.node_ids)
    heads = network.ends[np.where(states["backward"], 0, 1), states["link"]]
    keys = np.append(states["tail"], nodes + heads)
    return Kerbs(
        max(_FARTHEST_M, float(np.median(plane.metres))),
        well_connected(network)[network.ends].all(axis=0),
        offsets_of(np.bincount(keys, minlength=2 * nodes)),
        np.tile(atlas.link_states, 2)[np.argsort(keys, kind="stable")],
    )


def route_ends(atlas: Atlas, kerbs: Kerbs, points: Floats, nodes: Ints) -> tuple[Marked, Ints]:
    """Fixes 2k and 2k + 1 are the ends of trip k. Returns the paths, and what became of each trip."""
    out = Marked(np.empty(1 + len(points), np.int64), np.empty(len(points), MARK))
    outcomes = np.empty(len(points) // 2, np.int64)
    out, links, marks = _route(atlas, new_lattice(atlas), kerbs, points, nodes, out, outcomes)
    return Marked(out.links[:links].astype(np.int32), out.marks[:marks]), outcomes


@hot_kernel
def _at_node(lattice: Lattice, kerbs: Kerbs, node: int, side: int, first: int) -> int:
    """Candidates at the start of the links that leave a node, or the end of those that enter it."""
    row = node + side * (len(kerbs.offsets) // 2)
    count = min(kerbs.offsets[row + 1] - kerbs.offsets[row], MOST_CANDIDATES)
    for k in range(count):
        token = lattice.tokens[first + k]
        token["state"], token["share"] = kerbs.states[kerbs.offsets[row] + k], side
        token["x"], token["y"], token["misfit"], token["segment"] = 0.0, 0.0, 0.0, 0
    return int(first + count)


@hot_kernel
def _near_point(
    atlas: Atlas, lattice: Lattice, kerbs: Kerbs, x: float, y: float, first: int
) -> int:
    """Candidates as far as the nearest well connected link, and a little farther."""
    spots, count, radius = lattice.spots, 0, kerbs.radius
    if abs(x) + abs(y) < _ANY_COST:
        count = spots_near(atlas.grid, x, y, radius, spots)
    for k in range(count):
        distance = np.sqrt(spots[k]["squared"])
        if distance > radius:
            count = k
            break
        if kerbs.is_connected[atlas.grid.segments[spots[k]["segment"]]["link"]]:
            radius = min(radius, distance + _NEAR_M)
    return add_candidates(atlas, lattice, count, atlas.tune[13] or _NOISE_M, first)


@kernel
def _route(
    atlas: Atlas,
    lattice: Lattice,
    kerbs: Kerbs,
    points: Floats,
    nodes: Ints,
    out: Marked,
    outcomes: Ints,
) -> tuple[Marked, int, int]:
    tokens, links, marks = lattice.tokens, np.int64(0), np.int64(0)
    for trip in range(len(outcomes)):
        first = end = zero = trip - trip
        for side in range(2):
            fix, first = 2 * trip + side, end
            if nodes[fix] >= 0:
                end = _at_node(lattice, kerbs, nodes[fix], side, first)
            else:
                end = _near_point(atlas, lattice, kerbs, points[fix, 0], points[fix, 1], first)
            for k in range(first, end):
                tokens[k]["fix"] = fix
        if first == 0 or end == first:
            outcomes[trip] = FAR_ORIGIN if first == 0 else FAR_DESTINATION
            continue
        begin(tokens, zero, first)
        x, y = points[2 * trip + 1, 0], points[2 * trip + 1, 1]
        step = Step(x, y, atlas.tune[13] or _NOISE_M, atlas.tune[14] or _SCALE_M, 0.0, _ANY_COST)
        end, _ = advance(atlas, lattice, zero, first, end, step, zero)
        outcomes[trip] = ROUTED if end > first else NO_ROUTE
        if end > first:
            out, links, marks = write_path(
                atlas, lattice, best_token(tokens, first, end), out, links, marks
            )
    return out, links, marks
