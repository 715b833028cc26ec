"""Trips of which only the two ends were seen."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, offsets_of
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.graph.shortest import ZERO
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.snapping import well_connected
from tadoru.roads.trips.matching.atlas import Atlas
from tadoru.roads.trips.matching.grid import spots_near
from tadoru.roads.trips.matching.lattice import (
    MOST_CANDIDATES,
    Lattice,
    add_candidates,
    begin,
    best_token,
    new_lattice,
)
from tadoru.roads.trips.matching.marks import MARK, Marked, write_path
from tadoru.roads.trips.matching.plane import Plane
from tadoru.roads.trips.matching.viterbi import Step, advance

ROUTED, FAR_ORIGIN, FAR_DESTINATION, NO_ROUTE = range(4)

_FARTHEST_M = 150.0  # from an end to a link, unless links are longer than that
_NEAR_M = 60.0  # how much farther than the nearest link another may be
NOISE_M = 12.0  # of an end, on each axis
_SCALE_M = 300.0  # of route, which weigh as much as a unit of misfit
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
        np.logical_and(*well_connected(network)[network.ends]),
        offsets_of(np.bincount(keys, minlength=2 * nodes)),
        np.tile(atlas.link_states, 2)[np.argsort(keys, kind="stable")],
    )


def route_ends(atlas: Atlas, kerbs: Kerbs, batch: tuple[int, Floats, Ints]) -> tuple[Marked, Ints]:
    """The paths, and what became of each trip, given the first fix's number, points and nodes.

    Fixes 2k and 2k + 1 are the ends of trip k.
    """
    before, points, nodes = batch
    points, nodes = points.copy(), nodes.astype(np.int64)  # a cluster's arrays may be read-only
    out = Marked(np.empty(1 + len(points), np.int64), np.zeros(len(points), MARK))
    outcomes = np.empty(len(points) // 2, np.int64)
    out, links, marks = _route(atlas, new_lattice(atlas), kerbs, points, nodes, out, outcomes)
    out.marks["fix"] += before
    return Marked(out.links[:links].astype(np.int32), out.marks[:marks]), outcomes


def spots_of(atlas: Atlas, kerbs: Kerbs, points: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Where trips from or to these points may be: each spot's point, state, share and misfit.

    The misfit is in metres of route.
    """
    lattice, found, done = new_lattice(atlas), [], 0
    while done < len(points):
        done, count = _near_points(atlas, lattice, kerbs, points, done)
        found.append(lattice.tokens[:count].copy())
    tokens = np.concatenate(found)
    point, state = tokens["fix"].astype(np.int64), tokens["state"].astype(np.int64)
    return point, state, tokens["share"], _SCALE_M * tokens["misfit"]


@hot_kernel
def _at_node(lattice: Lattice, kerbs: Kerbs, node: int, fix: int, first: int) -> int:
    """Candidates at the start of the links that leave a node, or the end of those that enter it."""
    side = fix % 2
    row = node + side * (len(kerbs.offsets) // 2)
    count = min(kerbs.offsets[row + 1] - kerbs.offsets[row], MOST_CANDIDATES)
    for k in range(count):
        token = lattice.tokens[first + k]
        token["state"], token["share"] = kerbs.states[kerbs.offsets[row] + k], side
        token["x"], token["y"], token["misfit"], token["segment"] = 0.0, 0.0, 0.0, 0
        token["fix"] = fix
    return int(first + count)


@hot_kernel
def _near_point(
    atlas: Atlas, lattice: Lattice, kerbs: Kerbs, points: Floats, fix: int, first: int
) -> int:
    """Candidates as far as the nearest well connected link, and a little farther."""
    spots, count, radius = lattice.spots, ZERO, kerbs.radius
    if not np.isnan(points[fix, 0]):
        count = spots_near(atlas.grid, points[fix, 0], points[fix, 1], radius, spots)
    for k in range(count):
        distance = np.sqrt(spots[k]["squared"])
        if distance > radius:
            count = k
            break
        if kerbs.is_connected[atlas.grid.segments[spots[k]["segment"]]["link"]]:
            radius = min(radius, distance + _NEAR_M)
    return add_candidates(atlas, lattice, count, fix, NOISE_M, first)


@kernel
def _near_points(
    atlas: Atlas, lattice: Lattice, kerbs: Kerbs, points: Floats, fix: int
) -> tuple[int, int]:
    """From this one on, while there is room. Returns the next, and the count of candidates."""
    count = ZERO
    while fix < len(points) and count + MOST_CANDIDATES <= len(lattice.tokens):
        count, fix = _near_point(atlas, lattice, kerbs, points, fix, count), fix + 1
    return fix, count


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
    tokens, links, marks = lattice.tokens, ZERO, ZERO
    for trip in range(len(outcomes)):
        first = end = ZERO
        for side in range(2):
            fix, first = 2 * trip + side, end
            if nodes[fix] >= 0:
                end = _at_node(lattice, kerbs, nodes[fix], fix, first)
            else:
                end = _near_point(atlas, lattice, kerbs, points, fix, first)
        if first == 0 or end == first:
            outcomes[trip] = FAR_ORIGIN if first == 0 else FAR_DESTINATION
            continue
        begin(tokens, ZERO, first)
        x, y = points[2 * trip + 1, 0], points[2 * trip + 1, 1]
        step = Step(x, y, NOISE_M, _SCALE_M, 0.0, _ANY_COST)
        end, _ = advance(atlas, lattice, ZERO, first, end, step, ZERO)
        outcomes[trip] = ROUTED if end > first else NO_ROUTE
        if end > first:
            out, links, marks = write_path(
                atlas, lattice, best_token(tokens, first, end), out, links, marks
            )
    return out, links, marks
