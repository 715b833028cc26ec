"""Independent draws from a normal posterior."""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Rows
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.chain import DensityError
from tadoru.sums.factors import PRECISION, SHIFT
from tadoru.sums.vectors import add_scaled, dot, row_dot

_TOLERANCE = 1e-4  # of the error, in posterior sds
_MOST_ITERATIONS_PER_UNKNOWN = 20
SCRATCH_VECTORS = 4


def triangular(root: Floats) -> Floats:
    """A lower triangular root of the same covariance, which halves the cost of a draw."""
    return np.ascontiguousarray(np.transpose(np.linalg.qr(root.T, mode="r")))


@hot_kernel
def draw_by_root(rng: Generator, means: Floats, lower: Floats, out: Floats, noise: Floats) -> None:
    for i in range(len(means)):
        noise[i] = rng.standard_normal()
    for i in range(len(means)):
        out[i] = means[i] + dot(noise[: i + 1], lower[i])


@hot_kernel
def _spread(sums: Rows, term: int, amount: float, out: Floats) -> None:
    for k in range(sums.offsets[term], sums.offsets[term + 1]):
        out[np.uint64(sums.columns[k])] += amount * sums.weights[k]


@hot_kernel
def solve(
    rng: Generator, sums: Rows, factors: Floats, jitter: float, point: Floats, scratch: Floats
) -> None:
    """Move `point` to the mean; or, with a `jitter` of 1, to a draw (Papandreou and Yuille, 2010).

    Jittering each term by its own noise makes the peak a draw. Conjugate gradients find the peak
    with no matrix but the sums.
    """
    n = len(point)
    scratch[: SCRATCH_VECTORS * n] = 0
    slope, heading, bend, diagonal = (
        scratch[:n],
        scratch[n : 2 * n],
        scratch[2 * n : 3 * n],
        scratch[3 * n : 4 * n],
    )
    for term in range(len(factors)):
        precision, shift = factors[term, PRECISION], factors[term, SHIFT]
        shift += jitter * math.sqrt(precision) * rng.standard_normal()
        _spread(sums, term, shift - precision * row_dot(sums, term, point), slope)
        for k in range(sums.offsets[term], sums.offsets[term + 1]):
            diagonal[sums.columns[k]] += precision * sums.weights[k] ** 2
    previous = math.inf
    for _ in range(_MOST_ITERATIONS_PER_UNKNOWN * n):
        size = error = 0.0
        for i in range(n):
            size += slope[i] ** 2 / diagonal[i]
            error += slope[i] ** 2 / factors[i, PRECISION]  # no direction is wider than the prior
        if error < _TOLERANCE**2:
            return
        for i in range(n):
            heading[i], bend[i] = slope[i] / diagonal[i] + size / previous * heading[i], 0.0
        for term in range(len(factors)):
            _spread(sums, term, factors[term, PRECISION] * row_dot(sums, term, heading), bend)
        step, previous = size / dot(heading, bend), size
        add_scaled(point, step, heading)
        add_scaled(slope, -step, bend)
    raise DensityError("the noise is too small beside the priors for a model of this size")
