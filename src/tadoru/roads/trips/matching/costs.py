"""Which routes drivers prefer, before any of them has been seen."""

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Floats, row_numbers
from tadoru.roads.network.movements import NO_ARC, Movements
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.matching.plane import Plane, arcs_of, plane_of

# In metres of ordinary road.
U_TURN_M = 100.0
_RIGHT_ANGLE_M = 40.0
_U_TURN_COSINE = -0.95  # so, sharper than about 160 degrees


def default_costs(movements: Movements) -> tuple[Floats, Floats]:
    """Link costs and turn costs for `Movements.router`, in the unit of the first guess."""
    return guessed_costs(movements, plane_of(movements.network))


def guessed_costs(movements: Movements, plane: Plane) -> tuple[Floats, Floats]:
    network = movements.network
    is_informed = network.has_lengths or (network.free_flow > 0).any()
    guess = network.first_guess
    links = guess if is_informed else plane.metres / np.median(plane.metres)
    return links, cost_per_metre(links, plane) * turn_metres(movements, plane)


def cost_per_metre(link_costs: Floats, plane: Plane) -> float:
    """On an ordinary road."""
    rates = (link_costs / plane.metres)[link_costs > 0]
    return float(np.median(rates)) if len(rates) else 1.0


def turn_metres(movements: Movements, plane: Plane) -> Floats:
    """The detour that a driver would make to avoid each movement: it grows as 1 - cos(angle)."""
    network, line = movements.network, movements.line_graph
    link, tail, backward = arcs_of(network)
    entering, leaving = _directions(network, plane)[:, link]
    entering, leaving = np.where(backward, [-leaving, -entering], [entering, leaving])
    before, after = movements.arc[row_numbers(line.first_arc)], movements.arc[line.arc_head]
    before, after = before[before != NO_ARC], after[before != NO_ARC]
    turning = entering[after] * leaving[before].conj()
    returns = (network.graph.arc_head[after] == tail[before]) & (tail[before] != tail[after])
    is_u_turn = np.where(turning == 0, returns, turning.real < _U_TURN_COSINE)
    metres = np.where(is_u_turn, U_TURN_M, _RIGHT_ANGLE_M * (abs(turning) - turning.real).clip(0))
    # Two undirected links may meet at both their ends, and are still one movement.
    least = np.full(len(movements), U_TURN_M)
    np.minimum.at(least, movements.numbers(link[before], link[after]), metres)
    return least


def _directions(network: RoadNetwork, plane: Plane) -> NDArray[np.complex128]:
    """(2, links): the heading at each end, as a complex number of size 1, or 0 if not known."""
    segments = plane.segments
    steps = segments["dx"] + 1j * segments["dy"]
    directions = np.zeros((2, network.links), complex)
    for end, chosen in zip(
        directions, (segments["first"] == 0, segments["last"] == 1), strict=True
    ):
        end[segments["link"][chosen]] = steps[chosen] / abs(steps[chosen])
    return directions
