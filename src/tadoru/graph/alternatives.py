"""Good routes that differ from the best one."""

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.graph.network import Network
from tadoru.graph.shortest import EVERY_NODE, Tree, grow_tree


@hot_kernel
def _write_links(tree: Tree, node: int, links: Ints, used: int) -> int:
    """Append the links from a node back to the tree's source, and return the new count."""
    while tree.parent[node] >= 0:
        links[used], node, used = tree.link[node], tree.parent[node], used + 1
    return used


@hot_kernel
def _crosses_itself(outward: Tree, inward: Tree, via: int, visited_by: Ints) -> bool:
    node = via
    while node >= 0:
        visited_by[node], node = via, outward.parent[node]
    node = inward.parent[via]
    while node >= 0 and visited_by[node] != via:
        node = inward.parent[node]
    return node >= 0


@kernel
def plateau_routes(network: Network, reverse: Network, costs: Floats, source: int, target: int, most: int, beta: float) -> Rows:
    outward = grow_tree(network, costs, source, target)
    inward = grow_tree(reverse, costs, target, source)
    nodes = len(outward.distance)
    vias, ranks, found = np.empty(most + 1, np.int64), np.empty(most + 1), 0
    visited_by = np.full(nodes, -1)
    for start in range(nodes):
        through, before = outward.distance[start] + inward.distance[start], outward.parent[start]
        if through == np.inf or (before >= 0 and inward.link[before] == outward.link[start]):
            continue
        end = start
        while inward.parent[end] >= 0 and outward.link[inward.parent[end]] == inward.link[end]:
            end = inward.parent[end]
        rank = through - beta * (outward.distance[end] - outward.distance[start])
        if (found == most and rank >= ranks[most - 1]) or _crosses_itself(outward, inward, start, visited_by):
            continue
        slot = found
        while slot > 0 and ranks[slot - 1] > rank:
            vias[slot], ranks[slot], slot = vias[slot - 1], ranks[slot - 1], slot - 1
        vias[slot], ranks[slot], found = start, rank, min(found + 1, most)
    offsets, links = np.zeros(found + 1, np.int64), np.empty(found * nodes, np.int64)
    for row in range(found):
        middle = _write_links(outward, vias[row], links, offsets[row])
        links[offsets[row] : middle] = links[offsets[row] : middle][::-1].copy()
        offsets[row + 1] = _write_links(inward, vias[row], links, middle)
    return Rows(offsets, links[: offsets[-1]], np.ones(offsets[-1]))


@kernel
def close_calls(network: Network, expected: Floats, possible: Floats, sources: Ints, targets: Ints, most: int) -> tuple[Rows, int]:
    nodes = len(network.first_arc) - 1
    offsets, found, tried = np.zeros(most + 1, np.int64), 0, 0
    links, weights = np.empty(most * 2 * nodes, np.int64), np.empty(most * 2 * nodes)
    for trial in range(len(sources)):
        chosen = grow_tree(network, expected, sources[trial], EVERY_NODE)
        better = grow_tree(network, possible[trial], sources[trial], EVERY_NODE)
        for target in targets[trial]:
            if found == most:
                break
            tried += 1
            first = offsets[found]
            middle = _write_links(chosen, target, links, first)
            end = _write_links(better, target, links, middle)
            swing = 0.0
            for k in range(first, end):
                weights[k] = 1.0 if k < middle else -1.0
                swing += weights[k] * (possible[trial, links[k]] - expected[links[k]])
            length = chosen.distance[target]
            if swing > 1e-6 * length:
                scale = (length * max(swing, 0.01 * length)) ** -0.5
                for k in range(first, end):
                    weights[k] *= scale
                found += 1
                offsets[found] = end
    return Rows(offsets[: found + 1], links[: offsets[found]], weights[: offsets[found]]), tried
