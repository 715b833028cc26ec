"""Cut traces into stints of movement, with no help from the network."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, row_numbers
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.roads.trips.matching.fixes import (
    SAMPLED,
    Fixes,
    apart,
    away,
    huddle,
    is_jump,
    quantile,
    tame_fixes,
    zigzag_noises,
)

LONG_STOP_S = 300.0  # within a stop's radius, which no traffic keeps a vehicle in
_STOP_RADIUS_M, _STOP_NOISES = 50.0, 4.0
_STILL_RADIUS_M, _STILL_NOISES = 15.0, 2.0
_SETTLING_S = 30.0  # from the edge of a stop's radius to standing still
_LEAST_TRIMMED_S = 30.0
_CREEP = 0.4  # metres a second: faster than GPS drifts, and slower than anyone walks
_SILENT_INTERVALS, _LEAST_SILENCE_S = 3.0, 30.0  # a gap of more than both is a silence
_USUAL_INTERVAL = 0.25  # a quantile, since on short hops half the steps may be silences
_LONGEST_GAP_S = 900.0
_SLOWEST, _FASTEST = 2.0, 4.0  # factors on the cruising speed, for a silence to be bridged
_LONGEST_STINT_S, _LONGEST_STINT = 12 * 3600.0, 50_000  # which bound a path, and a task's time


class Stints(NamedTuple):
    fixes: Ints  # the numbers of those that are not wild
    bounds: Ints  # (stints, 2): where each starts and ends among those
    rests: Flags  # (stints, 2): whether the vehicle was standing at the first fix, and at the last
    zigzags: Floats  # (stints,): the noise that its trace's zigzag shows

    def ends(self) -> Ints:
        """(stints, 2): the numbers of the first and the last fix."""
        ends: Ints = self.fixes[self.bounds - np.array([0, 1])]
        return ends

    def seconds(self, fixes: Fixes) -> float:
        return float(np.diff(fixes.seconds[self.ends()]).sum())


def find_stints(fixes: Fixes, offsets: Ints, noise: float, stop_s: float) -> Stints:
    """`offsets` are those of the traces, `noise` is their usual one, and `stop_s` ends a trip."""
    kept = np.flatnonzero(np.isfinite(fixes.x + fixes.seconds))
    offsets, fixes = kept.searchsorted(offsets), fixes.take(kept)
    zigzags = zigzag_noises(fixes, offsets)
    noises = np.maximum(zigzags, noise)
    tame = tame_fixes(fixes, offsets, noises)
    offsets, fixes = tame.searchsorted(offsets), fixes.take(tame)
    runs = np.flatnonzero(_run_starts(fixes, offsets, noises, stop_s))
    trace = row_numbers(offsets)
    found = _between_stops(fixes, np.append(runs, len(tame)), noises[trace[runs]], stop_s)
    return Stints(kept[tame], found[:, :2].copy(), found[:, 2:] > 0, zigzags[trace[found[:, 0]]])


@hot_kernel
def _still_radius(noise: float) -> float:
    return max(_STILL_RADIUS_M, _STILL_NOISES * noise)


@kernel
def _still_from(fixes: Fixes, edge: int, other: int, noise: float) -> int:
    """Going into a stop from one edge towards the other: the fix at which movement ends."""
    way, seconds = 1 if other > edge else -1, fixes.seconds
    x, y, count = 0.0, 0.0, 0
    for k in range(edge, other + way, way):  # drift may take the whole stop's mean far from here
        since = abs(seconds[k] - seconds[edge])
        if count and since > 3 * _SETTLING_S:
            break
        if since >= _SETTLING_S or k == other:
            x, y, count = x + fixes.x[k], y + fixes.y[k], count + 1
    x, y, fix = x / count, y / count, edge
    while fix != other and away(fixes, fix, x, y) > _still_radius(noise):
        fix += way
    while fix != other:
        nearer = away(fixes, fix, x, y) - away(fixes, fix + way, x, y)
        if nearer <= _CREEP * abs(seconds[fix + way] - seconds[fix]):
            break
        fix += way
    return fix


@hot_kernel
def _stop_radius(noise: float) -> float:
    return max(_STOP_RADIUS_M, _STOP_NOISES * noise)


@hot_kernel
def _is_standing(fixes: Fixes, first: int, last: int) -> bool:
    seconds = fixes.seconds[last] - fixes.seconds[first]
    return bool(seconds >= _LEAST_TRIMMED_S and apart(fixes, first, last) < _CREEP * seconds)


@hot_kernel
def _is_moving(fixes: Fixes, first: int, last: int, radius: float) -> bool:
    """Rather than drifting."""
    extent = 0.0
    for k in range(first + 1, last + 1):
        extent = max(extent, apart(fixes, first, k))
    drift = _CREEP * (fixes.seconds[last] - fixes.seconds[first])
    return bool(extent > min(max(radius, drift), 3 * radius))


@hot_kernel
def _cruising_speed(fixes: Fixes, first: int, end: int, radius: float, speeds: Floats) -> float:
    """A stop of any length counts once, so that a day of parking does not hide the driving."""
    count = 0
    while True:
        after, _, _ = huddle(fixes, first, end, radius)
        if after == end:
            return quantile(speeds, count, 0.75)
        speeds[count] = apart(fixes, first, after) / (fixes.seconds[after] - fixes.seconds[first])
        count, first = count + 1, after


@kernel
def _run_starts(fixes: Fixes, offsets: Ints, noises: Floats, stop_s: float) -> Flags:
    """Whether each fix starts a run: at a trace's start, or after a jump or a long silence."""
    seconds, starts, scratch = (
        fixes.seconds,
        np.zeros(len(fixes.x), np.bool_),
        np.empty(len(fixes.x)),
    )
    for trace in range(len(noises)):
        first, end, noise, count = offsets[trace], offsets[trace + 1], noises[trace], 0
        for k in range(first + 1, end, 1 + (end - first) // SAMPLED):
            scratch[count], count = seconds[k] - seconds[k - 1], count + 1
        usual_s = quantile(scratch, count, _USUAL_INTERVAL)
        silence_s = max(_SILENT_INTERVALS * usual_s, _LEAST_SILENCE_S)
        speed, begun = np.nan, first
        for k in range(first, end):
            gap = seconds[k] - seconds[k - 1] if k > first else np.inf
            if gap > _LONGEST_GAP_S or is_jump(fixes, k - 1, k, noise):
                starts[k] = True
            elif gap > silence_s:
                if np.isnan(speed):
                    speed = _cruising_speed(fixes, first, end, _stop_radius(noise), scratch)
                needed = apart(fixes, k - 1, k) / speed
                starts[k] = gap - _SLOWEST * needed > stop_s or needed > _FASTEST * gap
            is_full = k - begun >= _LONGEST_STINT or seconds[k] - seconds[begun] > _LONGEST_STINT_S
            if starts[k] or is_full:
                starts[k], begun = True, k
    return starts


@hot_kernel
def _is_parked(fixes: Fixes, first: int, last: int, noise: float, stop_s: float) -> bool:
    """Rather than creeping along in a queue."""
    is_long = fixes.seconds[last] - fixes.seconds[first] >= stop_s
    return bool(is_long and apart(fixes, first, last) < 2 * _still_radius(noise))


@kernel
def _between_stops(fixes: Fixes, offsets: Ints, noises: Floats, stop_s: float) -> Ints:
    """(stints, 4): the bounds of each stretch of a run between its stops, and then its rests."""
    stints, count = np.empty((len(fixes.x), 4), np.int64), 0
    for run in range(len(noises)):
        noise, end, was_stop = noises[run], offsets[run + 1], False
        radius = _stop_radius(noise)
        first = start = offsets[run]
        while first < end:
            after, _, _ = huddle(fixes, first, end, radius)
            arrival = departure = after - 1
            is_stop, stay = False, fixes.seconds[after - 1] - fixes.seconds[first]
            opens, closes = first == offsets[run], after == end
            if stay >= min(_LEAST_TRIMMED_S if opens or closes else np.inf, stop_s):
                arrival = first if opens else _still_from(fixes, first, after - 1, noise)
                departure = after - 1 if closes else _still_from(fixes, after - 1, first, noise)
                is_stop = (
                    stay >= max(LONG_STOP_S, stop_s)
                    or _is_parked(fixes, arrival, departure, noise, stop_s)
                    or ((opens or closes) and _is_standing(fixes, arrival, departure))
                )
            if is_stop or closes:
                last = arrival if is_stop else after - 1
                if _is_moving(fixes, start, last, radius):
                    stints[count, 0], stints[count, 1] = start, last + 1
                    stints[count, 2], stints[count, 3], count = was_stop, is_stop, count + 1
                start, was_stop = max(departure, last), True
            first = after
    return stints[:count]
