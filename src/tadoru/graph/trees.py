"""From a few sources to many targets: a shortest-path tree for each, and sums along its branches.

Every arc here is a link of its own, and the targets are a run of nodes with no way out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Flags, Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import LANES, LaneArray, Lanes, filled, load, prefetch, store, where
from tadoru.graph.network import Network
from tadoru.graph.shortest import ZERO, Search, Tree, enqueue, new_search, settle_next

NO_ARC = -1
RIVALS = 2 * LANES

# An arc drives a `share` of an item. To a rival it costs `share * tastes[item] + fixed`.
# Its terms are `whole[row] + part * by_item[item]`, and `value` is summed along rivals' routes.
ARC = np.dtype(
    [*((name, "f4") for name in ("share", "fixed", "value", "part")), ("item", "u4"), ("row", "u4")]
)

_UNUSED, _ON_A_BRANCH, _FORK = -1, -2, -3  # a node's mark, until it has a row of sums
_AHEAD = 8  # nodes, whose figures are fetched while one is worked on


class Terms(NamedTuple):
    """Each array's width is a multiple of LANES."""

    arcs: NDArray[np.void]
    whole: LaneArray
    by_item: LaneArray  # as wide as `whole`
    tastes: LaneArray  # (items, RIVALS); or no columns, for no rivals


class Found(NamedTuple):
    """A row for each target of each source."""

    is_reached: Flags
    sums: LaneArray  # of the terms along the cheapest route
    ends: Ints  # its first and last arcs that have a share; or NO_ARC, if none has
    rivals: LaneArray  # the value of each rival's route


class _Entries(NamedTuple):
    """The arcs, by the node that they enter."""

    first: Ints
    tail: Ints
    figures: LaneArray  # (arcs, 4): share, fixed, value and item, which float32 holds exactly


class _Work(NamedTuple):
    order: Ints  # the nodes, as they were settled
    rank: Ints  # each node's place in that, from 1; or 0
    labels: LaneArray  # four rows of lanes for each rank: two of costs, and two of values
    mark: Ints  # each node's row of `fork_sums`, once it has one
    branch: Ints  # the nodes from a target back to a fork
    fork_sums: LaneArray
    fork_ends: Ints


@kernel
def _entries(network: Network, arcs: NDArray[np.void]) -> _Entries:
    first = np.zeros(len(network.first_arc) + 1, np.uint32)
    for head in network.arc_head:
        first[head + 2] += 1
    for node in range(2, len(first)):
        first[node] += first[node - 1]
    tails, figures = np.empty(len(arcs), np.uint32), np.empty((len(arcs), 4), np.float32)
    for tail in range(len(network.first_arc) - 1):
        for number in range(network.first_arc[tail], network.first_arc[tail + 1]):
            arc, entry = arcs[number], first[network.arc_head[number] + 1]
            tails[entry], first[network.arc_head[number] + 1] = tail, entry + 1
            figures[entry] = arc["share"], arc["fixed"], arc["value"], np.float32(arc["item"])
    return _Entries(first, tails, figures)


@hot_kernel
def _copy_row(source: LaneArray, row: int, target: LaneArray, place: int, width: int) -> None:
    for k in range(width):
        store(target, place * width + k, load(source, row * width + k))


@hot_kernel
def _grow(
    network: Network, costs: Floats, source: int, targets: range, search: Search, work: _Work
) -> int:
    """Settle nodes as far as the last target, and return the last one's rank."""
    distance, count, wanted = search.tree.distance, 0, targets.stop - targets.start
    for node in range(len(distance)):
        distance[node], work.rank[node], work.mark[node] = np.inf, 0, _UNUSED
    distance[source], search.tree.parent[source] = 0.0, -1
    size, _ = enqueue(search, None, source, ZERO, ZERO)
    while size > 0 and wanted:
        node = search.queued[1]
        if not work.rank[node]:
            count, wanted = count + 1, wanted - (targets.start <= node < targets.stop)
            work.order[count], work.rank[node] = node, count
        size, _ = settle_next(network, costs, search, None, size, ZERO)
    return count


@hot_kernel
def _offer(
    best: tuple[Lanes, Lanes], labels: LaneArray, row: int, cost: Lanes, value: float
) -> tuple[Lanes, Lanes]:
    """Half of the rivals' costs and values, after the offer of a way on from a row of labels."""
    costs, values = load(labels, row) + cost, load(labels, row + 2) + value
    is_better = costs < best[0]
    return where(is_better, costs, best[0]), where(is_better, values, best[1])


