"""A network as its user knows it: with ids, and whatever else is known of its links."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tadoru.arrays import NO_ROWS, Flags, Floats, Ints, Rows
from tadoru.errors import InputError, quoted
from tadoru.graph.network import Network, build_network
from tadoru.graph.shortest import ShortestPath, shortest_path
from tadoru.roads.network.shapes import METRES_PER_DEGREE, Shapes

MOST_LINKS = 5_000_000


def _none() -> Ints:
    return np.empty(0, np.int64)


def _no_flags() -> Flags:
    return np.empty(0, bool)


@dataclass(frozen=True, eq=False, repr=False)
class RoadNetwork:
    """Made by `read_network`. A figure that is not known is NaN."""

    link_ids: pd.Index
    node_ids: pd.Index  # empty if the links' ends are not known
    ends: Ints  # (2, links): the nodes that each link leaves and enters; (2, 0) if not known
    directed: Flags
    length_m: Floats
    free_flow: Floats  # a first guess at each link's cost, in any one unit
    classes: pd.Categorical
    limits: pd.Categorical  # speed limits, as labels
    points: Floats  # (nodes, 2)
    geographic: bool  # whether the points are longitudes and latitudes
    zones: Flags  # nodes at which a route may start or end, but not pass through
    names: pd.Categorical  # of the links' streets
    shapes: Shapes  # in the same coordinates as the points
    closed: pd.Index  # the ids of links that were left out, as the travellers may not use them
    banned: Rows = NO_ROWS  # runs of two links or more that may not be driven one after another
    signals: Ints = field(default_factory=_none)  # how many each link has; empty if not known
    osm_nodes: Ints = field(default_factory=_none)  # the id of each of the shapes' points, likewise
    local_only: Flags = field(default_factory=_no_flags)  # closed to through traffic, likewise
    crs: str | None = None  # that x and y were given in, before they were made degrees
    columns: tuple[str, ...] = ()  # which of its tables' columns were used as what
    notes: tuple[str, ...] = ()  # what its reader had to assume

    def __repr__(self) -> str:
        return f"<RoadNetwork of {self.links:,} links and {len(self.node_ids):,} nodes>"

    @property
    def links(self) -> int:
        return len(self.link_ids)

    @property
    def has_nodes(self) -> bool:
        return len(self.node_ids) > 0

    @cached_property
    def has_lengths(self) -> bool:
        return bool((self.length_m > 0).any())

    @cached_property
    def has_points(self) -> bool:
        return bool(np.isfinite(self.points).any())

    @property
    def lines(self) -> Shapes:
        """Each link's own shape, or else the straight line between its nodes."""
        return self.shapes.or_straight(self.points[self.ends]) if self.has_nodes else self.shapes

    @cached_property
    def sizes(self) -> Floats:
        """Each link's length, or 1 if lengths are not known. Always positive."""
        return filled(self.length_m)

    @cached_property
    def first_guess(self) -> Floats:
        """Each link's cost before any trip is seen, up to a common factor. Always positive."""
        if not (known := self.free_flow > 0).any():
            return self.sizes
        by_size = self.sizes * np.median(self.free_flow[known] / self.sizes[known])
        return filled(np.where(np.isnan(self.free_flow), by_size, self.free_flow))

    def flattened(self, points: Floats) -> Floats:
        """Points on a plane whose axes have one unit: the metre, if they are geographic."""
        if not self.geographic:
            return points
        longitude, latitude = self._centre
        east = ((points[..., 0] - longitude + 180) % 360 - 180) * np.cos(np.radians(latitude))
        flat: Floats = METRES_PER_DEGREE * np.stack([east, points[..., 1] - latitude], axis=-1)
        return flat

    @cached_property
    def _centre(self) -> Floats:
        centre: Floats = np.nanquantile(self.points, 0.5, axis=0, method="lower")
        return centre

    @cached_property
    def plane(self) -> Floats:
        return self.flattened(self.points)

    @cached_property
    def chords(self) -> Floats:
        """The distance between each link's nodes on that plane, or 0 if it is not known."""
        tails, heads = self.plane[self.ends]
        chords: Floats = np.nan_to_num(np.linalg.norm(heads - tails, axis=1))
        return chords

    @cached_property
    def headings(self) -> Floats:
        tails, heads = self.plane[self.ends]
        angles: Floats = np.nan_to_num(np.arctan2(*(heads - tails).T[::-1]))
        return angles

    @cached_property
    def junctions(self) -> Ints:
        """For each node: how many links leave and enter it, up to three of each."""
        leaving, entering = (np.bincount(end, minlength=len(self.node_ids)) for end in self.ends)
        kinds: Ints = np.minimum(leaving, 3) * 4 + np.minimum(entering, 3)
        return kinds

    @cached_property
    def arrivals(self) -> Ints:
        """The graph's node at which a route to each node ends. A zone's is a copy with no exit."""
        nodes = len(self.node_ids)
        return np.where(self.zones, nodes + np.cumsum(self.zones) - 1, np.arange(nodes))

    @cached_property
    def graph(self) -> Network:
        if not self.has_nodes:
            raise InputError("routing needs the columns 'from' and 'to' in the network's links")
        nodes = len(self.node_ids) + int(self.zones.sum())
        links, (tails, heads) = self.arcs
        graph = build_network(nodes, tails, self.arrivals[heads])
        return graph._replace(arc_link=links[graph.arc_link].astype(np.uint32), links=self.links)

    @property
    def arcs(self) -> tuple[Ints, Ints]:
        """Each way that a link can be driven: the link, and the nodes, (2, arcs)."""
        two_way = np.flatnonzero(~self.directed)
        ends = np.hstack([self.ends, self.ends[::-1, two_way]])
        return np.append(np.arange(self.links), two_way), ends

    @cached_property
    def link_names(self) -> NDArray[np.object_]:
        """The ids, in the form that is quickest to index."""
        return self.link_ids.to_numpy(object)

    @cached_property
    def node_names(self) -> NDArray[np.object_]:
        return self.node_ids.to_numpy(object)

    def shortest_path(self, costs: Floats, source: int, target: int) -> ShortestPath:
        """Between nodes given by number, and through no zone. The costs must be usable."""
        end = target if source == target else int(self.arrivals[target])
        try:
            found = shortest_path(self.graph, costs, source, end)
        except InputError:
            names = quoted(self.node_names[target]), quoted(self.node_names[source])
            raise InputError("node {} cannot be reached from node {}".format(*names)) from None
        found.nodes[-1] = target
        return found

    def osm_points(self, node_ids: pd.Index) -> Floats:
        """Of OpenStreetMap's nodes, even those inside a link; NaN for any other id."""
        known, first = np.unique(self.osm_nodes, return_index=True)
        places = pd.Index(known).astype(str).get_indexer(node_ids)
        points: Floats = np.vstack([self.shapes.points[first], [np.nan, np.nan]])[places]
        return points

    def node_number(self, node_id: object) -> int:
        _ = self.graph  # which explains a network with no nodes
        try:
            return int(self.node_ids.get_loc(str(node_id)))  # type: ignore[arg-type]
        except KeyError:
            raise InputError(f"the network has no node {quoted(str(node_id))}") from None


def filled(values: Floats) -> Floats:
    """With the median for each gap, and a hundredth of it for a zero, which no effect can move."""
    median = np.median(values[values > 0]) if (values > 0).any() else 1.0
    return np.where(values > 0, values, np.where(np.isnan(values), median, median / 100))
