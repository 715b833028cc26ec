"""Choose a route when the links' costs are uncertain."""

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, as_floats
from tadoru.graph.network import Network
from tadoru.graph.shortest import ShortestPath, shortest_path


def lower_bounds(
    means: Floats, deviations: Floats, optimism: float, floor: Floats | float
) -> Floats:
    return np.maximum(means - optimism * deviations, floor)


def optimistic_route(
    network: Network,
    means: ArrayLike,
    deviations: ArrayLike,
    source: int,
    target: int,
    *,
    optimism: float,
    floor: float = 0.0,
) -> ShortestPath:
    """The shortest path under lower confidence bounds, max(mean - optimism * deviation, floor).

    Little-known links look cheap, and so get tried. A negative `optimism` avoids them instead.
    """
    spread = as_floats(deviations, "deviations", network.links)
    bounds = lower_bounds(as_floats(means, "means", network.links), spread, optimism, floor)
    return shortest_path(network, bounds, source, target)
