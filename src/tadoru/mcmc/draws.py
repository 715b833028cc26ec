"""Random draws that NumPy's generator lacks. All can be called from compiled code."""

import math

from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel

# exp(-40) is below the spacing of doubles near 1, so such a weight can never be drawn.
_NEGLIGIBLE_LOG_WEIGHT = -40.0
# Below this, a normal's mean lies so far off that rounding would do more harm than ignoring it.
_NEGLIGIBLE_CURVATURE = 1e-9


@hot_kernel
def _relative_weight(log_weight: float) -> float:
    """exp(x) for x <= 0, to within 1e-15, in arithmetic that vectorises as libm's does not."""
    x = max(log_weight, _NEGLIGIBLE_LOG_WEIGHT) * (1 / 64)
    series = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880))))
    root = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * series))))
    for _ in range(6):
        root *= root
    return root if log_weight > _NEGLIGIBLE_LOG_WEIGHT else 0.0


@hot_kernel
def draw_from_log_weights(rng: Generator, log_weights: Floats) -> int:
    """Draw i with probability proportional to exp(log_weights[i]).

    The array is overwritten with the weights. If none is usable, the answer is 0.
    """
    top = log_weights[0]
    for i in range(len(log_weights)):
        top = max(top, log_weights[i])
    total = 0.0
    for i in range(len(log_weights)):
        log_weights[i] = _relative_weight(log_weights[i] - top)
        total += log_weights[i]
    while total > 0:  # again only if rounding leaves a sliver over
        remaining = rng.random() * total
        for i in range(len(log_weights)):
            remaining -= log_weights[i]
            if remaining < 0:
                return i
    return 0


@hot_kernel
def _draw_standard_tail(rng: Generator, low: float, high: float) -> float:
    """N(0, 1) on [low, high], for low >= 0."""
    rate = 0.5 * (low + math.sqrt(low * low + 4))
    narrow = rate * (high - low) < 1
    while True:
        if narrow:
            x = low + (high - low) * rng.random()
            shortfall = 0.5 * (x - low) * (x + low)
        else:
            x = low + rng.standard_exponential() / rate
            shortfall = 0.5 * (x - rate) ** 2
        if x <= high and rng.standard_exponential() >= shortfall:
            return x


@hot_kernel
def _draw_standard_centre(rng: Generator, low: float, high: float) -> float:
    """N(0, 1) on [low, high], for low < 0 < high."""
    narrow = high - low < math.sqrt(2 * math.pi)
    while True:
        if narrow:
            x = low + (high - low) * rng.random()
            if rng.standard_exponential() >= 0.5 * x * x:
                return x
        else:
            x = rng.standard_normal()
            if low <= x <= high:
                return x


@hot_kernel
def draw_truncated_normal(rng: Generator, mean: float, sd: float, low: float, high: float) -> float:
    """Draw from N(mean, sd) restricted to [low, high]; either end may be infinite.

    Rejection from a normal, uniform or exponential, whichever fits (C. P. Robert, 1995), so it
    is quick however far out the interval lies. NaN comes back if there is no such distribution.
    """
    lower, upper = (low - mean) / sd, (high - mean) / sd
    if not (sd > 0 and lower <= upper and lower < 1e150 and upper > -1e150):
        return math.nan
    if lower >= 0:
        standard = _draw_standard_tail(rng, lower, upper)
    elif upper <= 0:
        standard = -_draw_standard_tail(rng, -upper, -lower)
    else:
        standard = _draw_standard_centre(rng, lower, upper)
    return min(max(mean + sd * standard, low), high)


@hot_kernel
def draw_log_quadratic(
    rng: Generator, precision: float, shift: float, low: float, high: float
) -> float:
    """Draw from exp(shift * x - precision * x^2 / 2) on [low, high]. The precision may be 0."""
    at_low, at_high = shift - precision * low, shift - precision * high  # the slopes
    if not precision:
        at_low = at_high = shift
    width, falling = high - low, at_low <= 0
    rate = abs(at_low) if falling else max(at_high, 0.0)
    extent = min(width, 1 / rate) if rate else width  # of most of the mass
    if precision * extent * extent > _NEGLIGIBLE_CURVATURE:
        return draw_truncated_normal(rng, shift / precision, 1 / math.sqrt(precision), low, high)
    if rate * width < _NEGLIGIBLE_CURVATURE:
        return low + width * rng.random()
    distance = min(-math.log1p(rng.random() * math.expm1(-rate * width)) / rate, width)
    return low + distance if falling else high - distance
