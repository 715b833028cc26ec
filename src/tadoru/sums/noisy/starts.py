"""Places for chains to start: far apart, as the verdict needs, yet near every total."""

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.factors import PRECISION, SHIFT
from tadoru.sums.noisy.feasible import FAR, draw_back, plausible_range, relax
from tadoru.sums.noisy.terms import Terms
from tadoru.sums.vectors import row_dot

_VISITS_PER_TERM = 100


@kernel
def _near_the_totals(terms: Terms, point: Floats) -> bool:
    for term in range(len(point), len(terms.factors)):
        precision, shift = terms.factors[term, PRECISION], terms.factors[term, SHIFT]
        value, (low, high) = row_dot(terms.sums, term, point), plausible_range(terms.factors[term])
        if (precision * value - shift) ** 2 > FAR**2 * precision or not low <= value <= high:
            return False
    return True


def repaired(terms: Terms, point: Floats) -> Floats | None:
    """A start close to this point, if a few reflections in the bounds give one."""
    point = point.copy()
    usable = relax(terms, point, 0, _VISITS_PER_TERM) and _near_the_totals(terms, point)
    return point if usable else None


def starts_about(terms: Terms, centre: Floats, offsets: Floats) -> Floats:
    """One for each row of `offsets`, given a centre that is within the bounds."""
    starts = np.ascontiguousarray(centre + offsets)
    for start in starts:
        if (point := repaired(terms, start)) is None:
            draw_back(terms, start, centre)
        else:
            start[:] = point
    return starts
