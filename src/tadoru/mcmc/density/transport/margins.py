"""Smooth quantile functions for a map's residuals, against the standard normal's.

The log of such a function's slope is fitted by a cubic. That is exact for a normal, a lognormal and
a uniform, and close for Student's t. Beyond the draws the tails are made heavier, since a chain
sticks where its proposal is too thin, and only loses a few moves where it is too broad.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from tadoru.arrays import Floats, Ints
from tadoru.mcmc.density.transport.maps import CELLS, KNOT_SPACING, LAST_KNOT

_MIDDLES = (np.arange(CELLS) + 0.5) * KNOT_SPACING - LAST_KNOT
_LEVEL_SPACING, _LAST_LEVEL = 0.5, 2.5  # of the z at which the draws' quantiles are read
_LEAST_IN_A_TAIL = 3  # effective draws beyond the last level
_TAIL_START = 2.0
_MOST_CURVATURE = 1.0  # of the log slope in a tail, which is the Cauchy distribution's
_LEAST_SLOPE = 1e-4  # over a typical one


class _Design(NamedTuple):
    """Linear maps that depend only on how far out the quantiles are read."""

    chances: Floats  # of the levels
    knots: Ints  # that they are at
    level_weights: Floats
    project: Floats  # from log slopes to coefficients with an error of 1 / sqrt(draws)
    inside: Floats  # from coefficients to log slopes, held level in the tails
    gradients: Floats  # (2, coefficient): outward, at each end
    curvatures: Floats
    beyond: Floats  # (2, cell): how far past each end


def _normal_chance(z: float) -> float:
    return 0.5 * math.erfc(-z / math.sqrt(2))


@cache
def _design(end: float) -> _Design:
    levels = np.arange(-end, end + _LEVEL_SPACING / 2, _LEVEL_SPACING)
    chances, degree = np.array([_normal_chance(z) for z in levels]), 2 + (end > 1)
    roots = np.sqrt(np.diff(chances))  # the log of a spacing of m draws has a variance of 1 / m
    powers = polynomial.polyvander(levels[1:] - _LEVEL_SPACING / 2, degree)
    basis, triangle = np.linalg.qr(roots[:, None] * powers)
    polynomials, ends = np.linalg.inv(triangle), np.array([-end, end])
    precisions = np.exp(-(levels**2)) / (chances * (1 - chances))  # of a normal's quantiles
    return _Design(
        chances,
        np.rint((levels + LAST_KNOT) / KNOT_SPACING).astype(int),
        precisions / precisions.sum(),
        roots[:, None] * basis,
        polynomial.polyval(_MIDDLES.clip(-end, end), polynomials),
        polynomial.polyval(ends, polynomial.polyder(polynomials)) * [-1, 1],
        polynomial.polyval(ends, polynomial.polyder(polynomials, 2)),
        np.maximum([-_MIDDLES - end, _MIDDLES - end], 0),
    )


def _with_heavier_tails(log_slopes: Floats) -> tuple[Floats, Floats]:
    """Quantiles that are 0 at the median, and their log slopes."""
    caution = 0.5 / math.sqrt(len(log_slopes))  # each coordinate's tails cost all some moves
    log_slopes = log_slopes + caution * np.maximum(abs(_MIDDLES) - _TAIL_START, 0) ** 2
    widths, half = KNOT_SPACING * np.exp(log_slopes), CELLS // 2
    quantiles = np.zeros((len(widths), CELLS + 1))
    quantiles[:, half + 1 :] = widths[:, half:].cumsum(axis=1)
    quantiles[:, half - 1 :: -1] = -widths[:, half - 1 :: -1].cumsum(axis=1)
    return quantiles, log_slopes


def normal_margins(sds: Floats) -> tuple[Floats, Floats]:
    return _with_heavier_tails(np.log(sds)[:, None] + np.zeros(CELLS))


def fitted_margins(residuals: Floats, ess: float) -> tuple[Floats, Floats, int]:
    """For (coordinate, draw): the quantiles, their log slopes, and the number of parameters."""
    end = _LAST_LEVEL
    while end > 1 and ess * _normal_chance(-end) < _LEAST_IN_A_TAIL:
        end -= _LEVEL_SPACING
    design = _design(end)
    found = np.sort(residuals, axis=1)[:, (design.chances * residuals.shape[1]).astype(int)]
    slopes = np.diff(found, axis=1) / _LEVEL_SPACING
    typical = np.sort(slopes, axis=1)[:, -len(design.chances) // 2, None]
    observed = np.log(np.maximum(slopes, typical / 20))  # a stuck chain leaves ties
    level = observed[:, len(design.chances) // 2, None]
    coefficients = (observed - level) @ design.project
    # Breiman's garrote takes away what may be chance.
    coefficients[:, 1:] *= np.maximum(1 - 2 / (ess * coefficients[:, 1:] ** 2), 0)
    gradients = np.maximum(coefficients @ design.gradients, 0)
    curvatures = np.clip(coefficients @ design.curvatures, 0, _MOST_CURVATURE)
    tails = gradients @ design.beyond + curvatures @ design.beyond**2 / 2
    log_slopes = level + coefficients @ design.inside + tails
    quantiles, log_slopes = _with_heavier_tails(
        np.maximum(log_slopes, np.log(_LEAST_SLOPE * typical))
    )
    weights = design.level_weights * np.exp(-2 * (log_slopes[:, design.knots] - level))
    misses = found - quantiles[:, design.knots]
    quantiles += ((weights * misses).sum(axis=1) / weights.sum(axis=1))[:, None]
    return quantiles, log_slopes, int(np.count_nonzero(coefficients)) + len(residuals)
