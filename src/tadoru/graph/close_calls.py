"""Which differences between routes would be worth knowing better."""

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, Rows, as_indices
from tadoru.compiled.kernels import kernel
from tadoru.errors import InputError
from tadoru.graph.network import Network
from tadoru.graph.shortest import EVERY_NODE, checked_costs, grow_tree, write_links_back

# As shares of a route's cost. The second keeps one near-tie from outweighing all the others.
_SAME_ROUTE, _LEAST_SWING = 1e-9, 0.01


@kernel
def _close_calls(
    network: Network, expected: Floats, possible: Floats, sources: Ints, targets: Ints
) -> Rows:
    room, found = 2 * (len(network.first_arc) - 1) * targets.size, 0
    offsets, links, weights = (
        np.zeros(targets.size + 1, np.int64),
        np.empty(room, np.int64),
        np.empty(room),
    )
    for trial in range(len(sources)):
        chosen = grow_tree(network, expected, sources[trial], EVERY_NODE)
        better = grow_tree(network, possible[trial], sources[trial], EVERY_NODE)
        for target in targets[trial]:
            first, cost = offsets[found], chosen.distance[target]
            middle = write_links_back(chosen, target, links, first)
            end = write_links_back(better, target, links, middle)
            swing = 0.0
            for k in range(first, end):
                weights[k] = 1.0 if k < middle else -1.0
                swing += weights[k] * (possible[trial, links[k]] - expected[links[k]])
            if swing > _SAME_ROUTE * cost > 0:
                scale = (2 * targets.size * cost * max(swing, _LEAST_SWING * cost)) ** -0.5
                for k in range(first, end):
                    weights[k] *= scale
                found += 1
                offsets[found] = end
    return Rows(offsets[: found + 1], links[: offsets[found]], weights[: offsets[found]])


def close_calls(
    network: Network,
    expected: ArrayLike,
    possible: ArrayLike,
    sources: ArrayLike,
    targets: ArrayLike,
) -> Rows:
    """Weighted sums of links whose total variance is about the relative regret of a typical trip.

    Trial i travels from sources[i] to each of targets[i], and possible[i] is a draw of the true
    costs. Where that draw has a better route than the `expected` costs give, the difference d
    between the two routes becomes a row. An error e in the costs then loses about
    (d'e)^2 / (2 swing), where swing is d'e for this draw: the secant of the regret.
    """
    starts, ends = as_indices(sources, "sources", network.nodes), np.asarray(targets)
    draws = np.array([checked_costs(network, costs) for costs in np.asarray(possible)])
    if ends.ndim != 2 or not 0 < len(starts) == len(ends) == len(draws):
        raise InputError("each source needs a row of targets and a row of possible costs")
    ends = as_indices(ends.ravel(), "targets", network.nodes).reshape(ends.shape)
    return _close_calls(network, checked_costs(network, expected), draws, starts, ends)
