"""Distributions of one number.

Each formula gives the log density, whether x is in the support, and whether the parameters are
valid. At an infinite argument, its value must not be finite, or else x must count as outside.
"""

import math

import numpy as np

from tadoru.compiled.elementary import choose, exp, log, log1p
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.special import (
    LOG_ROOT_TWO_PI,
    log_beta,
    log_expit,
    log_factorial,
    log_gamma,
    log_rising,
    times_log,
    times_log1p,
)
from tadoru.logpdf.broadcast import FORMULAS as FORMULAS
from tadoru.logpdf.broadcast import Entry, density, density_with_scale

_LOG_PI, _LOG_TWO = math.log(math.pi), math.log(2)


@hot_kernel
def _is_count(value: float) -> bool:
    return (value >= 0) & (value == float(np.floor(value)))


@hot_kernel
def _is_chance(value: float) -> bool:
    return (value >= 0) & (value <= 1)


@hot_kernel
def _normal(deviation: float, sd: float) -> float:
    return -0.5 * (deviation / sd) ** 2 - LOG_ROOT_TWO_PI


@hot_kernel
def _cauchy(deviation: float, scale: float) -> float:
    return -log(1 + (deviation / scale) ** 2) - _LOG_PI


@hot_kernel
def _log_choose(n: float, k: float) -> float:
    """n need not be whole."""
    fewer = choose(k < n - k, k, n - k)
    return log_rising(n - fewer + 1, fewer) - log_gamma(fewer + 1)


@density_with_scale
def normal(x: float, mean: float, sd: float) -> Entry:
    return _normal(x - mean, sd), True, True


@density_with_scale
def half_normal(x: float, sd: float) -> Entry:
    return _normal(x, sd) + _LOG_TWO, x >= 0, True


@density_with_scale
def lognormal(x: float, log_mean: float, log_sd: float) -> Entry:
    """log x is normal."""
    log_x = log(x)
    return _normal(log_x - log_mean, log_sd) - log_x, x > 0, True


@density_with_scale
def student_t(x: float, df: float, centre: float, scale: float) -> Entry:
    constant = log_rising(df / 2, 0.5) - 0.5 * (log(df) + _LOG_PI)
    value = constant - (df + 1) / 2 * log1p(((x - centre) / scale) ** 2 / df)
    return value, True, df >= 0


@density_with_scale
def cauchy(x: float, centre: float, scale: float) -> Entry:
    return _cauchy(x - centre, scale), True, True


@density_with_scale
def half_cauchy(x: float, scale: float) -> Entry:
    return _cauchy(x, scale) + _LOG_TWO, x >= 0, True


@density_with_scale
def laplace(x: float, centre: float, scale: float) -> Entry:
    return -abs(x - centre) / scale - _LOG_TWO, True, True


@density
def uniform(x: float, low: float, high: float) -> Entry:
    return -log(high - low), (low <= x) & (x <= high) & (low < high), low <= high


@density
def exponential(x: float, rate: float) -> Entry:
    return log(rate) - rate * x, x >= 0, rate >= 0


@density
def gamma(x: float, shape: float, rate: float) -> Entry:
    value = shape * log(rate) - log_gamma(shape) + times_log(shape - 1, x) - rate * x
    return value, x >= 0, (shape >= 0) & (rate >= 0)


@density
def inverse_gamma(x: float, shape: float, scale: float) -> Entry:
    value = shape * log(scale) - log_gamma(shape) - (shape + 1) * log(x) - scale / x
    return value, x > 0, (shape >= 0) & (scale >= 0)


@density
def beta(x: float, a: float, b: float) -> Entry:
    value = times_log(a - 1, x) + times_log1p(b - 1, -x) - log_beta(a, b)
    return value, _is_chance(x), (a >= 0) & (b >= 0)


@density
def bernoulli(x: float, chance: float) -> Entry:
    return log(choose(x == 1, chance, 1 - chance)), (x == 0) | (x == 1), _is_chance(chance)


@density
def bernoulli_logit(x: float, log_odds: float) -> Entry:
    """The chance is 1 / (1 + exp(-log_odds))."""
    inside = ((x == 0) | (x == 1)) & (abs(log_odds) < math.inf)
    return log_expit(choose(x == 1, log_odds, -log_odds)), inside, True


@density
def binomial(x: float, trials: float, chance: float) -> Entry:
    value = _log_choose(trials, x) + times_log(x, chance) + times_log1p(trials - x, -chance)
    return value, _is_count(x) & (x <= trials), _is_chance(chance)


@density
def binomial_logit(x: float, trials: float, log_odds: float) -> Entry:
    """The chance is 1 / (1 + exp(-log_odds))."""
    size, rarer = abs(log_odds), choose(log_odds < 0, x, trials - x)
    value = _log_choose(trials, x) + trials * log_expit(size) - rarer * size
    return value, _is_count(x) & (x <= trials), True


@density
def poisson(x: float, mean: float) -> Entry:
    return times_log(x, mean) - mean - log_factorial(x), _is_count(x), mean >= 0


@density
def poisson_log(x: float, log_mean: float) -> Entry:
    """The mean is exp(log_mean)."""
    return x * log_mean - exp(log_mean) - log_factorial(x), _is_count(x), True


@density
def negative_binomial(x: float, successes: float, chance: float) -> Entry:
    """x failures come before the last success."""
    ways = log_rising(successes, x) - log_factorial(x)
    value = ways + successes * log(chance) + times_log1p(x, -chance)
    return value, _is_count(x), (successes >= 0) & _is_chance(chance)
