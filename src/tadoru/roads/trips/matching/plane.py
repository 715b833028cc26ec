"""A network as the matcher measures it: on a plane, in metres, and with the way each arc runs."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.matching.grid import MOST_BULGE_M, Records, segments_of

_USUAL_LINK_M = 100.0
_SURE_SHARE = 0.99  # of a stated length; the rest may be rounding, or the plane's distortion
_PLAUSIBLE_LINK_M = (3.0, 5000.0)  # for the median link, if coordinates are to be taken for metres


class Plane(NamedTuple):
    unit_m: float  # of `RoadNetwork.flattened`
    segments: Records
    metres: Floats  # (links,): along the link's own shape if it has one, and always positive


def plane_of(network: RoadNetwork) -> Plane:
    offsets, points = network.lines
    flat = network.flattened(points) if len(points) else points
    segments, drawn = segments_of(offsets, flat)
    unit_m = 1.0 if network.geographic else _unit_m(network.length_m, drawn)
    for name in ("x", "y", "dx", "dy"):
        segments[name] *= unit_m
    usual = np.median(drawn[drawn > 0]) * unit_m if drawn.any() else _USUAL_LINK_M
    stated = network.sizes if network.has_lengths else usual
    drawn *= unit_m
    winding = np.where(network.shapes.known, drawn, np.fmax(drawn, network.length_m))
    # A road of a given length between two nodes stays within an ellipse, and this is its width.
    bulges = np.sqrt(np.maximum((_SURE_SHARE * winding) ** 2 - drawn**2, 0)) / 2
    segments["bulge"] = np.minimum(bulges, MOST_BULGE_M)[segments["link"]]
    return Plane(unit_m, segments, np.where(drawn > 0, winding, stated))


def _unit_m(length_m: Floats, drawn: Floats) -> float:
    if (both := (length_m > 0) & (drawn > 0)).any():
        return float(np.median(length_m[both] / drawn[both]))
    usual = float(np.median(drawn[drawn > 0])) if drawn.any() else _USUAL_LINK_M
    return 1.0 if _PLAUSIBLE_LINK_M[0] <= usual <= _PLAUSIBLE_LINK_M[1] else _USUAL_LINK_M / usual


def arcs_of(network: RoadNetwork) -> tuple[Ints, Ints, Flags]:
    """For each of the graph's arcs: its link, the node it leaves, and whether it runs backward."""
    links, (tails, _) = network.arcs
    order = np.argsort(tails, kind="stable")
    return links[order], tails[order], order >= network.links
