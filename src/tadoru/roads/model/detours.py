"""How much farther a trip went than the path that stands for it.

Drivers go the long way, and call at places, more than any draw of a route does. Left out, that
would be blamed on the links.
"""

import numpy as np

from tadoru.arrays import Flags, Floats, Rows
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.records import Trips, path_sums

_ODOMETER_SD, _ROUNDING_M = 0.03, 60.0  # as a share of the distance; and with the ends' error
_DETOUR_SD = 0.15  # of a log distance, before it is seen
_FREEDOM = 3.0  # of Student's t, for a log distance about its path's
_LEAST_DETOUR, _MOST_DETOUR = 0.7, 10.0
# Log times along known paths have a right tail too: on Porto's, an exponential of this mean.
_TRAFFIC_TAIL = 0.085
_FARTHEST_RESIDUAL = 1.2  # in log time; beyond is a stop
_TRIPS_FOR_A_TAIL = 300  # with which half of what is seen of it is believed


def is_blind(trips: Trips) -> Flags:
    """Whether only the two ends of a whole journey were seen."""
    blind: Flags = trips.is_open & (np.bincount(trips.journeys)[trips.journeys] == 1)
    return blind


def detours(network: RoadNetwork, trips: Trips, paths: Rows, usual: Floats | float) -> Floats:
    """The factor by which each trip's time exceeds its path's: by its distance, or else `usual`."""
    found = np.broadcast_to(usual, len(trips))
    if np.isnan(trips.metres).all():
        return found
    misses, sds = _misses(network, trips, paths)
    measured = np.exp(misses * _DETOUR_SD**2 / (_DETOUR_SD**2 + sds**2 - _ODOMETER_SD**2))
    return np.where(np.isnan(misses), found, measured.clip(_LEAST_DETOUR, _MOST_DETOUR))


def direct_totals(network: RoadNetwork, trips: Trips, usual: float) -> Floats:
    """The seconds that each trip's path took. Only blind trips have the `usual` detour."""
    return trips.totals / detours(network, trips, trips.paths, usual ** is_blind(trips))


def distance_log_likelihood(network: RoadNetwork, trips: Trips, paths: Rows) -> Floats:
    """Of each trip's driven distance, had it taken this path; 0 if it has none."""
    misses, sds = _misses(network, trips, paths)
    return np.nan_to_num(-(_FREEDOM + 1) / 2 * np.log1p((misses / sds) ** 2 / _FREEDOM))


def _misses(network: RoadNetwork, trips: Trips, paths: Rows) -> tuple[Floats, Floats]:
    metres = np.where(trips.is_open & network.has_lengths, trips.metres, np.nan)
    misses = np.log(metres / path_sums(paths, network.sizes))
    return misses, np.hypot(_ODOMETER_SD, _ROUNDING_M / metres)


def usual_detour(residuals: Floats) -> float:
    """From log times over those of the routes that blind trips would usually take.

    Detours only lengthen, and so skew the residuals. They are taken to be exponential, and their
    mean is found from the third moment, as in stochastic frontier analysis (Olson, Schmidt and
    Waldman, 1980).
    """
    near = residuals[abs(residuals - np.median(residuals)) < _FARTHEST_RESIDUAL]
    tail = np.cbrt(np.mean((near - near.mean()) ** 3) / 2) if len(near) else 0.0
    belief = len(near) / (len(near) + _TRIPS_FOR_A_TAIL)
    return float(np.exp(belief * max(tail - _TRAFFIC_TAIL, 0)))
