"""Check what a caller passes for priors and sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Rows, as_floats, as_rows
from tadoru.errors import InputError
from tadoru.sums.noise import Noise, Within, likelihood_of
from tadoru.sums.priors import Prior


def prior_factors(unknowns: int, prior: Prior | Sequence[Prior]) -> Floats:
    if isinstance(prior, Prior):
        return np.tile(np.array(prior.factor(), np.float64), (unknowns, 1))
    if not (isinstance(prior, Sequence) and all(isinstance(one, Prior) for one in prior)):
        raise InputError("prior must be Uniform, Normal, Exponential or TruncatedNormal, or a list")
    if len(prior) != unknowns:
        raise InputError(f"there are {len(prior)} priors for {unknowns} unknowns")
    return np.array([one.factor() for one in prior], np.float64)


def matrix_rows(matrix: Any, unknowns: int) -> Rows:
    """From a dense matrix, or any of SciPy's sparse ones."""
    sparse = hasattr(matrix, "tocsr")
    try:
        matrix = matrix.tocsr() if sparse else np.asarray(matrix, np.float64)
    except (TypeError, ValueError):
        raise InputError("a matrix must have rows of numbers, all of one length") from None
    if matrix.shape[1:] != (unknowns,):
        raise InputError(
            f"the matrix needs a row for each sum and {unknowns} columns, not shape {matrix.shape}"
        )
    if sparse:
        offsets, columns, weights = matrix.indptr, matrix.indices, matrix.data
    else:
        rows, columns = np.nonzero(matrix)
        offsets, weights = np.searchsorted(rows, np.arange(len(matrix) + 1)), matrix[rows, columns]
    # SciPy does not check the entries of a matrix that is built from its three arrays.
    return as_rows(Rows(offsets, columns, weights), "the matrix's columns", unknowns)


def likelihoods(totals: ArrayLike, noise: Noise | Sequence[Noise] | Floats, count: int) -> Floats:
    values = as_floats(np.atleast_1d(totals), "the totals", count).tolist()
    noises: Any = [noise] * count if isinstance(noise, Within) or not np.ndim(noise) else noise  # type: ignore[arg-type]
    if len(noises) != count:
        raise InputError(f"there are {len(noises)} noises for {count} totals")
    factors = [likelihood_of(*pair) for pair in zip(values, noises, strict=True)]
    return np.array(factors, np.float64).reshape(count, 5)
