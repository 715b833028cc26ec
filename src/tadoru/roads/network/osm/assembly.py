"""A road network from the ways, nodes and restrictions that were read."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Ints, Rows, row_numbers, take_rows
from tadoru.roads.network.osm.extract import Nodes, Relation, among
from tadoru.roads.network.osm.links import chained, link_ids, link_nodes, streets_of
from tadoru.roads.network.osm.profiles import Profile
from tadoru.roads.network.osm.restrictions import Turns, restrictions_for
from tadoru.roads.network.osm.segments import Segments, Ways
from tadoru.roads.network.osm.signals import count_signals
from tadoru.roads.network.osm.tags import Mark, mark
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.shapes import Shapes


class Roads(NamedTuple):
    ways: Ways
    nodes: Nodes
    segments: Segments


class Draft:
    """Every link of these roads, from which some can be taken for a network."""

    def __init__(self, roads: Roads, relations: Iterable[Relation], profile: Profile) -> None:
        self._roads, self._profile = roads, profile
        ways, self.nodes, segments = roads
        self.lacking = len(np.unique(ways.nodes)) - len(self.nodes.ids)
        self._marks = np.zeros(len(self.nodes.ids), np.int64)
        marked = self.nodes.ids.searchsorted(np.fromiter(self.nodes.tags, np.int64))
        self._marks[marked] = [mark(tags, profile) for tags in self.nodes.tags.values()]
        self._is_barrier = (self._marks & Mark.BARRIER) > 0
        self.restrictions, needed = restrictions_for(relations, ways, profile)
        must_end = self._is_barrier | among(self.nodes.ids, np.unique(np.array(needed, np.int64)))
        self._neighbours, before = streets_of(segments, ways.passages, must_end)
        self._links = chained(before)
        self.link_nodes = link_nodes(self._links, segments)

    def links_with(self, nodes: Flags) -> Flags:
        """Whether each link runs through any of the nodes that are flagged."""
        rows = self.link_nodes
        return np.bincount(row_numbers(rows.offsets), nodes[rows.columns]) > 0

    def network(self, chosen: Ints) -> RoadNetwork:
        ways, nodes, segments = self._roads
        links, lines = take_rows(self._links, chosen), take_rows(self.link_nodes, chosen)
        osm_nodes, starts = nodes.ids[lines.columns], links.offsets[:-1]
        junctions, ends = np.unique(_ends(lines), return_inverse=True)
        passage = segments.passage[links.columns[starts]]
        kinds = pd.DataFrame(ways.passages).iloc[passage]
        signals = count_signals(links, segments, self._marks, self._neighbours)
        moving = np.add.reduceat(segments.seconds[links.columns], starts)
        return RoadNetwork(
            link_ids=link_ids(lines.offsets, osm_nodes),
            node_ids=pd.Index(nodes.ids[junctions]).astype("str"),
            ends=ends.reshape(2, -1),
            directed=np.ones(len(chosen), bool),
            length_m=np.add.reduceat(segments.metres[links.columns], starts),
            free_flow=moving + self._profile.signal_s * signals,
            classes=pd.Categorical(kinds["highway"]),
            limits=pd.Categorical(kinds["limit"]),
            points=nodes.points[junctions],
            geographic=True,
            zones=np.zeros(len(junctions), bool),
            names=pd.Categorical(kinds["name"]),
            shapes=Shapes(lines.offsets, nodes.points[lines.columns]),
            closed=pd.Index([], dtype="str"),
            banned=Turns(lines.offsets, osm_nodes).banned(
                self.restrictions, nodes.ids[self._is_barrier]
            ),
            signals=signals,
            osm_nodes=osm_nodes,
            local_only=kinds["is_local"].to_numpy(bool),
        )


def _ends(lines: Rows) -> Ints:
    return np.take(lines.columns, np.append(lines.offsets[:-1], lines.offsets[1:] - 1))
