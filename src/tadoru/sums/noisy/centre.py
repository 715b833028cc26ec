"""The posterior's analytic centre: its peak, once each bound is softened to a logarithmic barrier.

The centre lies well inside every bound, and the curvature there (Dikin's ellipsoid) has about the
posterior's shape. A primal-dual interior-point method finds it from any start.
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.sums.factors import BLUR, HIGH, LOW, PRECISION, SHIFT
from tadoru.sums.noisy.normal import IllConditionedError, NormalApproximation, observation_matrix
from tadoru.sums.noisy.terms import END, Terms, first_broken, prior_variances

_MOST_ITERATIONS = 100
_TO_THE_BOUNDARY = 0.9  # the share of the way that one step may go
_STALLED = 1e-6  # as a step length
_NEAR_ENOUGH = 1.5  # as a ratio of a barrier's strength to that wanted


class Centre(NamedTuple):
    point: Floats
    approximation: NormalApproximation  # whose precisions are the terms' own, and the barriers'


def find_centre(terms: Terms, start: Floats, *, any_inside: bool = False) -> Centre | None:
    """None if it finds no point within all the bounds. With `any_inside`, the first will do."""
    try:
        return _newton(terms, start, any_inside)
    except IllConditionedError:
        return None


def normal_means(terms: Terms, start: Floats) -> Floats:
    """Of a posterior with no bounds, for which one Newton step is exact."""
    precisions, shifts = terms.factors[:, PRECISION], terms.factors[:, SHIFT]
    normal = NormalApproximation(observation_matrix(terms), precisions)
    return start + normal.displacements((shifts - precisions * normal.sums(start))[:, None])[:, 0]


def _newton(terms: Terms, point: Floats, any_inside: bool) -> Centre | None:
    """A wall is one bound of one term. Its slack times its multiplier is to equal its strength.

    A blurred wall gives way, by its noise's variance times its multiplier.
    """
    factors, matrix, count = terms.factors, observation_matrix(terms), len(terms.factors)
    owners, upper = np.nonzero(np.isfinite(factors[:, [LOW, HIGH]]))
    signs, bounds = 1 - 2 * upper, factors[owners, LOW + upper]
    # Each wall pushes the centre away, so many more walls than unknowns would push it far too far.
    observed = owners >= len(point)
    strengths = np.where(observed, min(len(point) / max(int(observed.sum()), 1), 1.0), 1.0)

    sums = np.concatenate([point, matrix @ point])
    slacks = np.maximum(signs * (sums[owners] - bounds), np.sqrt(prior_variances(terms))[owners])
    blurs = factors[owners, BLUR]
    slacks = np.minimum(slacks, (factors[owners, HIGH] - factors[owners, LOW]) / 2) + blurs
    multipliers = strengths / slacks
    for _ in range(_MOST_ITERATIONS):
        gives = blurs**2 * multipliers
        gaps, spans = signs * (sums[owners] - bounds) + gives - slacks, slacks + gives
        curvatures = factors[:, PRECISION] + np.bincount(owners, multipliers / spans, count)
        pushes = signs * (strengths + multipliers * (gives - gaps)) / spans
        gradients = factors[:, SHIFT] - factors[:, PRECISION] * sums
        gradients += np.bincount(owners, pushes, count)

        approximation = NormalApproximation(matrix, curvatures)
        step = approximation.rough_displacements(gradients[:, None])[:, 0]
        slack_step = signs * approximation.sums(step)[owners] + gaps
        multiplier_step = (strengths - multipliers * (slacks + slack_step)) / spans
        slack_step += blurs**2 * multiplier_step
        fall = np.max([-slack_step / slacks, -multiplier_step / multipliers], initial=0.0)
        length = _TO_THE_BOUNDARY / max(fall, _TO_THE_BOUNDARY)

        point = point + length * step
        sums, slacks = approximation.sums(point), slacks + length * slack_step
        multipliers = multipliers + length * multiplier_step
        off_centre = np.abs(np.log(slacks * multipliers / strengths)).max(initial=0.0)
        arrived = length == 1 and approximation.distance(step) ** 2 < len(point)
        centred = arrived and off_centre < np.log(_NEAR_ENOUGH)
        if (centred or any_inside) and first_broken(terms, point, 0) == END:
            return Centre(point, approximation)
        if not length > _STALLED:
            break
    return None
