"""From a few sources to many targets: a shortest-path tree for each, and sums along its branches.

Every arc here is a link of its own, and the targets are a run of nodes with no way out.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Flags, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import LANES, LaneArray, Lanes, filled, load, prefetch, store, where
from tadoru.graph.network import Network
from tadoru.graph.shortest import Buckets, Run, Search, Tree, new_search, settle_all

NO_ARC = -1
RIVALS = 2 * LANES

# An arc drives a `share` of an item. To a rival it costs `share * tastes[item] + fixed`.
# Its terms are `whole[row] + part * by_item[item]`, and `value` is summed along rivals' routes.
ARC = np.dtype(
    [*((name, "f4") for name in ("share", "fixed", "value", "part")), ("item", "u4"), ("row", "u4")]
)

_UNUSED, _NO_FORK = -2, -1
_AHEAD = 8  # nodes or arcs, whose figures are fetched while one is worked on
_ARC_BYTES, _ROW_BYTES = ARC.itemsize, 4 * LANES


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
    arcs: NDArray[Any]  # ARC, with the tail in place of the row


class _Trees(NamedTuple):
    """A row for each source."""

    order: Ints  # the nodes, as they were settled
    settled: Ints  # how many those are
    parent: Ints
    link: Ints


class _Branches(NamedTuple):
    """One tree, cut where the ways to its targets part. Each target has a branch."""

    arcs: Ints  # of each branch in turn, from its target back
    first: Ints  # where each branch starts in those
    fork: Ints  # the row of sums from which each goes on; or _NO_FORK
    mark: Ints  # for each node: its row of sums if it is a fork


@kernel
def _search(network: Network, buckets: Buckets, sources: Ints, targets: Run) -> _Trees:
    shape, search = (len(sources), len(network.first_arc) - 1), new_search(network)
    order, settled = np.empty(shape, np.uint32), np.empty(len(sources), np.int64)
    parent, link = np.empty(shape, np.int32), np.empty(shape, np.int32)
    for k in range(len(sources)):
        parent[k] = -1
        own = Search(Tree(search.tree.distance, parent[k], link[k]), search.keys, search.queued)
        settled[k] = settle_all(network, buckets, sources[k], targets, own, order[k])
    return _Trees(order, settled, parent, link)


@kernel
def _entries(network: Network, arcs: NDArray[np.void]) -> _Entries:
    first = np.zeros(len(network.first_arc) + 1, np.uint32)
    for head in network.arc_head:
        first[head + 2] += 1
    for node in range(2, len(first)):
        first[node] += first[node - 1]
    entering = np.empty_like(arcs)
    for tail in range(len(network.first_arc) - 1):
        for number in range(network.first_arc[tail], network.first_arc[tail + 1]):
            entry = first[network.arc_head[number] + 1]
            entering[entry], first[network.arc_head[number] + 1] = arcs[number], entry + 1
            entering[entry]["row"] = tail
    return _Entries(first, entering)


@hot_kernel
def _copy_row(source: LaneArray, row: int, target: LaneArray, place: int, width: int) -> None:
    for k in range(width):
        store(target, place * width + k, load(source, row * width + k))


@hot_kernel
def _offer(
    best: tuple[Lanes, Lanes], labels: LaneArray, row: int, cost: Lanes, value: float
) -> tuple[Lanes, Lanes]:
    """Half of the rivals' costs and values, after the offer of a way on from a row of labels."""
    costs, values = load(labels, row) + cost, load(labels, row + 2) + value
    is_better = costs < best[0]
    return where(is_better, costs, best[0]), where(is_better, values, best[1])


@hot_kernel
def _route_rivals(
    entries: _Entries, tastes: LaneArray, order: Ints, ranks: Ints, labels: LaneArray
) -> None:
    """Each takes the best of the routes that lead ever farther out in the tree.

    Those are Dial's efficient paths (1971), so one pass in the order of settling finds them all.
    Each rank has four rows of `labels`: two of costs, and two of values.
    """
    (first, arcs), count, no_way = entries, len(order), (filled(np.inf), filled(0.0))
    for k in range(8):  # rank 0 is for no way in, and 1 is the source
        store(labels, k, filled(np.inf if k < 2 else 0.0))
    for rank in range(2, count + 1):
        later = first[order[min(rank + 2 * _AHEAD, count - 1)]] * _ARC_BYTES // _ROW_BYTES
        prefetch(arcs, later)
        prefetch(arcs, later + 2)
        prefetch(tastes, 2 * arcs[first[order[min(rank + _AHEAD, count - 1)]]]["item"])
        node, low, high = order[rank - 1], no_way, no_way
        for entry in range(first[node], first[node + 1]):
            arc = arcs[np.uint32(entry)]
            share, fixed, value, item = arc["share"], arc["fixed"], arc["value"], 2 * arc["item"]
            before = ranks[arc["row"]]
            row = 4 * np.int64(before) * (before < rank)
            low = _offer(low, labels, row, share * load(tastes, item) + fixed, value)
            high = _offer(high, labels, row + 1, share * load(tastes, item + 1) + fixed, value)
        store(labels, 4 * rank, low[0])
        store(labels, 4 * rank + 1, high[0])
        store(labels, 4 * rank + 2, low[1])
        store(labels, 4 * rank + 3, high[1])


