"""Stretch a bounded parameter over the whole line: by a logarithm, or a logit if it has two."""

import math

from tadoru.compiled.kernels import hot_kernel


@hot_kernel
def to_line(value: float, low: float, high: float) -> float:
    if low == -math.inf and high == math.inf:
        return value
    above = math.log(value - low) if low > -math.inf else 0.0
    return above - math.log(high - value) if high < math.inf else above


@hot_kernel
def from_line(free: float, low: float, high: float) -> tuple[float, float]:
    """The value, and the log of its derivative up to a constant."""
    if high == math.inf:
        return (free, 0.0) if low == -math.inf else (low + math.exp(free), free)
    if low == -math.inf:
        return high - math.exp(-free), -free
    odds = math.exp(-abs(free))
    gap = (high - low) * odds / (1 + odds)  # measured from the nearer bound, to keep its precision
    return low + gap if free < 0 else high - gap, -abs(free) - 2 * math.log1p(odds)


@hot_kernel
def line_slope(value: float, low: float, high: float) -> float:
    """The derivative of `to_line`."""
    return 1.0 if low == -math.inf and high == math.inf else 1 / (value - low) + 1 / (high - value)
