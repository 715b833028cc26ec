"""Find a route, and say how long it will take."""

from dataclasses import dataclass

import numpy as np

from tadoru.arrays import Floats, Ints, interval_ends, whole_paths
from tadoru.errors import InputError, printable, quoted
from tadoru.graph.alternatives import alternative_routes
from tadoru.graph.choice import optimistic_route
from tadoru.graph.network import reverse_network
from tadoru.graph.shortest import nodes_along
from tadoru.progress import long_call
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.fitted import Model
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.clock import When, minute_of

PREFERENCES = ("fastest", "reliable")

_ALTERNATIVES = 8
_CAUTION = (0.5, 2.0)  # sds added to each link, for two more candidates
_FARTHEST_M = 2000.0  # from a point to its node, unless links are longer than that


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
        return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


@long_call
def route(
    model: Model,
    origin: object,
    destination: object,
    *,
    depart: When = None,
    prefer: str = "fastest",
    interval: float = DEFAULT_INTERVAL,
    progress: bool = True,
) -> Route:
    """Each end is a node's id, or a place as (lon, lat) or "lon,lat".

    The fastest route has the least sum of mean link times. The most reliable has the lowest upper
    end to its interval, among that route and several good alternatives.
    """
    interval_ends(interval)  # refuses a bad one before any search
    if prefer not in PREFERENCES:
        raise InputError(f"prefer must be one of {', '.join(PREFERENCES)}, not {prefer!r}")
    network, minute = model.network, minute_of(depart, model.timezone)
    source, target = _node(network, origin, 0), _node(network, destination, 1)
    links: Ints = np.empty(0, np.int64)
    times = [0.0, 0.0, 0.0]
    if source != target:
        means, sds = model.mean_costs(minute)
        found = [network.shortest_path(means, source, target).links]
        if prefer == "reliable":
            found += _alternatives(network, means, sds, source, int(network.arrivals[target]))
        each = model.trip_times(whole_paths(found), np.full(len(found), minute), interval)
        best = int(each.high.argmin())
        links, times = found[best], [float(figure[best]) for figure in each]
    nodes = nodes_along(network.graph, source, links)
    nodes[-1] = target  # rather than a zone's copy
    length = float(network.length_m[links].sum())
    ids = network.link_names[links].tolist(), network.node_names[nodes].tolist()
    return Route(*ids, times[0], times[1], times[2], interval, None if np.isnan(length) else length)


def _alternatives(
    network: RoadNetwork, means: Floats, sds: Floats, source: int, target: int
) -> list[Ints]:
    graph = network.graph
    rows = alternative_routes(
        graph, reverse_network(graph), means, source, target, most=_ALTERNATIVES
    )
    cautious = [optimistic_route(graph, means, sds, source, target, optimism=-k) for k in _CAUTION]
    return [*map(rows.row, range(len(rows.offsets) - 1)), *(found.links for found in cautious)]


def _node(network: RoadNetwork, place: object, side: int) -> int:
    """The node of that id, or else the nearest that a route can leave (side 0) or enter (1)."""
    if not network.has_nodes or str(place) in network.node_ids:
        return network.node_number(place)
    try:
        point = np.array(place.split(",") if isinstance(place, str) else place, float).reshape(2)
    except (TypeError, ValueError):
        return network.node_number(place)
    if not network.geographic:
        raise InputError(
            f"the network has no node {quoted(str(place))}, and no lon,lat coordinates"
        )
    ends = np.append(network.ends[side], network.ends[1 - side, ~network.directed])
    with np.errstate(invalid="ignore"):
        distances = np.hypot(*(network.plane[ends] - network.flattened(point)).T)
    nearest = int(np.nan_to_num(distances, nan=np.inf).argmin())
    if not distances[nearest] <= max(_FARTHEST_M, np.median(network.sizes) * 2):
        raise InputError(f"no node is near {quoted(str(place))}; a place is given as lon,lat")
    return int(ends[nearest])
