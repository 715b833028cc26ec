"""The node at which a route from or to a place should start or end."""

from weakref import WeakKeyDictionary

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, row_numbers
from tadoru.graph.components import components
from tadoru.roads.network.movements import Movements
from tadoru.roads.network.road_network import RoadNetwork

_FARTHEST_M = 2000.0  # from a point to its node, unless links are longer than that
_ALWAYS_LARGE = 1000  # nodes in a component: a town, and not a car park or a clipped street
_LARGE_SHARE = 0.25  # which makes a component large in a small network

_cores = WeakKeyDictionary[RoadNetwork, Flags]()


def snap(network: RoadNetwork, point: Floats, *, arriving: bool = False) -> int | None:
    """The nearest node that can be both left and reached, or None if no node is near.

    `point` is in the network's own coordinates. Where there is no such node, as on a one-way
    corridor or a far islet, it is the nearest that can be left, or if `arriving`, entered.
    """
    with np.errstate(invalid="ignore"):
        distances = np.hypot(*(network.plane - network.flattened(point)).T)
    near = distances <= max(_FARTHEST_M, 2 * np.median(network.sizes))
    usable = np.zeros_like(near)
    usable[network.arcs[1][int(arriving)]] = True
    for candidates in (near & usable & well_connected(network), near & usable):
        if candidates.any():
            return int(np.where(candidates, distances, np.inf).argmin())
    return None


def well_connected(network: RoadNetwork) -> Flags:
    """The nodes of large strong components, and the zones that are joined to them both ways.

    A large island with no such component, being mostly one-way, counts as a whole.
    """
    graph, nodes = network.graph, len(network.node_ids)
    island = components(graph, strong=False)
    island_size = _sizes(island)
    if network not in _cores:
        _cores[network] = _core(network, island_size)
    core = _cores[network]
    has_core = np.bincount(island, core)[island] > 0
    tails, heads = row_numbers(graph.first_arc), graph.arc_head
    enters_core = np.bincount(tails, core[heads], graph.nodes)[:nodes] > 0
    reached_from_core = np.bincount(heads, core[tails], graph.nodes)[network.arrivals] > 0
    joined = core[:nodes] | (network.zones & enters_core & reached_from_core)
    return (joined | ~has_core[:nodes]) & _is_large(island_size, int(island_size.max()))[:nodes]


def _core(network: RoadNetwork, island_size: Ints) -> Flags:
    """The nodes of large strong components. What lies behind a barrier or a ban is not in one."""
    if not len(network.banned.columns):
        return _is_large(_sizes(components(network.graph, strong=True)), island_size)
    movements, nodes = Movements(network), network.graph.nodes
    labels = components(movements.lawful, strong=True).astype(np.int64)
    component, node = np.divmod(np.unique(labels * nodes + movements.place), nodes)
    return np.bincount(node, _is_large(_sizes(component), island_size[node]), nodes) > 0


def _sizes(labels: Ints) -> Ints:
    return np.bincount(labels)[labels]


def _is_large(size: Ints, whole: Ints | int) -> Flags:
    large: Flags = (size > 1) & (size >= np.minimum(_ALWAYS_LARGE, _LARGE_SHARE * whole))
    return large
