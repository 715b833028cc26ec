"""From a few sources to many targets: a shortest-path tree for each, and sums along its branches.

Every arc here is a link of its own, and the targets are a run of nodes with no way out.
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import LANES, LaneArray, filled, load, store, where
from tadoru.graph.network import Network
from tadoru.graph.shortest import ZERO, Search, Tree, enqueue, new_search, settle_next

NO_ARC = -1

_UNSETTLED = -1
_UNUSED, _ON_A_BRANCH, _FORK = -1, -2, -3  # a node's mark, until it has a row of sums


class Terms(NamedTuple):
    """Arc a has the values `share[a] * shared[row[a]] + whole[extra[a]]`."""

    share: Floats
    row: Ints
    extra: Ints
    shared: LaneArray  # (rows, a multiple of LANES)
    whole: LaneArray  # (extras, the same)


class Rivals(NamedTuple):
    """Travellers with costs of their own: `share[a] * tastes[row[a]] + fixed[a]` for arc a."""

    tastes: LaneArray  # (rows, travellers): a multiple of LANES, or none
    fixed: Floats
    value: Floats  # of each arc, to be summed along their routes


class Found(NamedTuple):
    """Each is (sources, targets, ...), and zero for a pair with no route."""

    sums: LaneArray  # of the terms along the cheapest route
    ends: Ints  # its first and last arcs that have a share; or NO_ARC, if none has
    is_reached: Ints
    rivals: LaneArray  # the value of each rival's route


class _Growth(NamedTuple):
    order: Ints  # the nodes, as they were settled
    rank: Ints  # each node's place in that, or _UNSETTLED
    mark: Ints
    branch: Ints  # the nodes from a target back to a fork
    fork_sums: LaneArray
    fork_ends: Ints
    labels: LaneArray  # by rank: the rivals' costs, and then their values


@hot_kernel
def _grow(
    network: Network, costs: Floats, source: int, targets: range, search: Search, growth: _Growth
) -> int:
    """Settle nodes as far as the last target, and return their count."""
    distance, count, wanted = search.tree.distance, 0, targets.stop - targets.start
    for node in range(len(distance)):
        distance[node], growth.rank[node], growth.mark[node] = np.inf, _UNSETTLED, _UNUSED
    distance[source], search.tree.parent[source] = 0.0, -1
    size, _ = enqueue(search, None, source, ZERO, ZERO)
    while size > 0 and wanted:
        node = search.queued[1]
        if growth.rank[node] == _UNSETTLED:
            growth.order[count], growth.rank[node] = node, count
            count, wanted = count + 1, wanted - (targets.start <= node < targets.stop)
        size, _ = settle_next(network, costs, search, None, size, ZERO)
    return count


@hot_kernel
def _mark_forks(tree: Tree, targets: range, growth: _Growth) -> None:
    for target in targets:
        node = target if growth.rank[target] != _UNSETTLED else -1
        while node >= 0 and growth.mark[node] == _UNUSED:
            growth.mark[node], node = _ON_A_BRANCH, tree.parent[node]
        if node >= 0:
            growth.mark[node] = _FORK


@hot_kernel
def _copy_row(source: LaneArray, row: int, target: LaneArray, place: int, width: int) -> None:
    for k in range(width):
        store(target, place * width + k, load(source, row * width + k))


@hot_kernel
def _sum_branch(
    tree: Tree, terms: Terms, target: int, growth: _Growth, forks: int, pair: int, found: Found
) -> int:
    """From the last fork that has its sums, down to a target. Returns how many then have."""
    node, length, width = target, 0, terms.shared.shape[1] // LANES
    while tree.parent[node] >= 0 and growth.mark[node] < 0:
        growth.branch[length], length, node = node, length + 1, tree.parent[node]
    first, last, fork = NO_ARC, NO_ARC, growth.mark[node]
    if fork >= 0:
        _copy_row(growth.fork_sums, fork, found.sums, pair, width)
        first, last = growth.fork_ends[fork, 0], growth.fork_ends[fork, 1]
    for step in range(length - 1, -1, -1):
        below = growth.branch[step]
        arc = tree.link[below]
        share, row, extra = terms.share[arc], terms.row[arc] * width, terms.extra[arc] * width
        for k in range(width):
            values = share * load(terms.shared, row + k) + load(terms.whole, extra + k)
            store(found.sums, pair * width + k, load(found.sums, pair * width + k) + values)
        if share > 0:
            first, last = arc if first == NO_ARC else first, arc
        if growth.mark[below] == _FORK:
            _copy_row(found.sums, pair, growth.fork_sums, forks, width)
            growth.fork_ends[forks, 0], growth.fork_ends[forks, 1] = first, last
            growth.mark[below], forks = forks, forks + 1
    found.ends[pair, 0], found.ends[pair, 1] = first, last
    return forks


@hot_kernel
def _route_rivals(
    network: Network, terms: Terms, rivals: Rivals, growth: _Growth, count: int
) -> None:
    """Each takes the best of the routes that lead ever farther out in the tree.

    Those are Dial's efficient paths (1971), so one pass in the order of settling finds them all.
    """
    labels, width = growth.labels, rivals.tastes.shape[1] // LANES
    for rank in range(count):
        for k in range(2 * width * rank, 2 * width * rank + width):
            store(labels, k, filled(np.inf if rank else 0.0))
            store(labels, k + width, filled(0.0))
    for _ in range(SWEEPS):
      for rank in range(count):
        node = growth.order[rank]
        for arc in range(network.first_arc[node], network.first_arc[node + 1]):
            ahead = growth.rank[network.arc_head[arc]]
            if ahead < 0:
                continue
            share, row = terms.share[arc], terms.row[arc] * width
            for k in range(width):
                here, there = 2 * width * rank + k, 2 * width * ahead + k
                cost = load(labels, here) + share * load(rivals.tastes, row + k) + rivals.fixed[arc]
                value = load(labels, here + width) + rivals.value[arc]
                is_better = cost < load(labels, there)
                store(labels, there, where(is_better, cost, load(labels, there)))
                store(labels, there + width, where(is_better, value, load(labels, there + width)))

SWEEPS = 1

@kernel
def grow_trees(
    network: Network,
    costs: Floats,
    sources: Ints,
    targets: tuple[int, int],
    terms: Terms,
    rivals: Rivals,
) -> Found:
    """`targets` has the first one's number, and one more than the last's."""
    wanted, nodes = range(targets[0], targets[1]), len(network.first_arc) - 1
    count, columns, travellers = targets[1] - targets[0], terms.shared.shape[1], rivals.tastes.shape[1]
    pairs, search = len(sources) * count, new_search(network)
    growth = _Growth(
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int32),
        np.empty((count, columns), np.float32),
        np.empty((count, 2), np.int64),
        np.empty((nodes, 2 * travellers), np.float32),
    )
    found = Found(
        np.zeros((pairs, columns), np.float32),
        np.full((pairs, 2), NO_ARC),
        np.zeros(pairs, np.bool_),
        np.zeros((pairs, travellers), np.float32),
    )
    for number in range(len(sources)):
        settled, forks = _grow(network, costs, sources[number], wanted, search, growth), ZERO
        _mark_forks(search.tree, wanted, growth)
        if travellers:
            _route_rivals(network, terms, rivals, growth, settled)
        for target in wanted:
            rank = growth.rank[target]
            if rank != _UNSETTLED:
                pair = number * count + target - targets[0]
                forks = _sum_branch(search.tree, terms, target, growth, forks, pair, found)
                _copy_row(growth.labels, 2 * rank + 1, found.rivals, pair, travellers // LANES)
                found.is_reached[pair] = True
    return found
