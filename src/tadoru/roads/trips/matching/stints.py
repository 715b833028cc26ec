"""Cut traces into stints of movement, with no help from the network."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel

LONG_STOP_S = 300.0

_TOP_SPEED = 70.0  # metres a second
_JUMP_NOISES = 8.0  # two fixes of one spot are hardly ever farther apart
_MOST_WILD = 10  # fixes in a row
_STOP_RADIUS_M, _STOP_NOISES = 50.0, 4.0
_STILL_RADIUS_M, _STILL_NOISES = 15.0, 2.0
_SETTLING_S = 30.0  # from the edge of a stop's radius to standing still
_LEAST_TRIMMED_S = 30.0
_CREEP = 0.4  # metres a second: faster than GPS drifts, and slower than anyone walks
_LONG_SILENCE_S, _LONGEST_SILENCE_S = 900.0, 3600.0
_SILENT_INTERVALS, _LEAST_SILENCE_S = 3.0, 30.0
_SLOWEST, _FASTEST = 2.0, 4.0  # factors on the cruising speed, for a gap to be bridged
_LONGEST_STINT_S, _LONGEST_STINT = 12 * 3600.0, 30_000  # which bounds a path, and a task's memory
_DENSE_S = 10.0  # between fixes, up to which their zigzag is mostly noise
_SAMPLED = 100  # steps of a trace, for a quantile
_HALVINGS = 10


class Fixes(NamedTuple):
    x: Floats  # metres
    y: Floats
    seconds: Floats

    def take(self, chosen: Ints | slice) -> "Fixes":
        return Fixes(*(np.array(figures[chosen]) for figures in self))


@hot_kernel
def apart(fixes: Fixes, one: int, other: int) -> float:
    return _away(fixes, one, fixes.x[other], fixes.y[other])


@hot_kernel
def _away(fixes: Fixes, fix: int, x: float, y: float) -> float:
    return float(np.sqrt((fixes.x[fix] - x) ** 2 + (fixes.y[fix] - y) ** 2))


@kernel
def quantile(values: Floats, count: int, share: float) -> float:
    """Of the first few values, to 2% between 0.01 and 10,000. A sort takes long to compile."""
    low, high = 1e-2, 1e4
    for _ in range(_HALVINGS):
        middle, below = np.sqrt(low * high), 0
        for k in range(count):
            below += values[k] <= middle
        low, high = (low, middle) if below >= share * count else (middle, high)
    return high


@kernel
def trace_noises(fixes: Fixes, offsets: Ints, least: float) -> Floats:
    """The standard deviation that each trace's zigzag shows, or `least` if that is more."""
    (x, y, seconds), offs = fixes, np.empty(_SAMPLED)
    noises = np.empty(len(offsets) - 1)
    for trace in range(len(noises)):
        first, end, count = offsets[trace], offsets[trace + 1], 0
        for k in range(first + 1, end - 1, 1 + (end - first) // _SAMPLED):
            span = seconds[k + 1] - seconds[k - 1]
            if 0 < span <= 2 * _DENSE_S:
                part = (seconds[k] - seconds[k - 1]) / span
                east, north = (
                    x[k - 1] + part * (x[k + 1] - x[k - 1]),
                    y[k - 1] + part * (y[k + 1] - y[k - 1]),
                )
                offs[count], count = _away(fixes, k, east, north), count + 1
        # The median of a Rayleigh variable is 1.177 sd, and here the variance is 1.5 times a fix's.
        noises[trace] = max(least, quantile(offs, count, 0.5) / (1.177 * np.sqrt(1.5)))
    return noises


@hot_kernel
def _is_jump(fixes: Fixes, before: int, after: int, noise: float) -> bool:
    seconds = fixes.seconds[after] - fixes.seconds[before]
    return not apart(fixes, before, after) <= _TOP_SPEED * seconds + _JUMP_NOISES * noise


@kernel
def tame_fixes(fixes: Fixes, offsets: Ints, noises: Floats) -> Ints:
    """The numbers of all but the few in a row that no vehicle could have gone to and come back from.

    At a jump, as few fixes are dropped before it and after it as will close it. If none will, the
    vehicle was moved, and the jump stays.
    """
    tame, count = np.empty(len(fixes.x), np.int64), 0
    for trace in range(len(noises)):
        fix, end, begun = offsets[trace], offsets[trace + 1], count
        while fix < end:
            if count > begun and _is_jump(fixes, tame[count - 1], fix, noises[trace]):
                before, after = _fewest_wild(fixes, tame[begun:count], fix, end, noises[trace])
                count, fix = count - before, fix + after
            if fix < end:
                tame[count], count, fix = fix, count + 1, fix + 1
    return tame[:count]


@hot_kernel
def _fewest_wild(fixes: Fixes, tame: Ints, fix: int, end: int, noise: float) -> tuple[int, int]:
    """Back within the reach of one step, for given time enough any jump could be driven."""
    for wild in range(1, _MOST_WILD + 1):
        for before in range(min(wild, len(tame)) + 1):
            after = wild - before
            if before == len(tame) or fix + after >= end:
                if wild == 1:
                    return before, after
                continue
            last, again = tame[len(tame) - 1 - before], fix + after
            jump = apart(fixes, tame[len(tame) - 1], fix)
            if not _is_jump(fixes, last, again, noise) and (
                wild == 1 or apart(fixes, last, again) < jump
            ):
                return before, after
    return 0, 0


@hot_kernel
def huddle(fixes: Fixes, first: int, end: int, radius: float) -> tuple[int, float, float]:
    """The end of the run of fixes that keep near their mean, and that mean. One stray is let by."""
    x, y, count, last = fixes.x[first], fixes.y[first], 1, first
    for k in range(first + 1, end):
        if _away(fixes, k, x, y) <= radius:
            count, last = count + 1, k
            x, y = x + (fixes.x[k] - x) / count, y + (fixes.y[k] - y) / count
        elif k > last + 1:
            break
    return last + 1, x, y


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
    while fix != other and _away(fixes, fix, x, y) > max(_STILL_RADIUS_M, _STILL_NOISES * noise):
        fix += way
    while fix != other and _away(fixes, fix + way, x, y) < _away(fixes, fix, x, y) - _CREEP * abs(
        seconds[fix + way] - seconds[fix]
    ):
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
def unbroken_runs(fixes: Fixes, offsets: Ints, noises: Floats) -> Flags:
    """Whether each fix starts a run: at a trace's start, or after a jump or a long silence."""
    seconds, starts, scratch = (
        fixes.seconds,
        np.zeros(len(fixes.x), np.bool_),
        np.empty(len(fixes.x)),
    )
    for trace in range(len(noises)):
        first, end, noise, count = offsets[trace], offsets[trace + 1], noises[trace], 0
        for k in range(first + 1, end, 1 + (end - first) // _SAMPLED):
            scratch[count], count = seconds[k] - seconds[k - 1], count + 1
        silence_s = max(_SILENT_INTERVALS * quantile(scratch, count, 0.5), _LEAST_SILENCE_S)
        speed, begun = np.nan, first
        for k in range(first, end):
            gap = seconds[k] - seconds[k - 1] if k > first else np.inf
            if gap > _LONGEST_SILENCE_S or _is_jump(fixes, k - 1, k, noise):
                starts[k] = True
            elif gap > silence_s:
                if np.isnan(speed):
                    speed = _cruising_speed(fixes, first, end, _stop_radius(noise), scratch)
                needed = apart(fixes, k - 1, k) / speed
                is_idle = gap - _SLOWEST * needed > LONG_STOP_S
                starts[k] = gap > _LONG_SILENCE_S or is_idle or needed > _FASTEST * gap
            is_full = k - begun >= _LONGEST_STINT or seconds[k] - seconds[begun] > _LONGEST_STINT_S
            if starts[k] or is_full:
                starts[k], begun = True, k
    return starts


@kernel
def find_stints(fixes: Fixes, offsets: Ints, noises: Floats) -> Ints:
    """(stints, 2): the first fix and the end of each stretch of a run between its long stops."""
    stints, count = np.empty((len(fixes.x), 2), np.int64), 0
    for run in range(len(noises)):
        noise, end = noises[run], offsets[run + 1]
        radius = _stop_radius(noise)
        first = start = offsets[run]
        while first < end:
            after, _, _ = huddle(fixes, first, end, radius)
            arrival = departure = after - 1
            is_stop, stay = False, fixes.seconds[after - 1] - fixes.seconds[first]
            opens, closes = first == offsets[run], after == end
            if stay >= (_LEAST_TRIMMED_S if opens or closes else LONG_STOP_S):
                arrival = first if opens else _still_from(fixes, first, after - 1, noise)
                departure = after - 1 if closes else _still_from(fixes, after - 1, first, noise)
                is_stop = stay >= LONG_STOP_S or _is_standing(fixes, arrival, departure)
            if is_stop or closes:
                last = arrival if is_stop else after - 1
                if _is_moving(fixes, start, last, radius):
                    stints[count, 0], stints[count, 1], count = start, last + 1, count + 1
                start = max(departure, last)
            first = after
    return stints[:count]
