"""Many routes under one set of costs, by A* with landmarks (Goldberg and Harrelson, 2005).

For a landmark L, cost(v, t) >= cost(v, L) - cost(t, L), and cost(v, t) >= cost(L, t) - cost(L, v).
"""

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import kernel
from tadoru.graph.network import Network
from tadoru.graph.shortest import (
    EVERY_NODE,
    grow_tree,
    new_guide,
    new_search,
    settle,
    undo,
    write_links_back,
)

_NO_PATH = 1e30  # finite, so that two nodes with no path to a landmark give a bound of zero
_MOST_COST = 1000  # times the median: a link priced as closed would round the rest away in float32


def farthest_landmarks(network: Network, costs: Floats, among: Ints, count: int) -> Ints:
    """Nodes on the rim of a strongly connected set, each the farthest from those before it."""
    chosen: list[int] = []
    nearest = grow_tree(network, costs, int(among[0]), EVERY_NODE).distance[among]
    for _ in range(min(count, len(among))):
        chosen.append(int(among[nearest.argmax()]))
        away = grow_tree(network, costs, chosen[-1], EVERY_NODE).distance[among]
        nearest = np.minimum(nearest, away) if len(chosen) > 1 else away
    return np.array(chosen, np.int64)


def landmark_potentials(
    network: Network, reverse: Network, costs: Floats, landmarks: Ints
) -> Floats:
    """(nodes, 2 * landmarks): the cost to each landmark, and minus the cost from it."""
    costs = np.minimum(costs, _MOST_COST * np.median(costs))
    potentials = np.empty((network.nodes, 2 * len(landmarks)), np.float32)
    for k, landmark in enumerate(landmarks.tolist()):
        for side, (graph, sign) in enumerate(((reverse, 1), (network, -1))):
            distance = grow_tree(graph, costs, landmark, EVERY_NODE).distance
            potentials[:, 2 * k + side] = sign * np.minimum(distance, _NO_PATH)
    return potentials


@kernel
def guided_routes(
    network: Network, costs: Floats, place: Ints, potentials: Floats, sources: Ints, targets: Ints
) -> Rows:
    """A row of links from each source node to its target place; empty if there is no route.

    Potentials made from other costs than these may give routes that are not quite the cheapest.
    """
    nodes, search = len(place), new_search(network)
    guide = new_guide(network, place, potentials)
    offsets, backwards = np.zeros(len(sources) + 1, np.int64), np.empty(nodes, np.int64)
    links: Ints = np.empty(nodes, np.int64)
    for row in range(len(sources)):
        end, labelled = settle(network, costs, sources[row], targets[row], search, guide)
        count = write_links_back(search.tree, end, backwards, 0) if end >= 0 else 0
        offsets[row + 1] = offsets[row] + count
        if offsets[row + 1] > len(links):
            links = doubled(links)
        for k in range(count):
            links[offsets[row] + k] = backwards[count - 1 - k]
        undo(search.tree, guide, labelled)
    return Rows(offsets, links[: offsets[-1]], np.ones(offsets[-1]))


@kernel
def doubled(values: Ints) -> Ints:
    larger = np.empty(2 * len(values), np.int64)
    for k in range(len(values)):
        larger[k] = values[k]
    return larger
