"""The spots at which a trip from or to each place may start or end."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, Ints, join_each, take_each
from tadoru.roads.network.movements import NO_ARC, Movements
from tadoru.roads.trips.matching.atlas import Atlas, build_atlas
from tadoru.roads.trips.matching.end_points import Kerbs, find_kerbs, spots_of
from tadoru.roads.trips.matching.marks import NEGLIGIBLE
from tadoru.roads.trips.matching.match import on_plane
from tadoru.roads.trips.matching.plane import Plane, plane_of
from tadoru.roads.trips.place_table import Places
from tadoru.roads.trips.records import Costs
from tadoru.roads.trips.traces import NO_NODE


class Stops(NamedTuple):
    """In order of place. Each is at a node, or else part of the way along an arc."""

    place: Ints
    node: Ints  # or NO_NODE
    arc: Ints  # or NO_ARC
    share: Floats  # of the arc, that is behind it
    misfit: Floats  # metres of driving that would count as much as its distance from the place


class Located(NamedTuple):
    """As Places, but on the plane, and in metres."""

    name: str
    ids: pd.Index
    nodes: Ints
    points: Floats
    faults: pd.Series  # of the places that have no stop
    stops: Stops


class Streets:
    """Places are put on them as a trip's end points are."""

    def __init__(self, movements: Movements, costs: Costs) -> None:
        self._movements, self._costs = movements, costs

    @cached_property
    def plane(self) -> Plane:
        return plane_of(self._movements.network)

    @cached_property
    def _map(self) -> tuple[Atlas, Kerbs]:
        atlas = build_atlas(self._movements, self.plane, self._costs, for_fixes=False)
        return atlas, find_kerbs(self._movements, self.plane, atlas)

    def locate(self, places: Places) -> Located:
        at_nodes = np.flatnonzero(places.nodes != NO_NODE)
        none = np.zeros(len(at_nodes))
        stops = Stops(at_nodes, places.nodes[at_nodes], np.full(len(none), NO_ARC), none, none)
        points, faults = places.points, places.faults
        if np.isfinite(points).any():
            points = on_plane(self._movements.network, self.plane, points)
            stops = join_each([stops, self._near(points)])
            far = np.setdiff1d(np.arange(len(points)), np.append(stops.place, faults.index))
            fault = f"is over {self._map[1].radius:.0f} m from any link"
            faults = pd.concat([faults, pd.Series(fault, far, dtype=str)]).sort_index()
        stops = take_each(stops, np.argsort(stops.place, kind="stable"))
        return Located(places.name, places.ids, places.nodes, points, faults, stops)

    def _near(self, points: Floats) -> Stops:
        network, (atlas, kerbs) = self._movements.network, self._map
        place, state, share, misfit = spots_of(atlas, kerbs, points)
        states = atlas.states[state]
        heads = network.ends[np.where(states["backward"], 0, 1), states["link"]]
        node = np.where(share < NEGLIGIBLE, states["tail"], heads)
        is_along = (share >= NEGLIGIBLE) & (share <= 1 - NEGLIGIBLE)
        # A junction is met once for each of its links, and an arc once for each of its states.
        _, first = np.unique((place * len(network.node_ids) + node)[~is_along], return_index=True)
        kept = is_along & (self._movements.arc[state] == state)
        kept[np.flatnonzero(~is_along)[first]] = True
        node, arc = np.where(is_along, NO_NODE, node), np.where(is_along, state, NO_ARC)
        return take_each(Stops(place, node, arc, share, misfit), kept)
