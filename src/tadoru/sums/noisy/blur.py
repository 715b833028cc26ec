"""Turn a blurred bound into an ordinary term, by drawing its noise (data augmentation).

The bound holds for t = s + noise, where s is the sum. Given u = t - a s, for a fixed *hardness* a,
the term is a normal in s, cut off by walls. At a = 0 it has no walls (Albert and Chib, 1993), which
mixes well if the noise is large. At a = 1 it is only walls, which mixes well if the noise is small.
Between them it is partial non-centring (Papaspiliopoulos, Roberts and Sköld, 2003).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.draws import draw_truncated_normal
from tadoru.sums.factors import BLUR, HIGH, LOW, PRECISION, SHIFT
from tadoru.sums.noisy.fit import Fit
from tadoru.sums.noisy.terms import Terms, prior_variance
from tadoru.sums.vectors import add_rows, row_dot, sum_of_squares

_LEAST_HARDNESS = 1e-9
_SELDOM_REACHED = 2.0  # in sds of the noise; a bound further off than this says little


class Blurred(NamedTuple):
    terms: Ints
    hardness: Floats


def _blurred_terms(terms: Terms) -> Ints:
    return np.flatnonzero(terms.factors[:, BLUR])


@kernel
def _hardness_for_sweeps(terms: Terms, blurred: Ints, means: Floats, root: Floats) -> Floats:
    hardness, loadings = np.empty(len(blurred)), np.empty(len(root))
    for k, term in enumerate(blurred):
        low, high, blur = (
            terms.factors[term, LOW],
            terms.factors[term, HIGH],
            terms.factors[term, BLUR],
        )
        room = math.sqrt(prior_variance(terms, term))
        if len(root):
            loadings[:] = 0
            add_rows(loadings, 1.0, terms.sums, term, root)
            mean = row_dot(terms.sums, term, means)
            slack = min(mean - low, high - mean) - _SELDOM_REACHED * blur
            room = math.sqrt(sum_of_squares(loadings)) + max(slack, 0.0)
        hardness[k] = max(room / (room + blur) * min((high - low) / blur, 1.0), _LEAST_HARDNESS)
    return hardness


def blurred_for_sweeps(terms: Terms, fit: Fit | None) -> Blurred:
    """So that neither the normal nor the walls hold a sum much more tightly than the posterior."""
    blurred = _blurred_terms(terms)
    if not len(blurred):
        return Blurred(blurred, np.empty(0))
    means, root = (fit.means, fit.root) if fit else (terms.prior_means, np.empty((0, 0)))
    return Blurred(blurred, _hardness_for_sweeps(terms, blurred, means, root))


def blurred_within(terms: Terms, precisions: Floats) -> Blurred:
    """So that each term's normal has as much of its entry in `precisions` as it can."""
    blurred = _blurred_terms(terms)
    softness = terms.factors[blurred, BLUR] * np.sqrt(precisions[blurred])
    return Blurred(blurred, np.maximum(1 - softness, _LEAST_HARDNESS))


@hot_kernel
def draw_noise(
    rng: Generator, blurred: Blurred, factors: Floats, sums: Floats, out: Floats
) -> None:
    """Write the blurred terms' factors, given new noise, into their rows of `out`."""
    for k in range(len(blurred.terms)):
        term, hardness = blurred.terms[k], blurred.hardness[k]
        value, blur, factor = sums[term], factors[term, BLUR], out[term]
        below, above = factors[term, LOW] - value, factors[term, HIGH] - value
        noise, softness = draw_truncated_normal(rng, 0.0, blur, below, above), (1 - hardness) / blur
        factor[PRECISION], factor[BLUR] = softness**2, 0.0
        factor[SHIFT] = softness * (softness * value + noise / blur)
        factor[LOW] = value + (below - noise) / hardness
        factor[HIGH] = value + (above - noise) / hardness
