"""Segments, joined into links that run from junction to junction."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tadoru.arrays import Flags, Ints, Rows, offsets_of
from tadoru.roads.network.osm.segments import NONE, Segments
from tadoru.roads.network.osm.tags import Passage


class Streets(NamedTuple):
    """How segments meet."""

    neighbours: Ints  # how many each node has, in either direction
    before: Ints  # the segment that each one merely continues, or NONE


def streets_of(segments: Segments, passages: list[Passage], must_end: Flags) -> Streets:
    """Links end at the nodes in `must_end`, where streets meet, and where a street changes."""
    tail, head, nodes = segments.tail, segments.head, len(must_end)
    pairs = np.unique(np.minimum(tail, head) * nodes + np.maximum(tail, head))
    neighbours = np.bincount(np.concatenate(np.divmod(pairs, nodes)), minlength=nodes)
    leaving, entering = (np.bincount(end, minlength=nodes) for end in (tail, head))
    is_end = must_end | (neighbours != 2) | (leaving != entering)

    # At any other node there are at most two ways on, of which one may lead straight back.
    first = np.minimum(tail.searchsorted(head), len(tail) - 1)
    after = np.minimum(first + (head[first] == tail), len(tail) - 1)
    kinds = pd.factorize(pd.Series([each._replace(kmh=0) for each in passages], dtype=object))[0]
    kind = kinds[segments.passage]
    is_end[head[kind[after] != kind]] = True
    is_end[_ring_starts(tail, after, ~is_end[head])] = True
    before, goes_on = np.full(len(tail), NONE), np.flatnonzero(~is_end[head])
    before[after[goes_on]] = goes_on
    return Streets(neighbours, before)


def _ring_starts(tail: Ints, after: Ints, goes_on: Flags) -> Ints:
    """The lowest node of each ring that has no junction at all."""
    count, joined = len(tail), np.flatnonzero(goes_on)
    joins = coo_array((np.ones(len(joined), bool), (joined, after[joined])), (count, count))
    chains = connected_components(joins, directed=False)[1]
    in_ring = np.flatnonzero(np.bincount(chains, ~goes_on)[chains] == 0)
    starts: Ints = tail[in_ring[np.unique(chains[in_ring], return_index=True)[1]]]
    return starts


def chained(before: Ints) -> Rows:
    """A row of segments for each link, in order, by pointer jumping (Wyllie, 1979)."""
    start, rank = np.where(before == NONE, np.arange(len(before)), before), (before != NONE) * 1
    while (start[start] != start).any():
        rank, start = rank + rank[start], start[start]
    counts = np.bincount(start, minlength=len(before))[before == NONE]
    return Rows(offsets_of(counts), np.lexsort((rank, start)), np.ones(len(before)))


def link_nodes(links: Rows, segments: Segments) -> Rows:
    """A row of nodes for each link."""
    starts = links.offsets[:-1]
    nodes = np.insert(segments.head[links.columns], starts, segments.tail[links.columns[starts]])
    return Rows(links.offsets + np.arange(len(links.offsets)), nodes, np.ones(len(nodes)))


def link_ids(offsets: Ints, osm_nodes: Ints) -> pd.Index:
    """FROM-TO; or FROM-NEXT-TO, for a link with nodes between its ends.

    No two links start with the same two nodes, so an id need not know what other links there are.
    """
    first, second, last = (
        pd.Series(osm_nodes[places]).astype("str")
        for places in (offsets[:-1], offsets[:-1] + 1, offsets[1:] - 1)
    )
    return pd.Index(first + "-" + second + ("-" + last).where(np.diff(offsets) > 2, ""))
