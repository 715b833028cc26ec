"""Normal stand-ins for bounded noise, by expectation propagation (T. Minka, 2001).

A total with relative noise has likelihood 1 / t for a true sum t inside a window, and 0 outside.
Its *site* is the factor exp(shift * t - precision * t^2 / 2) that moves the mean and variance of
t just as that likelihood would, starting from the *cavity*: the belief without this total.
"""

import math

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel

# The columns of a site. Normal noise needs no stand-in, and has NaN for its window.
PRECISION, SHIFT, LOW, HIGH = range(4)

# A site with less than this share of its noise's own precision keeps only its pull on the mean,
# and so takes no row in the matrix that has to be inverted.
_NEGLIGIBLE_SHARE = 0.15

# Cavities come from noisy draws, so these keep one unlucky estimate from doing lasting harm.
_FURTHEST_WINDOW = 6.0  # in standard deviations
_LEAST_CAVITY_SHARE = 0.2  # of the posterior's precision


@hot_kernel
def truncated_moments(low: float, high: float) -> tuple[float, float]:
    """The mean and variance of N(0, 1) restricted to [low, high]."""
    sign = 1.0 if low + high > 0 else -1.0  # erfc is accurate in the upper tail
    low, high = min(sign * low, sign * high), max(sign * low, sign * high)
    mass = math.sqrt(math.pi / 2) * (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2)))
    at_low, at_high = math.exp(-0.5 * low * low) / mass, math.exp(-0.5 * high * high) / mass
    mean = at_low - at_high
    return sign * mean, 1 + low * at_low - high * at_high - mean * mean


@hot_kernel
def match_site(mean: float, variance: float, low: float, high: float) -> tuple[float, float]:
    """The (precision, shift) of a window's site, given the cavity's mean and variance."""
    sd = math.sqrt(variance)
    # Across a window, 1 / t is close to exp(-t / t0), which only moves a normal's mean.
    centre = mean - variance / min(max(mean, low), high)
    centre = min(max(centre, low - _FURTHEST_WINDOW * sd), high + _FURTHEST_WINDOW * sd)
    offset, shrinkage = truncated_moments((low - centre) / sd, (high - centre) / sd)
    new_mean = centre + sd * offset
    precision = max(1 / shrinkage - 1, 0.0) / variance
    return precision, precision * new_mean + (new_mean - mean) / variance


@hot_kernel
def revise_sites(sites: Floats, means: Floats, variances: Floats, step: float) -> None:
    """Move each site with a window towards its match, by the fraction `step`.

    `means` and `variances` describe the sums under the posterior that includes every site.
    """
    for i in range(len(means)):
        site = sites[i]
        precision, shift, low, high = site[PRECISION], site[SHIFT], site[LOW], site[HIGH]
        if math.isnan(low):
            continue
        cavity_variance = variances[i] / max(1 - precision * variances[i], _LEAST_CAVITY_SHARE)
        cavity_mean = means[i] - cavity_variance * (shift - precision * means[i])
        new_precision, new_shift = match_site(cavity_mean, cavity_variance, low, high)
        site[PRECISION] += step * (new_precision - precision)
        site[SHIFT] += step * (new_shift - shift)
        if site[PRECISION] * (high - low) ** 2 / 12 < _NEGLIGIBLE_SHARE:
            site[PRECISION], site[SHIFT] = 0.0, site[SHIFT] - site[PRECISION] * means[i]
