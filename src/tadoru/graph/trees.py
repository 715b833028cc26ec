"""From a few sources to many targets: a shortest-path tree for each, and sums along its branches.

Every arc here is a link of its own, and the targets are a run of nodes with no way out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Flags, Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import LANES, LaneArray, filled, load, prefetch, store, where
from tadoru.graph.network import Network
from tadoru.graph.shortest import ZERO, Search, Tree, enqueue, new_search, settle_next

NO_ARC = -1

# An arc drives a `share` of an item. To a rival it costs `share * tastes[item] + fixed`.
# Its terms are `whole[row] + part * by_item[item]`, and `value` is summed along rivals' routes.
ARC = np.dtype(
    [*((name, "f4") for name in ("share", "fixed", "value", "part")), ("item", "u4"), ("row", "u4")]
)

_UNSEEN, _SETTLED, _ON_A_BRANCH, _FORK = -1, -2, -3, -4  # what a node has while it has no slot


class Terms(NamedTuple):
    """Each array's width is a multiple of LANES."""

    arcs: NDArray[np.void]
    whole: LaneArray
    by_item: LaneArray  # as wide as `whole`
    tastes: LaneArray  # (items, rivals); there may be no rival


class Found(NamedTuple):
    """A row for each target of each source."""

    is_reached: Flags
    sums: LaneArray  # of the terms along the cheapest route
    ends: Ints  # its first and last arcs that have a share; or NO_ARC, if none has
    rivals: LaneArray  # the value of each rival's route


class _Work(NamedTuple):
    """A node has a slot while it is queued, for its labels; and again if it is a fork, for sums."""

    slot: Ints
    spare: Ints  # a stack of slots, so that the few in use stay in the cache
    labels: LaneArray  # the rivals' costs, and then their values
    branch: Ints  # the nodes from a target back to a fork
    fork_sums: LaneArray
    fork_ends: Ints


@hot_kernel
def _copy_row(source: LaneArray, row: int, target: LaneArray, place: int, width: int) -> None:
    for k in range(width):
        store(target, place * width + k, load(source, row * width + k))


@hot_kernel
def _queue_labels(work: _Work, node: int, used: int, width: int, cost: float) -> int:
    """Give a node a slot, and return how many are then in use."""
    slot = work.spare[used]
    work.slot[node] = slot
    for k in range(2 * width * slot, 2 * width * slot + width):
        store(work.labels, k, filled(cost))
        store(work.labels, k + width, filled(0.0))
    return used + 1


@hot_kernel
def _relax_rivals(
    network: Network, costs: Floats, terms: Terms, work: _Work, node: int, used: int
) -> int:
    """Along the arcs from a node that is being settled. Returns how many slots are then in use.

    So each rival takes the best of the routes that lead ever farther out in the tree, which are
    Dial's efficient paths (1971).
    """
    labels, width = work.labels, terms.tastes.shape[1] // LANES
    for number in range(network.first_arc[node], network.first_arc[node + 1]):
        head, arc = network.arc_head[number], terms.arcs[number]
        if work.slot[head] == _SETTLED or costs[number] == np.inf:
            continue
        if work.slot[head] == _UNSEEN:
            used = _queue_labels(work, head, used, width, np.inf)
        here, there = 2 * width * work.slot[node], 2 * width * work.slot[head]
        for k in range(width):
            taste = load(terms.tastes, arc["item"] * width + k)
            cost = load(labels, here + k) + arc["share"] * taste + arc["fixed"]
            value = load(labels, here + width + k) + arc["value"]
            is_better = cost < load(labels, there + k)
            store(labels, there + k, where(is_better, cost, load(labels, there + k)))
            store(
                labels, there + width + k, where(is_better, value, load(labels, there + width + k))
            )
    return used