@kernel
def _rivals(entries: _Entries, tastes: LaneArray, trees: _Trees, targets: Run) -> LaneArray:
    sources, nodes = trees.order.shape
    found = np.zeros((sources * targets.size, RIVALS), np.float32)
    ranks, labels = np.empty(nodes, np.uint32), np.empty((nodes + 1, 2 * RIVALS), np.float32)
    for source in range(sources):
        order, ranks[:] = trees.order[source, : trees.settled[source]], 0
        for rank in range(len(order)):
            ranks[order[rank]] = rank + 1
        _route_rivals(entries, tastes, order, ranks, labels)
        for k in range(targets.size):
            row, pair = 2 * ranks[targets.start + k] + 1, source * targets.size + k
            _copy_row(labels, row, found, pair, RIVALS // LANES)
    return found


@hot_kernel
def _cut(parent: Ints, link: Ints, targets: Run, branches: _Branches) -> None:
    """A fork takes the row of the first later branch that goes on from it."""
    arcs, first, fork, mark = branches
    for node in range(len(mark)):
        mark[node] = _UNUSED if parent[node] >= 0 else _NO_FORK
    length = 0
    for k in range(targets.size):
        node = targets.start + k
        while mark[node] == _UNUSED:
            arcs[length], mark[node], node, length = link[node], _NO_FORK, parent[node], length + 1
        if mark[node] == _NO_FORK and parent[node] >= 0:
            mark[node] = k
        first[k + 1], fork[k] = length, mark[node]


@hot_kernel
def _add_arc(terms: Terms, number: int, sums: LaneArray, pair: int, width: int) -> None:
    arc, own = terms.arcs[number], pair * width
    row, item, part = arc["row"] * width, arc["item"] * width, arc["part"]
    for k in range(width):
        store(sums, own + k, load(sums, own + k) + load(terms.whole, row + k))
    for k in range(width if part else 0):
        store(sums, own + k, load(sums, own + k) + part * load(terms.by_item, item + k))


@kernel
def _sums(heads: Ints, terms: Terms, trees: _Trees, targets: Run) -> tuple[LaneArray, Ints]:
    (sources, nodes), count, columns = trees.order.shape, targets.size, terms.whole.shape[1]
    sums = np.zeros((sources * count, columns), np.float32)
    ends = np.empty((sources * count, 2), np.int64)
    fork_sums, fork_ends = np.empty((count, columns), np.float32), np.empty((count, 2), np.int64)
    arcs, first = np.zeros(nodes + 2 * _AHEAD, np.int64), np.zeros(count + 1, np.int64)
    branches = _Branches(arcs, first, np.empty(count, np.int32), np.empty(nodes, np.int32))
    width = columns // LANES
    for source in range(sources):
        _cut(trees.parent[source], trees.link[source], targets, branches)
        for k in range(count):
            pair, fork, start, end = source * count + k, branches.fork[k], NO_ARC, NO_ARC
            if fork != _NO_FORK:
                _copy_row(fork_sums, fork, sums, pair, width)
                start, end = fork_ends[fork, 0], fork_ends[fork, 1]
            for step in range(first[k], first[k + 1]):
                soon = terms.arcs[arcs[step + 2 * _AHEAD]]["row"] * width
                for row in range(soon, soon + width, 2):
                    prefetch(terms.whole, row)
                number = int(arcs[first[k] + first[k + 1] - 1 - step])
                _add_arc(terms, number, sums, pair, width)
                if terms.arcs[number]["share"] > 0:
                    start, end = number if start == NO_ARC else start, number
                fork = branches.mark[heads[number]]
                if fork != _NO_FORK:
                    _copy_row(sums, pair, fork_sums, fork, width)
                    fork_ends[fork, 0], fork_ends[fork, 1] = start, end
            ends[pair, 0], ends[pair, 1] = start, end
    return sums, ends


def grow_trees(
    network: Network, buckets: Buckets, terms: Terms, sources: Ints, targets: Run
) -> Found:
    """Each pass serves all the sources, so that its figures stay cached."""
    trees = _search(network, buckets, sources, targets)
    is_reached = trees.parent[:, targets.start : sum(targets)].ravel() >= 0
    rivals = np.empty((len(is_reached), 0), np.float32)
    if terms.tastes.shape[1]:
        rivals = _rivals(_entries(network, terms.arcs), terms.tastes, trees, targets)
    return Found(is_reached, *_sums(network.arc_head, terms, trees, targets), rivals)
