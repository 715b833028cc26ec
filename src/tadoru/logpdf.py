"""Compiled log densities of the common distributions, for use inside a model or outside it.

Each argument is a number or a 1-D array, and the result is summed over the entries. Outside the
support it is -inf. An invalid parameter, such as a negative sd, gives NaN.
"""

import math

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.density.broadcast import at, common_length, sum_of_logs

Values = float | Floats

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_LOG_PI, _LOG_TWO = math.log(math.pi), math.log(2)


@hot_kernel
def _times_log(factor: float, value: float) -> float:
    """factor * log(value), taking 0 * log(0) as 0."""
    return 0.0 if factor == 0 and value == 0 else factor * math.log(value)


@hot_kernel
def _log_gamma(value: float) -> float:
    return math.lgamma(value) if value > 0 else math.nan


@hot_kernel
def _not_a_count(value: float) -> bool:
    return value < 0 or value > np.floor(value)


@hot_kernel
def _on_half_line(x: Values) -> float:
    """What folding a symmetric density onto x >= 0 adds to its log."""
    for i in range(common_length(x, x)):
        if at(x, i) < 0:
            return -math.inf
    return _LOG_TWO


@hot_kernel
def normal(x: Values, mean: Values, sd: Values) -> float:
    count, squares = common_length(x, mean, sd), 0.0
    for i in range(count):
        squares += ((at(x, i) - at(mean, i)) / at(sd, i)) ** 2
    return -0.5 * squares - sum_of_logs(sd, count) - count * _LOG_ROOT_TWO_PI


@hot_kernel
def half_normal(x: Values, sd: Values) -> float:
    return normal(x, 0.0, sd) + common_length(x, sd) * _on_half_line(x)


@hot_kernel
def lognormal(x: Values, log_mean: Values, log_sd: Values) -> float:
    """log x is normal."""
    total = 0.0
    for i in range(common_length(x, log_mean, log_sd)):
        if at(x, i) <= 0:
            return -math.inf
        log_x = math.log(at(x, i))
        total += normal(log_x, at(log_mean, i), at(log_sd, i)) - log_x
    return total


@hot_kernel
def student_t(x: Values, df: Values, centre: Values, scale: Values) -> float:
    total, nu, constant = 0.0, math.nan, math.nan
    for i in range(common_length(x, df, centre, scale)):
        if at(df, i) != nu:  # the log-gammas cost more than all the rest
            nu = at(df, i)
            constant = _log_gamma((nu + 1) / 2) - _log_gamma(nu / 2) - 0.5 * math.log(nu * math.pi)
        z = (at(x, i) - at(centre, i)) / at(scale, i)
        total += constant - math.log(at(scale, i)) - (nu + 1) / 2 * math.log1p(z * z / nu)
    return total


@hot_kernel
def cauchy(x: Values, centre: Values, scale: Values) -> float:
    total = 0.0
    for i in range(common_length(x, centre, scale)):
        z = (at(x, i) - at(centre, i)) / at(scale, i)
        total -= math.log(at(scale, i) * (1 + z * z)) + _LOG_PI
    return total


@hot_kernel
def half_cauchy(x: Values, scale: Values) -> float:
    return cauchy(x, 0.0, scale) + common_length(x, scale) * _on_half_line(x)


@hot_kernel
def laplace(x: Values, centre: Values, scale: Values) -> float:
    total = 0.0
    for i in range(common_length(x, centre, scale)):
        total -= abs(at(x, i) - at(centre, i)) / at(scale, i) + math.log(2 * at(scale, i))
    return total


@hot_kernel
def uniform(x: Values, low: Values, high: Values) -> float:
    total = 0.0
    for i in range(common_length(x, low, high)):
        outside = at(x, i) < at(low, i) or at(x, i) > at(high, i)
        total -= math.log(at(high, i) - at(low, i)) + (math.inf if outside else 0.0 * at(x, i))
    return total


@hot_kernel
def exponential(x: Values, rate: Values) -> float:
    total = 0.0
    for i in range(common_length(x, rate)):
        total += -math.inf if at(x, i) < 0 else math.log(at(rate, i)) - at(rate, i) * at(x, i)
    return total


@hot_kernel
def gamma(x: Values, shape: Values, rate: Values) -> float:
    total = 0.0
    for i in range(common_length(x, shape, rate)):
        value, a, b = at(x, i), at(shape, i), at(rate, i)
        if value < 0:
            return -math.inf
        total += a * math.log(b) - _log_gamma(a) + _times_log(a - 1, value) - b * value
    return total


@hot_kernel
def inverse_gamma(x: Values, shape: Values, scale: Values) -> float:
    total = 0.0
    for i in range(common_length(x, shape, scale)):
        if at(x, i) <= 0:
            return -math.inf
        total += gamma(1 / at(x, i), at(shape, i), at(scale, i)) - 2 * math.log(at(x, i))
    return total


@hot_kernel
def beta(x: Values, a: Values, b: Values) -> float:
    total = 0.0
    for i in range(common_length(x, a, b)):
        value, p, q = at(x, i), at(a, i), at(b, i)
        if value < 0 or value > 1:
            return -math.inf
        total += _log_gamma(p + q) - _log_gamma(p) - _log_gamma(q)
        total += _times_log(p - 1, value) + _times_log(q - 1, 1 - value)
    return total


@hot_kernel
def bernoulli(x: Values, chance: Values) -> float:
    total = 0.0
    for i in range(common_length(x, chance)):
        value, p = at(x, i), at(chance, i)
        if not 0 <= p <= 1 or math.isnan(value):
            return math.nan
        total += math.log(p if value == 1 else 1 - p if value == 0 else 0.0)
    return total


@hot_kernel
def binomial(x: Values, trials: Values, chance: Values) -> float:
    total = 0.0
    for i in range(common_length(x, trials, chance)):
        k, n, p = at(x, i), at(trials, i), at(chance, i)
        if _not_a_count(k) or k > n:
            return -math.inf
        total += _log_gamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1)
        total += _times_log(k, p) + _times_log(n - k, 1 - p)
    return total


@hot_kernel
def poisson(x: Values, mean: Values) -> float:
    total = 0.0
    for i in range(common_length(x, mean)):
        if _not_a_count(at(x, i)):
            return -math.inf
        total += _times_log(at(x, i), at(mean, i)) - at(mean, i) - _log_gamma(at(x, i) + 1)
    return total


@hot_kernel
def negative_binomial(x: Values, successes: Values, chance: Values) -> float:
    """x failures come before the last success."""
    total = 0.0
    for i in range(common_length(x, successes, chance)):
        k, n, p = at(x, i), at(successes, i), at(chance, i)
        if _not_a_count(k):
            return -math.inf
        total += _log_gamma(n + k) - _log_gamma(n) - _log_gamma(k + 1)
        total += n * math.log(p) + _times_log(k, 1 - p)
    return total


@kernel
def multivariate_normal(x: Floats, mean: Values, covariance: Floats) -> float:
    """One vector x. Only the lower triangle is read; NaN if it is not positive definite."""
    size = common_length(x, mean)
    if covariance.shape != (size, size):
        raise ValueError("the covariance must have a row and a column for each entry of x")
    # Cholesky's method, with x - mean as one more row, which comes out whitened.
    factor = np.empty((size + 1, size))
    total = -size * _LOG_ROOT_TWO_PI
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            rest = covariance[i, j] if i < size else x[j] - at(mean, j)
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
    for j in range(size):
        total -= math.log(factor[j, j]) + 0.5 * factor[size, j] ** 2
    return total
