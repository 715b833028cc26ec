"""Special functions of float64s for log densities: stable far out, and fit to be vectorised."""

import math
from typing import Any

import numpy as np

from tadoru.compiled.elementary import choose, exp, log, log1p, polynomial
from tadoru.compiled.kernels import hot_kernel

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
_STIRLING_FROM = 8  # where that series is good to 1e-15
_TABULATED = 64
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(_TABULATED)])


@hot_kernel
def times_log(factor: float, value: float) -> float:
    """factor * log(value), taking 0 * log(0) as 0."""
    return choose((factor == 0) & (value == 0), 0.0, factor * log(value))


@hot_kernel
def times_log1p(factor: float, value: float) -> float:
    """factor * log(1 + value), taking 0 * log(0) as 0."""
    return choose((factor == 0) & (value == -1), 0.0, factor * log1p(value))


@hot_kernel
def log_expit(x: float) -> float:
    """log(1 / (1 + exp(-x)))"""
    return choose(x < 0, x, 0.0) - log1p(exp(-abs(x)))


@hot_kernel
def _stirling_remainder(x: float) -> float:
    inverse = 1 / x
    return inverse * polynomial(inverse * inverse, _STIRLING)


@hot_kernel
def _stirling(x: float) -> float:
    return (x - 0.5) * log(x) - x + LOG_ROOT_TWO_PI + _stirling_remainder(x)


@hot_kernel
def log_gamma(x: float) -> float:
    """For x >= 0. A small x is first raised, by Gamma(x + 1) = x Gamma(x)."""
    small = x < _STIRLING_FROM
    product = x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5) * (x + 6) * (x + 7)
    return _stirling(choose(small, x + _STIRLING_FROM, x)) - log(choose(small, product, 1.0))


@hot_kernel
def log_factorial(n: float) -> float:
    """For a whole n >= 0."""
    tabulated = (n >= 0) & (n < _TABULATED)
    entry: float = _LOG_FACTORIALS[np.uint32(np.int32(choose(tabulated, n, 0.0)))]
    return choose(tabulated, entry, _stirling(n + 1))


@hot_kernel
def log_rising(x: float, n: float) -> float:
    """log(Gamma(x + n) / Gamma(x)), without the cancellation that a large x would bring."""
    if x < _STIRLING_FROM:
        return log_gamma(x + n) - log_gamma(x)
    remainder = _stirling_remainder(x + n) - _stirling_remainder(x)
    return (x - 0.5) * log1p(n / x) + n * (log(x + n) - 1) + remainder


@hot_kernel
def log_beta(a: float, b: float) -> float:
    less, more = (a, b) if a < b else (b, a)
    return log_gamma(less) - log_rising(more, less)


@hot_kernel
def log_sum_exp(values: Any) -> float:
    """log(sum(exp(values))) of a 1-D array, with no overflow; -inf if it is empty."""
    most = -math.inf
    for i in range(len(values)):
        most = max(most, float(values[i]))
    shift, total = most if abs(most) < math.inf else 0.0, 0.0
    for i in range(len(values)):
        total += exp(values[i] - shift)
    return shift + log(total)
