"""Shortest paths, by Dijkstra's algorithm."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, as_floats, as_indices
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.graph.network import Network

EVERY_NODE = -1


class Route(NamedTuple):
    """A path: `nodes` has one entry more than `links`."""

    links: Ints
    nodes: Ints
    cost: float


class Tree(NamedTuple):
    """Shortest paths from one source. Each array has an entry for each node."""

    distance: Floats  # infinite where not reached
    parent: Ints  # the node before this one; -1 at the source and where not reached
    link: Ints  # the link from that node


@hot_kernel
def _heap_push(keys: Floats, nodes: Ints, size: int, key: float, node: int) -> None:
    """Add to a binary heap of `size` entries whose root is at index 1."""
    slot = np.uint32(size + 1)
    while slot > 1 and keys[slot >> 1] > key:
        keys[slot], nodes[slot] = keys[slot >> 1], nodes[slot >> 1]
        slot = np.uint32(slot >> 1)
    keys[slot], nodes[slot] = key, node


@hot_kernel
def _heap_drop_root(keys: Floats, nodes: Ints, size: int) -> None:
    # Sink the hole to a leaf, then let the last entry rise: the descent has no branch to mispredict.
    key, node = keys[size], nodes[size]
    slot = np.uint32(1)
    while 2 * slot < size:
        child = np.uint32(2 * slot + (keys[2 * slot + 1] < keys[2 * slot]))
        keys[slot], nodes[slot] = keys[child], nodes[child]
        slot = child
    _heap_push(keys, nodes, int(slot) - 1, key, node)


@kernel
def grow_tree(network: Network, costs: Floats, source: int, target: int) -> Tree:
    """Settle nodes outward from `source`, as far as `target` or else EVERY_NODE."""
    first_arc, arc_head, arc_link, _ = network
    count = len(first_arc) - 1
    tree = Tree(np.full(count, np.inf), np.full(count, -1, np.int32), np.full(count, -1, np.int32))
    keys, queued = np.empty(len(arc_head) + 2), np.empty(len(arc_head) + 2, np.uint32)
    tree.distance[source] = 0.0
    keys[1], queued[1], size = 0.0, source, 1
    while size > 0:
        distance, node = keys[1], queued[1]
        if node == target:
            break
        _heap_drop_root(keys, queued, size)
        size -= 1
        if distance > tree.distance[node]:
            continue  # it was queued again by a shorter path
        for arc in range(first_arc[node], first_arc[node + 1]):
            head, link = arc_head[arc], arc_link[arc]
            through = distance + costs[link]
            if through < tree.distance[head]:
                tree.distance[head], tree.parent[head], tree.link[head] = through, node, link
                _heap_push(keys, queued, size, through, head)
                size += 1
    return tree


@kernel
def trace_route(tree: Tree, target: int) -> tuple[Ints, Ints]:
    """The links and the nodes from the tree's source to `target`."""
    steps, node = 0, target
    while tree.parent[node] >= 0:
        steps, node = steps + 1, tree.parent[node]
    links, nodes = np.empty(steps, np.int64), np.empty(steps + 1, np.int64)
    nodes[steps] = target
    for step in range(steps, 0, -1):
        links[step - 1], nodes[step - 1] = tree.link[nodes[step]], tree.parent[nodes[step]]
    return links, nodes


@kernel
def _search(network: Network, costs: Floats, source: int, target: int) -> tuple[Ints, Ints, float]:
    tree = grow_tree(network, costs, source, target)
    links, nodes = trace_route(tree, target)
    return links, nodes, tree.distance[target]


def _checked_costs(network: Network, costs: ArrayLike, *ends: int) -> Floats:
    as_indices(ends, "a node", network.nodes)
    checked = as_floats(costs, "costs", network.links)
    if checked.min(initial=0.0) < 0:
        raise InputError(f"costs must not be negative, but link {checked.argmin()}'s is")
    return checked


def shortest_path(network: Network, costs: ArrayLike, source: int, target: int) -> Route:
    """The cheapest route, given a cost of zero or more for each link."""
    checked = _checked_costs(network, costs, source, target)
    route = Route(*_search(network, checked, int(source), int(target)))
    if route.cost == np.inf:
        raise InputError(f"node {target} cannot be reached from node {source}")
    return route


def distances(network: Network, costs: ArrayLike, source: int) -> Floats:
    """The least cost from `source` to each node; infinite where there is no path."""
    checked = _checked_costs(network, costs, source)
    return grow_tree(network, checked, int(source), EVERY_NODE).distance
