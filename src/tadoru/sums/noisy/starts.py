"""Places for chains to start: far apart, as the verdict needs, yet near every total."""

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.factors import PRECISION, SHIFT
from tadoru.sums.noisy.feasible import draw_back, relax
from tadoru.sums.noisy.terms import Terms
from tadoru.sums.vectors import row_dot

_VISITS_PER_TERM = 100
# In sds of a total's noise. From further off, a sweep heads for the thin ridge that precise totals
# leave in huge steps, and ends up wedged in a corner of the bounds.
_FAR = 10.0


@kernel
def _near_the_totals(terms: Terms, point: Floats) -> bool:
    for term in range(len(point), len(terms.factors)):
        precision, shift = terms.factors[term, PRECISION], terms.factors[term, SHIFT]
        if (precision * row_dot(terms.sums, term, point) - shift) ** 2 > _FAR**2 * precision:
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
