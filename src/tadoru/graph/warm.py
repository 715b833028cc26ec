"""Compile the route searches ahead of time."""

from tadoru.graph.alternatives import alternative_routes
from tadoru.graph.close_calls import close_calls
from tadoru.graph.network import build_network
from tadoru.graph.shortest import distances, shortest_path


def warm_kernels() -> None:
    network = build_network(2, [0], [1], directed=False)
    shortest_path(network, 1.0, 0, 1)
    distances(network, 1.0, 0)
    alternative_routes(network, network, 1.0, 0, 1, most=1)
    close_calls(network, 1.0, [[1.0]], [0], [[1]])
