"""Good routes that differ from the best one, by the plateau method (Cambridge Vehicle IT, 2005).

Grow one tree of shortest paths out of the source and one into the target. A *plateau* is a stretch
of links that both trees use. The route through a long plateau is a real alternative, rather than
the best route with a kink in it.
"""

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.graph.network import Network
from tadoru.graph.shortest import Tree, checked_costs, grow_tree, unreachable, write_links_back

_PLATEAU_CREDIT = 0.3  # routes are ranked by their cost, less this share of their plateau's


@hot_kernel
def _rank(outward: Tree, inward: Tree, start: int) -> float:
    """The rank of the route through the plateau that starts here; infinite if none does."""
    before = outward.parent[start]
    if before >= 0 and inward.link[before] == outward.link[start]:
        return np.inf
    end = start
    while inward.parent[end] >= 0 and outward.link[inward.parent[end]] == inward.link[end]:
        end = inward.parent[end]
    plateau = outward.distance[end] - outward.distance[start]
    return float(outward.distance[start] + inward.distance[start] - _PLATEAU_CREDIT * plateau)


@hot_kernel
def _crosses_itself(outward: Tree, inward: Tree, via: int, visited_by: Ints) -> bool:
    node = via
    while node >= 0:
        visited_by[node], node = via, outward.parent[node]
    node = inward.parent[via]
    while node >= 0 and visited_by[node] != via:
        node = inward.parent[node]
    return bool(node >= 0)


@kernel
def _plateau_routes(
    network: Network, reverse: Network, costs: Floats, source: int, target: int, most: int
) -> Rows:
    outward = grow_tree(network, costs, source, target)
    inward = grow_tree(reverse, costs, target, source)
    nodes, found = len(outward.distance), 0
    vias, ranks = np.empty(most + 1, np.int64), np.full(most + 1, np.inf)
    visited_by = np.full(nodes, -1)
    for via in range(nodes):
        if outward.distance[via] + inward.distance[via] == np.inf:
            continue
        rank = _rank(outward, inward, via)
        if rank < ranks[most - 1] and not _crosses_itself(outward, inward, via, visited_by):
            slot = found
            while slot > 0 and ranks[slot - 1] > rank:
                vias[slot], ranks[slot], slot = vias[slot - 1], ranks[slot - 1], slot - 1
            vias[slot], ranks[slot], found = via, rank, min(found + 1, most)

    offsets, links = np.zeros(found + 1, np.int64), np.empty(found * nodes, np.int64)
    for row in range(found):
        first, middle = offsets[row], write_links_back(outward, vias[row], links, offsets[row])
        for k in range((middle - first) // 2):
            links[first + k], links[middle - 1 - k] = links[middle - 1 - k], links[first + k]
        offsets[row + 1] = write_links_back(inward, vias[row], links, middle)
    return Rows(offsets, links[: offsets[-1]], np.ones(offsets[-1]))


def alternative_routes(
    network: Network, reverse: Network, costs: ArrayLike, source: int, target: int, *, most: int
) -> Rows:
    """Up to `most` routes that visit no node twice, each a row of links in order.

    The first is a shortest one, unless links tie. `reverse` is `reverse_network(network)`, or the
    network itself if no link is directed.
    """
    if most < 1 or (reverse.nodes, reverse.links) != (network.nodes, network.links):
        raise InputError("most must be 1 or more, and reverse must be of the same network")
    checked = checked_costs(network, costs, source, target)
    routes = _plateau_routes(
        network, reverse, checked, int(source), int(target), min(most, network.nodes)
    )
    if len(routes.offsets) == 1:
        raise unreachable(source, target)
    return routes
