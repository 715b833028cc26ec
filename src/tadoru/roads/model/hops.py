"""The times of trips whose ends are very close.

Few such trips are direct: most went round the block, or called somewhere. So they take longer than
their routes by some seconds, and not by a factor.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tadoru.arrays import Floats, interval_ends

SHORTEST_SHARE = 0.03  # of a model's journeys, which show this
_FEWEST, _NEIGHBOURS = 20, 60


class Hops(NamedTuple):
    """The shortest of a model's journeys, in order."""

    routed: Floats  # seconds along their routes
    excess: Floats  # and what they took besides

    def applied(self, times: Floats, routed: Floats, interval: float) -> Floats:
        """Raise the estimates and upper ends of trips as short as these to their neighbours'."""
        if len(self.routed) < _FEWEST:
            return times
        short, count = routed < self.routed[-1], min(_NEIGHBOURS, len(self.routed))
        first = (self.routed.searchsorted(routed[short]) - count // 2).clip(
            0, len(self.routed) - count
        )
        windows = sliding_window_view(self.excess, count)
        found = np.quantile(windows, [0.5, interval_ends(interval)[1]], axis=1)
        times[::2, short] = np.maximum(times[::2, short], routed[short] + found[:, first])
        return times


def hops_among(routed: Floats, took: Floats, share: float) -> Hops:
    shortest = np.argsort(routed, kind="stable")[: round(share * len(routed))]
    return Hops(routed[shortest], (took - routed)[shortest])
