"""Normal approximations for bounded noise, by expectation propagation (T. Minka, 2001).

A total's *site* is the factor exp(shift * t - precision * t^2 / 2) that moves the mean and variance
of the true sum t just as the total's likelihood would, starting from the *cavity*: the belief
without this total. It is kept in the columns that a bounded likelihood leaves at 0.
"""

import math

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel
from tadoru.sums.factors import HIGH, LOW, PRECISION, RELATIVE, SHIFT, moments_about

# A site with less than this share of its noise's own precision keeps only its gradient,
# and so takes no row in the matrix that has to be inverted.
_NEGLIGIBLE_SHARE = 0.15

# Cavities come from noisy draws, so these keep one unlucky estimate from doing lasting harm.
_FURTHEST_WINDOW = 6.0  # in standard deviations
_LEAST_CAVITY_SHARE = 0.2  # of the posterior's precision
# A site that outweighs its cavity hides it, and would then grow at every revision, until it
# pinned its sum to one end of the window. This times the share above must be well under 1.
_MOST_EXTRA_PRECISION = 1.5  # beyond the window's own, as a multiple of the cavity's


@hot_kernel
def match_site(mean: float, variance: float, site: Floats) -> tuple[float, float]:
    """The (precision, shift) for a site's window, given the cavity's mean and variance.

    The shift matches the mean, even where the precision is held short of matching the variance.
    """
    low, high, furthest = site[LOW], site[HIGH], _FURTHEST_WINDOW * math.sqrt(variance)
    centre = min(max(mean, low - furthest), high + furthest)
    offset, new_variance = moments_about(centre, 1 / variance, 0.0, low, high, site[RELATIVE])
    most = 12 / (high - low) ** 2 + _MOST_EXTRA_PRECISION / variance
    precision = min(max(1 / new_variance - 1 / variance, 0.0), most)
    return precision, precision * (centre + offset) + (centre + offset - mean) / variance


def match_windows(sites: Floats) -> None:
    """Give each site with a window the window's own mean and variance, as under a flat cavity."""
    windowed = sites[:, HIGH] < math.inf
    low, high, relative = sites[windowed][:, [LOW, HIGH, RELATIVE]].T
    means, scaled = (low + high) / 2, relative > 0
    # The middle of a relative window is too far from 0, by as much however many totals there are.
    means[scaled] = (high - low)[scaled] / np.log1p((high - low)[scaled] / low[scaled])
    sites[windowed, PRECISION] = 12 / (high - low) ** 2
    sites[windowed, SHIFT] = sites[windowed, PRECISION] * means


@hot_kernel
def revise_sites(sites: Floats, means: Floats, variances: Floats, step: float) -> float:
    """Move each site with a window towards its match, by the fraction `step`.

    `means` and `variances` describe the sums under the posterior that includes every site.
    Returns the furthest that a whole match would move its own sum's mean, in sds.
    """
    misfit = 0.0
    for i in range(len(means)):
        site = sites[i]
        precision, shift, width = site[PRECISION], site[SHIFT], site[HIGH] - site[LOW]
        if width == math.inf:
            continue
        cavity_variance = variances[i] / max(1 - precision * variances[i], _LEAST_CAVITY_SHARE)
        cavity_mean = means[i] - cavity_variance * (shift - precision * means[i])
        new_precision, new_shift = match_site(cavity_mean, cavity_variance, site)
        matched = (cavity_mean + cavity_variance * new_shift) / (
            1 + cavity_variance * new_precision
        )
        misfit = max(misfit, abs(matched - means[i]) / math.sqrt(variances[i]))
        site[PRECISION] += step * (new_precision - precision)
        site[SHIFT] += step * (new_shift - shift)
        if site[PRECISION] * width**2 / 12 < _NEGLIGIBLE_SHARE:
            site[PRECISION], site[SHIFT] = 0.0, site[SHIFT] - site[PRECISION] * means[i]
    return misfit