@hot_kernel
def _route_rivals(entries: _Entries, tastes: LaneArray, work: _Work, count: int) -> None:
    """Each takes the best of the routes that lead ever farther out in the tree.

    Those are Dial's efficient paths (1971), so one pass in the order of settling finds them all.
    """
    labels, figures, no_way = work.labels, entries.figures, (filled(np.inf), filled(0.0))
    for k in range(8):  # rank 0 is for no way in, and 1 is the source
        store(labels, k, filled(np.inf if k < 2 else 0.0))
    for rank in range(2, count + 1):
        prefetch(figures, entries.first[work.order[min(rank + 2 * _AHEAD, count)]] // 2)
        soon = entries.first[work.order[min(rank + _AHEAD, count)]]
        prefetch(tastes, 2 * int(figures[soon, 3]))
        node, low, high = work.order[rank], no_way, no_way
        for entry in range(entries.first[node], entries.first[node + 1]):
            share, fixed, value = figures[entry, 0], figures[entry, 1], figures[entry, 2]
            before, item = work.rank[entries.tail[entry]], 2 * int(figures[entry, 3])
            row = 4 * np.int64(before) * (before < rank)
            low = _offer(low, labels, row, share * load(tastes, item) + fixed, value)
            high = _offer(high, labels, row + 1, share * load(tastes, item + 1) + fixed, value)
        store(labels, 4 * rank, low[0])
        store(labels, 4 * rank + 1, high[0])
        store(labels, 4 * rank + 2, low[1])
        store(labels, 4 * rank + 3, high[1])


@hot_kernel
def _mark_forks(tree: Tree, targets: range, work: _Work) -> None:
    for target in targets:
        node = target if work.rank[target] else -1
        while node >= 0 and work.mark[node] == _UNUSED:
            work.mark[node], node = _ON_A_BRANCH, tree.parent[node]
        if node >= 0:
            work.mark[node] = _FORK


@hot_kernel
def _sum_branch(
    tree: Tree, terms: Terms, target: int, work: _Work, forks: int, pair: int, found: Found
) -> int:
    """From the last fork that has its sums, down to a target. Returns how many then have."""
    node, length, width, sums = target, 0, terms.whole.shape[1] // LANES, found.sums
    while tree.parent[node] >= 0 and work.mark[node] < 0:
        row = terms.arcs[tree.link[node]]["row"] * width
        for k in range(0, width, 2):
            prefetch(terms.whole, row + k)
        work.branch[length], length, node = node, length + 1, tree.parent[node]
    first, last, fork = NO_ARC, NO_ARC, work.mark[node]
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
        if work.mark[below] == _FORK:
            _copy_row(sums, pair, work.fork_sums, forks, width)
            work.fork_ends[forks, 0], work.fork_ends[forks, 1] = first, last
            work.mark[below], forks = forks, forks + 1
    found.ends[pair, 0], found.ends[pair, 1] = first, last
    return forks


@kernel
def grow_trees(
    network: Network, costs: Floats, terms: Terms, sources: Ints, first_target: int, count: int
) -> Found:
    """To `count` targets."""
    targets, nodes = range(first_target, first_target + count), len(network.first_arc) - 1
    pairs, columns, rivals = len(sources) * count, terms.whole.shape[1], terms.tastes.shape[1]
    search, entries = new_search(network), _entries(network, terms.arcs)
    work = _Work(
        np.empty(nodes + 1, np.uint32),
        np.empty(nodes, np.uint32),
        np.empty((nodes + 1, 2 * rivals), np.float32),
        np.empty(nodes, np.int32),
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
        settled, forks = _grow(network, costs, sources[number], targets, search, work), ZERO
        if rivals:
            _route_rivals(entries, terms.tastes, work, settled)
        _mark_forks(search.tree, targets, work)
        for target in targets:
            pair, rank = number * count + target - first_target, int(work.rank[target])
            if rank:
                forks = _sum_branch(search.tree, terms, target, work, forks, pair, found)
                _copy_row(work.labels, 2 * rank + 1, found.rivals, pair, rivals // LANES)
                found.is_reached[pair] = True
    return found
