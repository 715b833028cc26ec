"""Shortest paths, by Dijkstra's algorithm."""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Flags, Floats, Ints, as_floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.graph.network import Network

EVERY_NODE = -1
MOST_SOURCES = 256  # that one search may be started from
_MOST_BUCKETS = 2**20
ZERO = cast(int, np.int64(0))  # given a literal, Numba compiles a kernel over again for that value


class ShortestPath(NamedTuple):
    """A path: `nodes` has one entry more than `links`."""

    links: Ints
    nodes: Ints
    cost: float


class Tree(NamedTuple):
    """Shortest paths from one source. Each array has an entry for each node."""

    distance: Floats  # infinite where not reached
    parent: Ints  # the node before this one; -1 at the source and where not reached
    link: Ints  # the link from that node


class Search(NamedTuple):
    """A tree, and the binary heap with which it is grown."""

    tree: Tree
    keys: Floats
    queued: Ints


class Guide(NamedTuple):
    """What steers a search to its target. Several nodes may be at one place."""

    place: Ints  # (nodes,)
    potentials: Floats  # (places, any): no path costs less than a column falls along it
    goal: Floats  # (any,): the potentials at the target
    settled: Flags  # (nodes,)
    trail: Ints  # (arcs,): the nodes that a search has labelled, so that it can be undone


class Run(NamedTuple):
    """Nodes that are numbered one after another."""

    start: int
    size: int


class Buckets(NamedTuple):
    """In place of the heap, a ring of lists: one for each whole number of distance (Dial, 1969).

    No cost is under 1, so a list needs no order, which halves the time of a wide search.
    """

    costs: Floats
    first: Ints  # each list's first entry in the Search's arrays, or 0. They are a power of 2
    following: Ints  # each entry's next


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
    # Sink the hole to a leaf, then let the last entry rise: no branch to mispredict on the way.
    key, node = keys[size], nodes[size]
    slot = np.uint32(1)
    while 2 * slot < size:
        child = np.uint32(2 * slot + (keys[2 * slot + 1] < keys[2 * slot]))
        keys[slot], nodes[slot] = keys[child], nodes[child]
        slot = child
    _heap_push(keys, nodes, int(slot) - 1, key, node)


@hot_kernel
def _bucket_push(search: Search, buckets: Buckets, entry: int, node: int) -> None:
    key = search.tree.distance[node]
    bucket, slot = np.uint32(int(key) & (len(buckets.first) - 1)), np.uint32(entry)
    search.keys[slot], search.queued[slot] = key, node
    buckets.following[slot], buckets.first[bucket] = buckets.first[bucket], slot


@hot_kernel
def _bound(guide: Guide, node: int) -> float:
    """A lower bound on the cost from a node to the goal, by the triangle inequality."""
    place, bound = guide.place[node], np.float32(0.0)
    for k in range(guide.potentials.shape[1]):
        bound = max(bound, guide.potentials[place, k] - guide.goal[k])
    return float(bound)


@kernel
def new_search(network: Network) -> Search:
    count, room = len(network.first_arc) - 1, len(network.arc_head) + MOST_SOURCES + 1
    tree = Tree(np.full(count, np.inf), np.full(count, -1, np.int32), np.full(count, -1, np.int32))
    return Search(tree, np.empty(room), np.empty(room, np.uint32))


@kernel
def new_guide(network: Network, place: Ints, potentials: Floats) -> Guide:
    trail = np.empty(len(network.arc_head) + MOST_SOURCES, np.uint32)
    goal = np.empty(potentials.shape[1], np.float32)
    return Guide(place, potentials, goal, np.zeros(len(place), np.bool_), trail)


def new_buckets(costs: Floats, least: float) -> Buckets:
    """For a cost on each arc. Any under `least` counts as that, and a vast one as less vast."""
    is_finite = np.isfinite(costs)
    scaled = np.where(is_finite, (costs / least).clip(1, _MOST_BUCKETS - 2), np.inf)
    count = 1 << int(scaled.max(where=is_finite, initial=1) + 1).bit_length()
    return Buckets(scaled, np.empty(count, np.uint32), np.empty(len(costs) + 2, np.uint32))


@hot_kernel
def enqueue(
    search: Search, guide: Guide | None, node: int, size: int, trail: int
) -> tuple[int, int]:
    """Queue a node whose distance has fallen. Returns the lengths of the heap and the trail."""
    key = search.tree.distance[node]
    if guide is not None:
        key += _bound(guide, node)
        guide.trail[trail], trail = node, trail + 1
    _heap_push(search.keys, search.queued, size, key, node)
    return size + 1, trail


@hot_kernel
def _relax_arcs(
    network: Network,
    costs: Floats,
    search: Search,
    guide: Guide | None,
    buckets: Buckets | None,
    node: int,
    size: int,
    trail: int,
) -> tuple[int, int]:
    first_arc, arc_head, arc_link, _ = network
    tree, distance = search.tree, search.tree.distance[node]
    for arc in range(first_arc[node], first_arc[node + 1]):
        head, link = arc_head[arc], arc_link[arc]
        through = distance + costs[link]
        if through < tree.distance[head]:
            tree.distance[head], tree.parent[head], tree.link[head] = through, node, link
            if buckets is None:
                size, trail = enqueue(search, guide, head, size, trail)
            else:
                size += 1
                _bucket_push(search, buckets, size, head)
    return size, trail


