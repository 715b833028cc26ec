"""A level that changes now and then, seen with normal noise: a product partition model.

Its evidence is summed over every way of cutting the series into segments, and cuts are drawn
backwards from those sums (Barry and Hartigan, 1992; Fearnhead, 2006).
"""

import math

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, kernel

SHORTEST = 2  # entries in a segment
_WIDE_SHARE, _WIDER = 0.1, 10.0  # a level's prior has heavy tails


@hot_kernel
def _normal_evidence(gradient: float, precision: float, sd: float) -> float:
    spread = 1 + precision * sd * sd
    return 0.5 * ((gradient * sd) ** 2 / spread - math.log(spread))


@hot_kernel
def _added(first: float, second: float) -> float:
    """On the log scale."""
    high, low = max(first, second), min(first, second)
    return high + math.log1p(math.exp(low - high)) if low > high - 30 else high


@hot_kernel
def _evidence(gradient: float, precision: float, sd: float) -> tuple[float, float]:
    """The log Bayes factor of one level against 0; and the sd of the likelier part of its prior."""
    narrow = _normal_evidence(gradient, precision, sd) + math.log(1 - _WIDE_SHARE)
    wide = _normal_evidence(gradient, precision, _WIDER * sd) + math.log(_WIDE_SHARE)
    return _added(narrow, wide), sd if narrow > wide else _WIDER * sd


@kernel
def log_bayes_factors(gradients: Floats, precisions: Floats, sds: Floats) -> Floats:
    """Of each of some levels, against 0."""
    found = np.empty(len(sds))
    for k in range(len(sds)):
        found[k] = _evidence(gradients[k], precisions[k], sds[k])[0]
    return found


def running_sums(sums: Floats) -> Floats:
    running = np.zeros((2, sums.shape[1] + 1))
    running[:, 1:] = sums.cumsum(axis=1)
    return running


@kernel
def draw_levels(
    sums: Floats, log_hazards: Floats, sd: float, uniforms: Floats, normals: Floats
) -> tuple[float, Floats]:
    """The log odds of any change, and draws of the level at each entry, given that there is one.

    `sums` has the running sums, from 0, of the entries' values times their precisions, and of those
    precisions. `log_hazards` has the prior odds of a change just before each entry. The random
    numbers are (draws, entries), and there are at least two segments' worth of entries.
    """
    count = len(log_hazards)
    whole, cut = np.full(count + 1, -np.inf), np.full(count + 1, -np.inf)  # of the first so many
    leads = np.full(count + 1, -np.inf)  # either of those, and then a change
    for end in range(SHORTEST, count + 1):
        whole[end] = _evidence(sums[0, end], sums[1, end], sd)[0]
        for start in range(SHORTEST, end - SHORTEST + 1):
            own = _evidence(sums[0, end] - sums[0, start], sums[1, end] - sums[1, start], sd)[0]
            cut[end] = _added(cut[end], leads[start] + own)
        leads[end] = _added(whole[end], cut[end]) + log_hazards[min(end, count - 1)]
    levels = np.empty(uniforms.shape)
    for draw in range(len(levels)):
        end = count
        while end:
            total = cut[end] if end == count else _added(whole[end], cut[end])
            left, first = uniforms[draw, end - 1], SHORTEST if end == count else 0
            for start in range(end - SHORTEST, SHORTEST - 1, -1):
                own = _evidence(sums[0, end] - sums[0, start], sums[1, end] - sums[1, start], sd)[0]
                left -= math.exp(leads[start] + own - total)
                if left < 0:
                    first = start
                    break
            gradient, precision = sums[0, end] - sums[0, first], sums[1, end] - sums[1, first]
            precision += _evidence(gradient, precision, sd)[1] ** -2
            levels[draw, first:end] = (
                gradient + math.sqrt(precision) * normals[draw, first]
            ) / precision
            end = first
    return cut[count] - whole[count], levels


@kernel
def contrasts(
    uses: Rows, chosen: Ints, days: Ints, gradients: Floats, precisions: Floats
) -> Floats:
    """For some rows, about the largest squared z-score of a run of days against the other days.

    A row's columns are observations, in order of their `days`. The runs that are tried are those
    from the first day, and the one between the extremes of the cumulative sum.
    """
    found = np.zeros(len(chosen))
    for place in range(len(chosen)):
        start, end = uses.offsets[chosen[place]], uses.offsets[chosen[place] + 1]
        gradient, precision = 0.0, 0.0
        for k in range(start, end):
            gradient += uses.weights[k] * gradients[uses.columns[k]]
            precision += uses.weights[k] ** 2 * precisions[uses.columns[k]]
        summed, share, best = 0.0, 0.0, 0.0
        lowest, highest = (0.0, 0.0), (0.0, 0.0)
        for k in range(start, end - 1):
            i = uses.columns[k]
            own = uses.weights[k] ** 2 * precisions[i] / precision
            summed, share = summed + uses.weights[k] * gradients[i] - own * gradient, share + own
            if days[i] != days[uses.columns[k + 1]]:
                best = max(best, summed**2 / (share * (1 - share) + 1e-9))
                lowest = (summed, share) if summed < lowest[0] else lowest
                highest = (summed, share) if summed > highest[0] else highest
        share = abs(highest[1] - lowest[1])
        best = max(best, (highest[0] - lowest[0]) ** 2 / (share * (1 - share) + 1e-9))
        found[place] = best / precision if precision > 0 else 0.0
    return found