@hot_kernel
def _grow(
    network: Network,
    costs: Floats,
    terms: Terms,
    source: int,
    targets: range,
    search: Search,
    work: _Work,
    values: LaneArray,
) -> None:
    """Settle nodes as far as the last target, and write the rivals' values at each."""
    distance, width = search.tree.distance, terms.tastes.shape[1] // LANES
    for node in range(len(distance)):
        distance[node], work.slot[node], work.spare[node] = np.inf, _UNSEEN, node
    distance[source], search.tree.parent[source] = 0.0, -1
    size, _ = enqueue(search, None, source, ZERO, ZERO)
    used, wanted = _queue_labels(work, source, ZERO, width, 0.0), targets.stop - targets.start
    while size > 0 and wanted:
        node = search.queued[1]
        slot = work.slot[node]
        if slot != _SETTLED:
            if width:
                used = _relax_rivals(network, costs, terms, work, node, used) - 1
                work.spare[used] = slot
            if targets.start <= node < targets.stop:
                _copy_row(work.labels, 2 * slot + 1, values, node - targets.start, width)
                wanted -= 1
            work.slot[node] = _SETTLED
        size, _ = settle_next(network, costs, search, None, size, ZERO)


@hot_kernel
def _mark_forks(tree: Tree, targets: range, work: _Work) -> None:
    for target in targets:
        node = target if work.slot[target] == _SETTLED else -1
        while node >= 0 and work.slot[node] == _SETTLED:
            work.slot[node], node = _ON_A_BRANCH, tree.parent[node]
        if node >= 0:
            work.slot[node] = _FORK


@hot_kernel
def _sum_branch(
    tree: Tree, terms: Terms, target: int, work: _Work, forks: int, pair: int, found: Found
) -> int:
    """From the last fork that has its sums, down to a target. Returns how many then have."""
    node, length, width, sums = target, 0, terms.whole.shape[1] // LANES, found.sums
    while tree.parent[node] >= 0 and work.slot[node] < 0:
        row = terms.arcs[tree.link[node]]["row"] * width
        for k in range(0, width, 2):
            prefetch(terms.whole, row + k)
        work.branch[length], length, node = node, length + 1, tree.parent[node]
    first, last, fork = NO_ARC, NO_ARC, work.slot[node]
    if fork >= 0:
        _copy_row(work.fork_sums, fork, sums, pair, width)
        first, last = work.fork_ends[fork, 0], work.fork_ends[fork, 1]
    for step in range(length - 1, -1, -1):
        below = work.branch[step]
        number = tree.link[below]
        arc, own = terms.arcs[number], pair * width
        row, item, part = arc["row"] * width, arc["item"] * width, arc["part"]
        for k in range(width):
            store(sums, own + k, load(sums, own + k) + load(terms.whole, row + k))
        for k in range(width if part else 0):
            store(sums, own + k, load(sums, own + k) + part * load(terms.by_item, item + k))
        if arc["share"] > 0:
            first, last = number if first == NO_ARC else first, number
        if work.slot[below] == _FORK:
            _copy_row(sums, pair, work.fork_sums, forks, width)
            work.fork_ends[forks, 0], work.fork_ends[forks, 1] = first, last
            work.slot[below], forks = forks, forks + 1
    found.ends[pair, 0], found.ends[pair, 1] = first, last
    return forks


@kernel
def grow_trees(
    network: Network, costs: Floats, terms: Terms, sources: Ints, first_target: int, count: int
) -> Found:
    """To `count` targets."""
    targets, nodes = range(first_target, first_target + count), len(network.first_arc) - 1
    pairs, columns, rivals = len(sources) * count, terms.whole.shape[1], terms.tastes.shape[1]
    search = new_search(network)
    work = _Work(
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int32),
        np.empty((nodes, 2 * rivals), np.float32),
        np.empty(nodes, np.int32),
        np.empty((count, columns), np.float32),
        np.empty((count, 2), np.int64),
    )
    found = Found(
        np.zeros(pairs, np.bool_),
        np.zeros((pairs, columns), np.float32),
        np.full((pairs, 2), NO_ARC),
        np.zeros((pairs, rivals), np.float32),
    )
    for number in range(len(sources)):
        first, forks = number * count, ZERO
        _grow(network, costs, terms, sources[number], targets, search, work, found.rivals[first:])
        _mark_forks(search.tree, targets, work)
        for k in range(count):
            if work.slot[first_target + k] == _ON_A_BRANCH:
                forks = _sum_branch(
                    search.tree, terms, first_target + k, work, forks, first + k, found
                )
                found.is_reached[first + k] = True
    return found