@hot_kernel
def settle_next(
    network: Network, costs: Floats, search: Search, guide: Guide | None, size: int, trail: int
) -> tuple[int, int]:
    """Take the node at the heap's root, and relax its arcs. Returns the same as `enqueue`."""
    tree, keys, queued = search
    distance, node = keys[1], queued[1]
    _heap_drop_root(keys, queued, size)
    size -= 1
    if guide is not None:
        if guide.settled[node]:
            return size, trail
        guide.settled[node] = True
    elif distance > tree.distance[node]:
        return size, trail  # it was queued again by a shorter path
    return _relax_arcs(network, costs, search, guide, None, node, size, trail)


@hot_kernel
def settle_all(
    network: Network, buckets: Buckets, source: int, targets: Run, search: Search, order: Ints
) -> int:
    """As far as the last of the targets. Lists the nodes in `order`, and returns their count."""
    distance, (costs, first, following) = search.tree.distance, buckets
    for node in range(len(distance)):
        distance[node] = np.inf
    for bucket in range(len(first)):
        first[bucket] = 0
    distance[source], search.tree.parent[source] = 0.0, -1
    pushed, taken, count, bucket, wanted = ZERO + 1, 0, 0, 0, targets.size
    _bucket_push(search, buckets, pushed, source)
    while wanted and taken < pushed:
        while not first[bucket]:
            bucket = (bucket + 1) & (len(first) - 1)
        entry, taken = first[bucket], taken + 1
        nearest, first[bucket] = search.queued[entry], following[entry]
        if search.keys[entry] == distance[nearest]:
            order[count], count = nearest, count + 1
            wanted -= (targets.start <= nearest) & (nearest < targets.start + targets.size)
            pushed, _ = _relax_arcs(network, costs, search, None, buckets, nearest, pushed, ZERO)
    return count


@hot_kernel
def settle(
    network: Network, costs: Floats, source: int, target: int, search: Search, guide: Guide | None
) -> tuple[int, int]:
    """Dijkstra's algorithm; or with a guide, A* (Hart, Nilsson and Raphael, 1968) to a place.

    Returns the node at which it met the target, or -1, and the length of the guide's trail.
    Numba compiles the two cases apart, so the first pays nothing for the second.
    """
    if guide is not None:
        for k in range(len(guide.goal)):
            guide.goal[k] = guide.potentials[target, k]
    search.tree.distance[source], search.tree.parent[source] = 0.0, -1
    size, trail = enqueue(search, guide, source, ZERO, ZERO)
    while size > 0:
        node = search.queued[1]
        if (node if guide is None else guide.place[node]) == target:
            return int(node), trail
        size, trail = settle_next(network, costs, search, guide, size, trail)
    return -1, trail


@hot_kernel
def undo(tree: Tree, guide: Guide, trail: int) -> None:
    """Make ready for the next search, in a time that does not depend on the network's size."""
    for k in range(trail):
        tree.distance[guide.trail[k]], guide.settled[guide.trail[k]] = np.inf, False


@kernel
def grow_tree(network: Network, costs: Floats, source: int, target: int) -> Tree:
    """Settle nodes outward from `source`, as far as `target` or else EVERY_NODE."""
    search = new_search(network)
    settle(network, costs, source, target, search, None)
    return search.tree


@hot_kernel
def write_links_back(tree: Tree, node: int, links: Ints, used: int) -> int:
    """Append the links from a node back to the tree's source, and return the new count."""
    while tree.parent[node] >= 0:
        links[used], node, used = tree.link[node], tree.parent[node], used + 1
    return used


@kernel
def _search(network: Network, costs: Floats, source: int, target: int) -> tuple[Ints, float]:
    tree = grow_tree(network, costs, source, target)
    links = np.empty(len(tree.parent), np.int64)
    return links[: write_links_back(tree, target, links, 0)][::-1].copy(), tree.distance[target]


@kernel
def pair_distances(network: Network, costs: Floats, sources: Ints, targets: Ints) -> Floats:
    """The least cost from each source to its target."""
    found = np.empty(len(sources))
    for k in range(len(found)):
        found[k] = grow_tree(network, costs, sources[k], targets[k]).distance[targets[k]]
    return found


@kernel
def nodes_along(network: Network, source: int, links: Ints) -> Ints:
    """The nodes that a route visits, from `source` on."""
    nodes = np.full(len(links) + 1, source)
    for step in range(len(links)):
        for arc in range(network.first_arc[nodes[step]], network.first_arc[nodes[step] + 1]):
            if network.arc_link[arc] == links[step]:
                nodes[step + 1] = network.arc_head[arc]
    return nodes


def unreachable(source: int, target: int) -> InputError:
    return InputError(f"node {target} cannot be reached from node {source}")


def checked_costs(network: Network, costs: ArrayLike, *ends: int) -> Floats:
    """Costs that are safe to search with, between nodes that exist."""
    for node in ends:
        if not (isinstance(node, int | np.integer) and 0 <= node < network.nodes):
            raise InputError(f"nodes are whole numbers from 0 to {network.nodes - 1}, not {node}")
    checked = as_floats(costs, "costs", network.links)
    if np.count_nonzero(checked < 0):
        raise InputError(f"costs must not be negative, but link {checked.argmin()}'s is")
    return checked


def shortest_path(network: Network, costs: ArrayLike, source: int, target: int) -> ShortestPath:
    """The cheapest route, given a cost of zero or more for each link."""
    checked = checked_costs(network, costs, source, target)
    links, cost = _search(network, checked, int(source), int(target))
    if cost == np.inf:
        raise unreachable(source, target)
    return ShortestPath(links, nodes_along(network, int(source), links), cost)


def distances(network: Network, costs: ArrayLike, source: int) -> Floats:
    """The least cost from `source` to each node; infinite where there is no path."""
    checked = checked_costs(network, costs, source)
    return grow_tree(network, checked, int(source), EVERY_NODE).distance
