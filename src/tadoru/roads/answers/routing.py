"""Find a route, and say how long it will take."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tadoru.arrays import Ints, interval_ends, whole_paths
from tadoru.errors import InputError, printable, quoted
from tadoru.graph.shortest import nodes_along
from tadoru.progress import long_call
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.model.times import Conditions
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.network.snapping import snap
from tadoru.roads.notes import log
from tadoru.roads.trips.clock import When

PREFERENCES = ("fastest", "reliable", "usual")

_ALTERNATIVES = 8
_NEAR_M = 200.0  # from a place to its node, beyond which the user is told
_CAUTION = (0.5, 2.0)  # sds added to each link and turn, for two more candidates


@dataclass(frozen=True, repr=False)
class Route:
    """Ids in order, and seconds. Print it."""

    links: list[str]
    nodes: list[str]
    estimate: float
    low: float
    high: float
    interval: float
    length_m: float | None
    unseen: list[str]  # those of its links that no trip used

    @property
    def eta(self) -> str:
        places = 0 if self.estimate >= 100 else 2 - int(np.floor(np.log10(self.estimate or 1)))
        estimate, low, high = (f"{t:.{places}f}" for t in (self.estimate, self.low, self.high))
        return f"ETA: {estimate} s ({100 * self.interval:g}% interval {low} to {high} s)"

    def __repr__(self) -> str:
        lines = [self.eta]
        if self.length_m is not None:
            lines.append(f"Length: {self.length_m:.0f} m")
        for name, ids in (("Links", self.links), ("Nodes", self.nodes)):
            lines.append(f"{name}: " + ("|" if " " in "".join(ids) else " ").join(ids))
        if self.unseen:
            lines.append(
                f"No trip used {len(self.unseen)} of these links (unseen): {', '.join(self.unseen)}"
            )
        return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


@long_call
def route(
    model: Model,
    origin: object,
    destination: object,
    *,
    depart: When = None,
    by: By = None,
    prefer: str = "fastest",
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> Route:
    """Each end is a node's id, or a place as (lon, lat) or "lon,lat".

    The fastest route has the least sum of mean link and turn times. The most reliable has the
    lowest upper end to its interval, among that route and several good alternatives. The usual one
    is the way that drivers go.
    """
    interval_ends(interval)  # refuses a bad one before any search
    if prefer not in PREFERENCES:
        raise InputError(f"prefer must be one of {', '.join(PREFERENCES)}, not {prefer!r}")
    network, conditions = model.network, model.conditions(depart, by)
    source, target = (
        _node(network, origin, arriving=False),
        _node(network, destination, arriving=True),
    )
    warn_if_unconverged(model)
    links: Ints = np.empty(0, np.int64)
    times = [0.0, 0.0, 0.0]
    if source != target:
        found = _candidates(model, conditions, prefer, source, target)
        if len(found) > 1:
            conditions = model.conditions(depart, by, len(found))
        each = model.timer.trip_times(whole_paths(found), conditions, interval)
        best = int(each.high.argmin())
        links, times = found[best], [float(figure[best]) for figure in each]
    nodes = nodes_along(network.graph, source, links)
    nodes[-1] = target  # rather than a zone's copy
    length = float(network.length_m[links].sum())
    ids = network.link_names[links].tolist(), network.node_names[nodes].tolist()
    unseen = network.link_names[links[~model.is_used[links]]].tolist()
    return Route(
        *ids, times[0], times[1], times[2], interval, None if np.isnan(length) else length, unseen
    )


def _candidates(
    model: Model, conditions: Conditions, prefer: str, source: int, target: int
) -> list[Ints]:
    costs = model.route_costs
    if prefer != "reliable":
        return [
            (costs.usual if prefer == "usual" else costs.timed(conditions)).route(source, target)
        ]
    found = costs.timed(conditions).alternatives(source, target, _ALTERNATIVES)
    found += [costs.timed(conditions, sds).route(source, target) for sds in _CAUTION]
    # An interval says nothing of a link's being closed.
    return [links for links in found if costs.penalty(links) <= costs.penalty(found[0])]


def _node(network: RoadNetwork, place: object, *, arriving: bool) -> int:
    """The node of that id, or else the nearest that can be left and reached."""
    if not network.has_nodes or str(place) in network.node_ids:
        return network.node_number(place)
    try:
        point = np.array(place.split(",") if isinstance(place, str) else place, float).reshape(2)
    except TypeError, ValueError:
        if np.isnan(point := network.osm_points(pd.Index([str(place)]))[0]).any():
            return network.node_number(place)
    if not network.geographic:
        raise InputError(
            f"the network has no node {quoted(str(place))}, and no lon,lat coordinates"
        )
    if (node := snap(network, point, arriving=arriving)) is None:
        raise InputError(f"no node is near {quoted(str(place))}; a place is given as lon,lat")
    if (metres := np.hypot(*(network.plane[node] - network.flattened(point)))) > _NEAR_M:
        end = "ends" if arriving else "starts"
        log((f"the route {end} {metres:,.0f} m from {quoted(str(place))}, at the nearest node",))
    return node
