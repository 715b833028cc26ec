"""Tell a call at some place, which ends a trip, from a wait in traffic, which does not."""

from functools import partial

import numpy as np

from tadoru.arrays import Ints
from tadoru.roads.trips.matching.fixes import Fixes
from tadoru.roads.trips.matching.stints import LONG_STOP_S, Stints, find_stints

# Longer than nearly any red light, and shorter than two minutes on a clock that wanders.
USUAL_STOP_S = 110.0

_HALT_S, _MUCH_HALTED = 40.0, 0.25  # and the share of the time in those that is worth a note
_SPARSE_S = 15.0  # between fixes, beyond which a stop seems much shorter than it was


def cut_at_stops(
    fixes: Fixes, offsets: Ints, noise: float, stop_s: float | None
) -> tuple[Stints, list[str]]:
    """`stop_s` is the caller's, if any. Also gives notes."""
    stints_by = partial(find_stints, fixes, offsets, noise)
    stints = stints_by(least_s := stop_s or USUAL_STOP_S)
    if not len(stints.bounds):
        return stints, []
    interval = float(np.median(np.diff(fixes.seconds)))
    if stop_s is None and interval >= _SPARSE_S:
        # A halt that seems an interval too short may be either. Waits die out before the usual
        # stop and calls do not, so it is a call if stops of a little longer are common too.
        finer = stints_by(shorter_s := max(least_s - interval, _HALT_S))
        doubtful = len(finer.bounds) - len(stints.bounds)
        brief = len(stints.bounds) - len(stints_by(LONG_STOP_S).bounds)
        if 0 < doubtful < 2 * brief:
            stints, least_s = finer, shorter_s
    halted = 1 - stints_by(min(_HALT_S, least_s)).seconds(fixes) / stints.seconds(fixes)
    note = (
        f"{halted:.0%} of the trips' time is in halts of {_HALT_S:g} to {least_s:g} s, which count "
        f"as traffic; if they are calls, give --stop {_HALT_S:g}"
    )
    return stints, [note] * (halted > _MUCH_HALTED)
