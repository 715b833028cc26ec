"""Ways, cut into the directed steps from one node to the next that a traveller may take."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, offsets_of, row_numbers
from tadoru.roads.network.osm.extract import Nodes, Way, among
from tadoru.roads.network.osm.profiles import Profile
from tadoru.roads.network.osm.tags import BACKWARD, FORWARD, Passage, ferry_seconds, passage
from tadoru.roads.network.shapes import Shapes

NONE = -1


class Ways(NamedTuple):
    """Those that are open in either direction."""

    rows: dict[int, int]  # by id
    offsets: Ints
    nodes: Ints  # OSM's ids
    passage: Ints  # (2, ways): forward and backward, as a place in `passages`, or NONE
    passages: list[Passage]
    seconds: Floats  # for the whole way, where that is stated; or 0

    def nodes_of(self, way_id: int) -> list[int]:
        if (row := self.rows.get(way_id)) is None:
            return []
        nodes: list[int] = self.nodes[self.offsets[row] : self.offsets[row + 1]].tolist()
        return nodes


class Segments(NamedTuple):
    """Sorted by tail and then head, which are places among the `Nodes`. No pair comes twice."""

    tail: Ints
    head: Ints
    is_backward: Ints  # 1 if it runs against its way
    passage: Ints
    metres: Floats
    seconds: Floats


def open_ways(ways: Iterable[Way], profile: Profile) -> Ways:
    rows: dict[int, int] = {}
    numbers: dict[Passage | None, int] = {None: NONE}
    counts, nodes, passages, seconds = array("q"), array("q"), array("q"), array("d")
    for way in ways:
        both = [passage(way.tags, direction, profile) for direction in (FORWARD, BACKWARD)]
        if any(both):
            rows[way.id] = len(rows)
            counts.append(len(way.nodes))
            nodes.extend(way.nodes)
            passages.extend(numbers.setdefault(each, len(numbers) - 1) for each in both)
            seconds.append(ferry_seconds(way.tags))
    return Ways(
        rows,
        offsets_of(np.array(counts)),
        np.array(nodes),
        np.array(passages).reshape(-1, 2).T,
        [each for each in numbers if each],
        np.array(seconds),
    )


def segments_of(ways: Ways, nodes: Nodes) -> Segments:
    """A way is cut where the file lacks a node. Of ways that overlap, the quickest counts."""
    way, known = row_numbers(ways.offsets), among(ways.nodes, nodes.ids)
    node = nodes.ids.searchsorted(ways.nodes)
    first = np.flatnonzero((np.diff(way) == 0) & (np.diff(node) != 0) & known[:-1] & known[1:])
    pairs, way = np.array([node[first], node[first + 1]]), way[first]
    lines = Shapes(2 * np.arange(len(first) + 1), nodes.points[pairs.T.ravel()])
    metres = lines.metres()
    share = metres / np.maximum(np.bincount(way, metres)[way], np.finfo(float).tiny)

    is_backward, piece = np.nonzero(ways.passage[:, way] != NONE)
    tail, head = pairs[is_backward, piece], pairs[1 - is_backward, piece]
    passages, stated = ways.passage[is_backward, way[piece]], (ways.seconds[way] * share)[piece]
    speeds = np.array([each.kmh for each in ways.passages])[passages] / 3.6
    seconds = np.where(stated > 0, stated, metres[piece] / speeds)

    way_ids = np.fromiter(ways.rows, np.int64)[way[piece]]
    keys = tail * len(nodes.ids) + head
    order = np.lexsort((way_ids, seconds, keys))
    kept = order[np.diff(keys[order], prepend=NONE) != 0]
    every = Segments(tail, head, is_backward, passages, metres[piece], seconds)
    return Segments._make(column[kept] for column in every)
