"""A normal distribution fitted to the posterior, by expectation propagation (T. Minka, 2001).

Each term has a normal approximation, its *site*, which is matched again and again to move its sum's
mean and variance as the term itself would. A normal term is its own site, so a normal posterior is
fitted exactly. The covariance is kept as a square root, which rounding cannot make negative.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.factors import BLUR, HIGH, LOW, PRECISION, RELATIVE, SHIFT, moments_about
from tadoru.sums.noisy.terms import Terms, holds, is_bounded
from tadoru.sums.vectors import add_rows, add_scaled, dot, row_dot, sum_of_squares

_NEGLIGIBLE_CHANGE = 0.01  # in sds, and as a share of a variance
_LEAST_PRIOR_SHARE = 1e-4  # of a prior's precision, so that no variance is ever infinite


class Fit(NamedTuple):
    means: Floats
    root: Floats  # (unknowns, unknowns): the covariance is root @ root.T
    sites: Floats  # (terms or more, 2): precision and shift


def fit_to_priors(terms: Terms) -> Fit:
    precisions = terms.prior_sds**-2
    sites = np.column_stack([precisions, precisions * terms.prior_means])
    return Fit(terms.prior_means.copy(), np.diag(terms.prior_sds), sites)


@hot_kernel
def sharpen(root: Floats, loadings: Floats, precision: float, means: Floats, scale: float) -> None:
    """Add precision to the sum whose weights times `root` are `loadings` (J. E. Potter, 1963).

    Each mean moves by `scale` times its unknown's covariance with the sum.
    """
    gain = math.sqrt(1 + precision * sum_of_squares(loadings))
    for unknown in range(len(root)):
        covariance = dot(loadings, root[unknown])
        means[unknown] += scale * covariance
        add_scaled(root[unknown], -covariance * precision / (gain * (1 + gain)), loadings)


@hot_kernel
def _tilted_moments(
    origin: float, precision: float, slope: float, factor: Floats
) -> tuple[float, float]:
    """As `moments_about`. If the bounds are blurred, those of the sum plus its noise come first."""
    noise = factor[BLUR] ** 2
    share = 1 / (1 + precision * noise)
    offset, variance = moments_about(
        origin, share * precision, share * slope, factor[LOW], factor[HIGH], factor[RELATIVE]
    )
    return share * (offset + slope * noise), share * (noise + share * variance)


@hot_kernel
def _match(terms: Terms, fit: Fit, term: int, loadings: Floats, negligible: float) -> None:
    factor, site = terms.factors[term], fit.sites[term]
    loadings[:] = 0
    add_rows(loadings, 1.0, terms.sums, term, fit.root)
    mean, variance = row_dot(terms.sums, term, fit.means), sum_of_squares(loadings)
    more = factor[PRECISION] - site[PRECISION]
    gradient = factor[SHIFT] - site[SHIFT] - more * mean
    offset = gradient * variance / (1 + more * variance)
    if is_bounded(factor):
        offset, new_variance = _tilted_moments(
            mean, max(1 / variance + more, 0.0), gradient, factor
        )
        least = _LEAST_PRIOR_SHARE / terms.prior_sds[term] ** 2 if term < len(fit.means) else 0.0
        more = max(1 / new_variance - 1 / variance, least - site[PRECISION])
        change = abs(offset) / math.sqrt(variance) + abs(more * variance)
        # Very noisy terms each change little, and yet many of them add up.
        negligible /= math.sqrt(1 + factor[BLUR] ** 2 / variance)
        if not (negligible < change < math.inf and 1 + more * variance > 0):
            return
    site[PRECISION] += more
    site[SHIFT] += more * (mean + offset) + offset / variance
    sharpen(fit.root, loadings, more, fit.means, offset / variance)


@kernel
def take_in(terms: Terms, fit: Fit, first: int, end: int) -> None:
    """Give a site to each of these terms."""
    loadings = np.empty(len(fit.means))
    for term in range(first, end):
        fit.sites[term] = 0
        _match(terms, fit, term, loadings, _NEGLIGIBLE_CHANGE)


@kernel
def revisit(terms: Terms, fit: Fit, first: int, visits: int) -> None:
    """Match the sites of bounded terms again, going round from `first`."""
    loadings = np.empty(len(fit.means))
    for visit in range(first, first + visits):
        term = visit % len(terms.factors)
        if is_bounded(terms.factors[term]):
            _match(terms, fit, term, loadings, _NEGLIGIBLE_CHANGE)


@kernel
def move_inside(terms: Terms, fit: Fit, passes: int) -> bool:
    """Match the terms that rule the means out, until none does. A match mends its own term."""
    loadings = np.empty(len(fit.means))
    for _ in range(passes):
        inside = True
        for term in range(len(terms.factors)):
            if is_bounded(terms.factors[term]) and not holds(terms, term, fit.means):
                _match(terms, fit, term, loadings, 0.0)
                inside = False
        if inside:
            return True
    return False
