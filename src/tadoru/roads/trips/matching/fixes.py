"""GPS fixes on a plane, and what can be told from them alone: their noise, and the wild ones."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel

SAMPLED = 100  # steps of a trace, for a quantile

_TOP_SPEED = 70.0  # metres a second
_JUMP_NOISES = 8.0  # two fixes of one spot are hardly ever farther apart
_MOST_WILD = 10  # fixes in a row
_DENSE_S = 10.0  # between fixes, up to which their zigzag is mostly noise
_HALVINGS = 10


class Fixes(NamedTuple):
    x: Floats  # metres
    y: Floats
    seconds: Floats

    def take(self, chosen: Ints) -> Fixes:
        return Fixes(*(figures[chosen] for figures in self))


@hot_kernel
def apart(fixes: Fixes, one: int, other: int) -> float:
    return away(fixes, one, fixes.x[other], fixes.y[other])


@hot_kernel
def away(fixes: Fixes, fix: int, x: float, y: float) -> float:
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
def zigzag_noises(fixes: Fixes, offsets: Ints) -> Floats:
    """The standard deviation that each trace's zigzag shows; about 0 if its fixes are sparse."""
    (x, y, seconds), offs = fixes, np.empty(SAMPLED)
    noises = np.empty(len(offsets) - 1)
    for trace in range(len(noises)):
        first, end, count = offsets[trace], offsets[trace + 1], 0
        for k in range(first + 1, end - 1, 1 + (end - first) // SAMPLED):
            span = seconds[k + 1] - seconds[k - 1]
            if 0 < span <= 2 * _DENSE_S:
                part = (seconds[k] - seconds[k - 1]) / span
                east, north = (
                    x[k - 1] + part * (x[k + 1] - x[k - 1]),
                    y[k - 1] + part * (y[k + 1] - y[k - 1]),
                )
                offs[count], count = away(fixes, k, east, north), count + 1
        # The median of a Rayleigh variable is 1.177 sd, and here the variance is 1.5 times a fix's.
        noises[trace] = quantile(offs, count, 0.5) / (1.177 * np.sqrt(1.5))
    return noises


@hot_kernel
def is_jump(fixes: Fixes, before: int, after: int, noise: float) -> bool:
    seconds = fixes.seconds[after] - fixes.seconds[before]
    return not apart(fixes, before, after) <= _TOP_SPEED * seconds + _JUMP_NOISES * noise


@hot_kernel
def _fewest_wild(fixes: Fixes, tame: Ints, fix: int, end: int, noise: float) -> tuple[int, int]:
    """How many fixes to drop before a jump, and after it. None, if the vehicle was moved."""
    jump = apart(fixes, tame[len(tame) - 1], fix)
    for wild in range(1, _MOST_WILD + 1):
        for before in range(min(wild, len(tame)) + 1):
            after = wild - before
            if before == len(tame) or fix + after >= end:  # which is the trace's start, or its end
                is_closed = wild == 1
            else:
                last, again = tame[len(tame) - 1 - before], fix + after
                # Given time, any jump could be driven; but wild fixes have a second jump.
                second = apart(fixes, again - 1, again) if after else apart(fixes, last, last + 1)
                is_wild = wild == 1 or second > jump / 2
                is_closed = is_wild and not is_jump(fixes, last, again, noise)
            if is_closed:
                return before, after
    return 0, 0


@kernel
def tame_fixes(fixes: Fixes, offsets: Ints, noises: Floats) -> Ints:
    """The numbers of all but those that no vehicle could have gone to and come back from."""
    tame, count = np.empty(len(fixes.x), np.int64), 0
    for trace in range(len(noises)):
        fix, end, begun = offsets[trace], offsets[trace + 1], count
        while fix < end:
            if count > begun and is_jump(fixes, tame[count - 1], fix, noises[trace]):
                before, after = _fewest_wild(fixes, tame[begun:count], fix, end, noises[trace])
                count, fix = count - before, fix + after
            if fix < end:
                tame[count], count, fix = fix, count + 1, fix + 1
    return tame[:count]


@hot_kernel
def huddle(fixes: Fixes, first: int, end: int, radius: float) -> tuple[int, float, float]:
    """The end of the run of fixes that keep near their mean, and that mean. One stray is let by."""
    x, y, count, last = fixes.x[first], fixes.y[first], 1, first
    for k in range(first + 1, end):
        if away(fixes, k, x, y) <= radius:
            count, last = count + 1, k
            x, y = x + (fixes.x[k] - x) / count, y + (fixes.y[k] - y) / count
        elif k > last + 1:
            break
    return last + 1, x, y
