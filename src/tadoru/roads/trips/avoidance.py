"""What drivers' choices say of a link or a turn: one that they avoid is probably slow or banned."""

import numpy as np

from tadoru.arrays import Flags, Floats
from tadoru.roads.network.movements import Movements
from tadoru.roads.trips.choice import Choice

# Added to both counts. With it, a slope fitted on a made-up town's driven links carries over to
# the undriven ones without bias; with 1, their log times come out 0.15 too low.
_PSEUDO_PASSES = 0.25
# Far more than Poisson chance needs, since drivers share habits. In made-up towns whose drivers
# know nothing of the delays, about one link in 1,500 is expected this often and never driven.
_SHUNNED_PASSES = 20.0


def avoidance(choice: Choice) -> Floats:
    """Each link's log(expected / observed passes): positive if drivers avoid it.

    It is a covariate both of a link's log time, and of the spread about that.
    """
    return -np.log(_ratio(choice.link_counts, choice.link_flows, _PSEUDO_PASSES), dtype=float)


def shunned(choice: Choice, movements: Movements) -> tuple[Flags, Flags]:
    """The links, and the movements, that were never driven though many drivers had the chance.

    Expected flows are scaled down to the traffic that really came by, so that a bypassed district
    is not flagged street by street, nor the turns onto a link that is itself never driven.
    """
    network, counts, flows = movements.network, choice.link_counts, choice.link_flows
    links, ends = network.arcs
    came_by = np.zeros(network.links)
    for end in ends:
        observed, expected = (np.bincount(end, on[links]).astype(float) for on in (counts, flows))
        np.maximum.at(came_by, links, _ratio(observed, expected, 1)[end])
    on_link = np.where(counts > 0, _ratio(counts, flows, 1), 0)
    on_both = np.minimum(on_link[movements.link], on_link[movements.onto])
    return _missed(counts, flows, came_by), _missed(choice.turn_counts, choice.turn_flows, on_both)


def _ratio(counts: Floats, flows: Floats, pseudo_passes: float) -> Floats:
    return (counts + pseudo_passes) / (flows + pseudo_passes)


def _missed(counts: Floats, flows: Floats, came_by: Floats) -> Flags:
    missed: Flags = (counts == 0) & (flows * np.minimum(came_by, 1) >= _SHUNNED_PASSES)
    return missed
