"""All that the matcher's kernels know of a network, in arrays that can be sent to a cluster."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, as_floats, offsets_of
from tadoru.errors import InputError
from tadoru.graph.network import Network
from tadoru.roads.network.movements import NO_ARC, Movements
from tadoru.roads.trips.matching.costs import U_TURN_M, cost_per_metre, guessed_costs, turn_metres
from tadoru.roads.trips.matching.grid import Grid, Records, build_grid
from tadoru.roads.trips.matching.plane import Plane, arcs_of

# The link just driven, and the node by which it was entered.
STATE = np.dtype(
    [("link", "i4"), ("tail", "i4"), ("cost", "f8"), ("metres", "f8"), ("backward", "?")],
    align=True,
)

# Fixes are evidence of the route, so no preference may be strong enough to overrule them.
_LEAST_RATE, MOST_RATE = 0.25, 3.0  # a link's cost over its length
_MOST_TURN_M = 120.0
_BAN_M = 100.0


class Atlas(NamedTuple):
    """The line graph, whose costs are in metres of ordinary road, and where its states are."""

    graph: Network
    step_costs: Floats
    place: Ints  # (states,): the node that each has arrived at
    potentials: Floats
    states: Records
    first_state: Ints  # (links + 1,): into `link_states`
    link_states: Ints  # the states in which each link has just been driven
    grid: Grid


def build_atlas(
    movements: Movements, plane: Plane, costs: tuple[Floats, Floats] | None, *, for_fixes: bool
) -> Atlas:
    network = movements.network
    links, turns = guessed_costs(movements, plane) if costs is None else _checked(movements, costs)
    rate = cost_per_metre(links, plane)
    links, turns = links / rate, turns / rate
    if for_fixes:
        links = links.clip(_LEAST_RATE * plane.metres, MOST_RATE * plane.metres)
        if costs is not None:  # which, if learnt, know nothing of U-turns where no one has driven
            is_u_turn = turn_metres(movements, plane) == U_TURN_M
            turns = turns.clip(U_TURN_M * is_u_turn, _MOST_TURN_M)
    link, tail, backward = (figure[movements.arc] for figure in arcs_of(network))
    states = np.zeros(len(link), STATE)
    states["link"], states["tail"], states["backward"] = link, tail, backward
    states["cost"], states["metres"] = links[link], plane.metres[link]
    driven = np.flatnonzero(movements.arc != NO_ARC)
    return Atlas(
        movements.line_graph,
        movements.step_costs(links, turns, ban=_BAN_M if for_fixes else np.inf),
        movements.place,
        movements.potentials(links),
        states,
        offsets_of(np.bincount(link[driven], minlength=network.links)),
        driven[np.argsort(link[driven], kind="stable")],
        build_grid(plane.segments),
    )


def _checked(movements: Movements, costs: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    links = as_floats(costs[0], "link costs", movements.network.links)
    turns = as_floats(costs[1], "turn costs", len(movements))
    if (links < 0).any() or (turns < 0).any():
        raise InputError("link costs and turn costs must not be negative")
    return links, turns
