"""What a fit may take of a machine."""

import numpy as np

from tadoru.errors import InputError
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.trips.records import Trips

MOST_BYTES = 16 * 2**30

# Measured on made-up towns with start times, and rounded up; see benchmarks/roads_scaling.py.
_BYTES_PER_LINK, _BYTES_PER_USED_LINK, _BYTES_PER_TRIP, _BYTES_PER_PASS = 1000, 6000, 1200, 120


def check_memory(network: RoadNetwork, trips: Trips) -> None:
    passes, used = len(trips.paths.columns), np.count_nonzero(np.bincount(trips.paths.columns))
    needed = network.links * _BYTES_PER_LINK + used * _BYTES_PER_USED_LINK
    needed += len(trips) * _BYTES_PER_TRIP + passes * _BYTES_PER_PASS
    if needed > MOST_BYTES:
        raise InputError(
            f"{len(trips):,} trips, with {passes:,} passes along {used:,} of {network.links:,} "
            f"links, would need about {needed / 2**30:.0f} GiB to fit, and the limit is "
            f"{MOST_BYTES // 2**30}. Fit a smaller area, or a sample of the trips"
        )
