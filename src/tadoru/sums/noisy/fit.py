"""A normal distribution fitted to the posterior, by expectation propagation (T. Minka, 2001).

Each term has a normal approximation, its *site*, which is matched again and again to move its sum's
mean and variance as the term itself would. A normal term is its own site, so a normal posterior is
fitted exactly. The covariance is kept as a square root, which rounding cannot make negative.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, with_room
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.factors import (
    BLUR,
    HIGH,
    LOW,
    PRECISION,
    RELATIVE,
    SHIFT,
    SumFactor,
    moments_about,
)
from tadoru.sums.noisy.ranges import Repeat
from tadoru.sums.noisy.terms import Terms, holds, is_bounded
from tadoru.sums.vectors import add_rows, add_scaled, dot, row_dot, sum_of_squares

_NEGLIGIBLE_CHANGE = 0.01  # in sds, and as a share of a variance
_LEAST_PRIOR_SHARE = 1e-4  # of a prior's precision, so that no variance is ever infinite
_MEAN, _VARIANCE = 2, 3  # in a site's row, after PRECISION and SHIFT


class Fit(NamedTuple):
    means: Floats
    root: Floats  # (unknowns, unknowns): the covariance is root @ root.T
    sites: Floats  # (terms or more, 4): precision, shift, and the sum's moments when last matched
    factors: Floats  # (terms or more, 6): the terms', but with the bounds on one sum merged


def fit_to_priors(terms: Terms) -> Fit:
    means, variances = terms.prior_means, terms.prior_sds**2
    sites = np.column_stack([1 / variances, means / variances, means, variances])
    return Fit(means.copy(), np.diag(terms.prior_sds), sites, terms.factors.copy())


def extended(fit: Fit, terms: Terms, first: int) -> Fit:
    """With room for the terms from `first` on."""
    count = len(terms.factors)
    sites, factors = with_room(fit.sites, count, 0), with_room(fit.factors, count, 0)
    factors[first:count] = terms.factors[first:]
    return Fit(fit.means, fit.root, sites, factors)


def merge(fit: Fit, repeat: Repeat) -> None:
    """Hand a term's bounds and its site to an earlier term of the same sum.

    A site for each would cut the same tail off twice, and so leave too little variance.
    """
    factor, site = fit.factors[repeat.earlier], fit.sites[repeat.earlier]
    factor[LOW], factor[HIGH] = repeat.low, repeat.high
    site[PRECISION] += repeat.ratio**2 * fit.sites[repeat.term, PRECISION]
    site[SHIFT] += repeat.ratio * fit.sites[repeat.term, SHIFT]
    site[_VARIANCE] = 0  # which makes it due for a match
    own, fit.sites[repeat.term] = fit.factors[repeat.term], 0
    if own[RELATIVE]:  # it keeps its 1 / |sum|, within bounds that are too loose to matter
        own[LOW], own[HIGH] = min(own[LOW] / 2, own[LOW] * 2), max(own[HIGH] / 2, own[HIGH] * 2)
    else:
        own[:] = SumFactor()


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
    factor, site = fit.factors[term], fit.sites[term]
    loadings[:] = 0
    add_rows(loadings, 1.0, terms.sums, term, fit.root)
    mean, variance = row_dot(terms.sums, term, fit.means), sum_of_squares(loadings)
    site[_MEAN], site[_VARIANCE] = mean, variance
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
    site[_MEAN], site[_VARIANCE] = mean + offset, variance / (1 + more * variance)
    sharpen(fit.root, loadings, more, fit.means, offset / variance)


@kernel
def take_in(terms: Terms, fit: Fit, first: int, end: int) -> None:
    """Give a site to each of these terms."""
    loadings = np.empty(len(fit.means))
    for term in range(first, end):
        fit.sites[term] = 0
        _match(terms, fit, term, loadings, _NEGLIGIBLE_CHANGE)


@kernel
def refresh(terms: Terms, fit: Fit, chosen: Ints, drift: float) -> int:
    """Match each chosen term whose mean has moved by `drift` sds since it last was. Counts them."""
    loadings, count = np.empty(len(fit.means)), 0
    for term in chosen:
        moved = row_dot(terms.sums, term, fit.means) - fit.sites[term, _MEAN]
        if moved**2 >= drift**2 * fit.sites[term, _VARIANCE]:
            _match(terms, fit, term, loadings, _NEGLIGIBLE_CHANGE)
            count += 1
    return count


@kernel
def move_inside(terms: Terms, fit: Fit, passes: int) -> bool:
    """Match the terms that rule the means out, until none does. A match mends its own term."""
    loadings, factors = np.empty(len(fit.means)), fit.factors[: len(terms.factors)]
    merged = Terms(terms.sums, factors, *terms[2:])
    for _ in range(passes):
        inside = True
        for term in range(len(factors)):
            if is_bounded(factors[term]) and not holds(merged, term, fit.means):
                _match(terms, fit, term, loadings, 0.0)
                inside = False
        if inside:
            return True
    return False
