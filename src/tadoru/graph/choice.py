"""Choose a route when the links' costs are uncertain."""

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import as_floats
from tadoru.graph.network import Network
from tadoru.graph.shortest import Route, shortest_path


def optimistic_route(
    network: Network,
    means: ArrayLike,
    deviations: ArrayLike,
    source: int,
    target: int,
    *,
    optimism: float,
    floor: float = 0.0,
) -> Route:
    """The shortest path under lower confidence bounds, max(mean - optimism * deviation, floor).

    Little-known links look cheap, and so get tried. A negative `optimism` avoids them instead.
    """
    bonus = optimism * as_floats(deviations, "deviations", network.links)
    bounds = np.maximum(as_floats(means, "means", network.links) - bonus, floor)
    return shortest_path(network, bounds, source, target)
