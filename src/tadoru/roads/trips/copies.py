"""Find the trips that a table has twice. Counting both would make the intervals too narrow."""

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Ints, Rows, row_numbers
from tadoru.errors import quoted
from tadoru.roads.trips.clock import NO_TIME
from tadoru.roads.trips.records import Trips

# With no start times to go by, it takes this many paths, and this share of the trips.
_LEAST_UNTIMED_PATHS, _LEAST_UNTIMED_SHARE = 20, 0.25


def copies(trips: Trips) -> Flags:
    """Those that have an earlier one's start, path and total, if that is beyond chance.

    Where trips that share a start and a path often differ in their totals, some will also agree.
    """
    keys = pd.DataFrame({"start": trips.minutes, "total": trips.totals})
    if not (suspects := keys.duplicated().to_numpy()).any():
        return suspects
    keys["path"] = _fingerprints(trips.paths)
    if not (again := keys.duplicated().to_numpy()).any():
        return again
    found = np.zeros(len(trips), bool)
    for timed in (True, False):
        chosen = (trips.minutes != NO_TIME) == timed
        totals = keys[chosen].groupby(["start", "path"])["total"].agg(["size", "min", "max"])
        differing = np.count_nonzero(totals["min"] < totals["max"])
        agreeing = np.count_nonzero(totals["size"] > 1) - differing
        beyond_chance = 2 * agreeing > differing
        if not timed:
            many = np.count_nonzero(again & chosen) >= _LEAST_UNTIMED_SHARE * chosen.sum()
            beyond_chance = many and agreeing >= _LEAST_UNTIMED_PATHS + differing
        found |= again & chosen & beyond_chance
    return found


def copies_note(trips: Trips, again: Flags) -> str:
    return (
        f"{again.sum():,} trips are left out as duplicates, with the same start, path and total as "
        f"an earlier one, such as trip {quoted(trips.ids[again][0])}"
    )


def _fingerprints(paths: Rows) -> Ints:
    """A hash of each path's links, their order and their shares. No path may be empty."""
    steps = np.arange(len(paths.columns)) - paths.offsets[row_numbers(paths.offsets)]
    entries = pd.util.hash_array(paths.columns + (steps << 32)) ^ paths.weights.view(np.uint64)
    return np.add.reduceat(pd.util.hash_array(entries), paths.offsets[:-1])
