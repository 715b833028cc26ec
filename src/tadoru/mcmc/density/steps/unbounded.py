"""Stretch a bounded parameter over the whole line: by a logarithm, or a logit if it has two.

Where the bounds have 0 between them, the stretch is measured from there and has a slope of 1, so
that however wide they are, a value near 0 keeps its precision.
"""

import math

from tadoru.compiled.kernels import hot_kernel


@hot_kernel
def line_unit(low: float, high: float) -> float:
    """How far along the line the distance to a near bound changes by a factor of e."""
    return 1 / (1 / high - 1 / low) if low < 0 < high else 1.0


@hot_kernel
def to_line(value: float, low: float, high: float) -> float:
    if low == -math.inf and high == math.inf:
        return value
    if low < 0 < high:
        return (math.log1p(-value / low) - math.log1p(-value / high)) * line_unit(low, high)
    above = math.log(value - low) if low > -math.inf else 0.0
    return above - math.log(high - value) if high < math.inf else above


@hot_kernel
def from_line(free: float, low: float, high: float) -> tuple[float, float]:
    """The value, and the log of its derivative up to a constant."""
    if low == -math.inf and high == math.inf:
        return free, 0.0
    if low < 0 < high:
        growth = math.expm1(free / line_unit(low, high))
        value = growth / ((1 + growth) / high - 1 / low)
        return value, math.log((1 - value / low) * (1 - value / high))
    if high == math.inf:
        return low + math.exp(free), free
    if low == -math.inf:
        return high - math.exp(-free), -free
    odds = math.exp(-abs(free))
    gap = (high - low) * odds / (1 + odds)  # measured from the nearer bound, to keep its precision
    return low + gap if free < 0 else high - gap, -abs(free) - 2 * math.log1p(odds)
