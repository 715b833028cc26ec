"""Bring a chain to the normal totals that it is far from.

Gibbs sampling cannot do that by itself where there are bounds: its directions suit the thin ridge
that such totals leave, so it heads for the ridge in huge steps, and ends up wedged in a corner.
"""

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.factors import PRECISION, SHIFT
from tadoru.sums.noisy.moves import choose_mover, fill, scratch_size
from tadoru.sums.noisy.terms import Terms
from tadoru.sums.vectors import row_dot

_FAR, _SOFTENED_TO = 10.0, 3.0  # in sds of a total's noise
_SWEEPS_IN_A_STAGE = 4
_MOST_IDLE_STAGES = 3  # totals that conflict stay far off


@kernel
def excesses(terms: Terms, point: Floats) -> Floats:
    """For each term, how many times too precise it is for the point to be near; else 1."""
    excess = np.ones(len(terms.factors))
    for term in range(len(point), len(excess)):
        precision, shift = terms.factors[term, PRECISION], terms.factors[term, SHIFT]
        if precision:
            square = precision * (row_dot(terms.sums, term, point) - shift / precision) ** 2
            excess[term] = square / _SOFTENED_TO**2 if square > _FAR**2 else 1.0
    return excess


def anneal(rng: Generator, terms: Terms, point: Floats) -> None:
    """Sweep with the far totals' noise widened, and narrow it as the point comes closer."""
    least, idle = np.inf, 0
    while idle < _MOST_IDLE_STAGES and (excess := excesses(terms, point)).max() > 1:
        distance = np.log(excess).sum()
        least, idle = min(least, distance), 0 if distance < least - 1 else idle + 1
        softened = terms.factors.copy()
        softened[:, [PRECISION, SHIFT]] /= excess[:, None]
        mover = choose_mover(terms._replace(factors=softened), None, normal=False)
        scratch = np.empty(scratch_size(mover, len(point)))
        fill(rng, mover, point, _SWEEPS_IN_A_STAGE, scratch, np.empty((1, len(point))))
