"""Where trips between nodes would be placed, were their ends given as coordinates."""

import numpy as np

from tadoru.arrays import Ints, Rows
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.matching.atlas import build_atlas
from tadoru.roads.trips.matching.end_points import NOISE_M, ROUTED, find_kerbs, route_ends
from tadoru.roads.trips.matching.marks import paths_between
from tadoru.roads.trips.matching.plane import plane_of
from tadoru.roads.trips.records import Costs
from tadoru.roads.trips.traces import NO_NODE


def blurred_paths(movements: Movements, costs: Costs, ends: Ints) -> tuple[Rows, Ints]:
    """`ends` is (trips, 2). Gives the paths of those that could be placed, and their numbers."""
    network, plane = movements.network, plane_of(movements.network)
    points = network.flattened(network.points[ends.ravel()]) * plane.unit_m
    points = np.random.default_rng(0).normal(points, NOISE_M)
    atlas = build_atlas(movements, plane, costs, for_fixes=False)
    batch = 0, points, np.full(len(points), NO_NODE)
    marked, outcomes = route_ends(atlas, find_kerbs(movements, plane, atlas), batch)
    moved = np.flatnonzero(marked.marks["metres"][1::2] > NOISE_M)
    return paths_between(marked, 2 * moved, 2 * moved + 1), np.flatnonzero(outcomes == ROUTED)[
        moved
    ]
