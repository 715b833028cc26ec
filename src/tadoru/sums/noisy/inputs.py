"""Check what a caller passes for priors and sums."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Rows, as_floats, as_rows
from tadoru.errors import InputError
from tadoru.sums.factors import SumFactor
from tadoru.sums.noise import Noise, Within, likelihood_of
from tadoru.sums.priors import Prior


def prior_factors(unknowns: int, prior: Prior | Sequence[Prior]) -> Floats:
    if isinstance(prior, Prior):
        factors = prior.factors()
        factors = np.tile(factors, (unknowns, 1)) if factors.ndim == 1 else factors
    elif isinstance(prior, Sequence) and all(isinstance(one, Prior) for one in prior):
        factors = np.vstack([np.empty((0, len(SumFactor()))), *(one.factors() for one in prior)])
    else:
        raise InputError("prior must be Uniform, Normal, Exponential or TruncatedNormal, or a list")
    if len(factors) != unknowns:
        raise InputError(f"there are {len(factors)} priors for {unknowns} unknowns")
    return factors


def matrix_rows(matrix: Any, unknowns: int) -> Rows:
    """From a dense matrix, or any of SciPy's sparse ones."""
    sparse = hasattr(matrix, "tocsr")
    try:
        matrix = _checked_csr(matrix) if sparse else np.asarray(matrix, np.float64)
    except (TypeError, ValueError) as error:
        wanted = "count from 0" if sparse else "have rows of numbers, all of one length"
        raise InputError(f"a matrix must {wanted} ({error})") from None
    if matrix.shape[1:] != (unknowns,):
        raise InputError(
            f"the matrix needs a row for each sum and {unknowns} columns, not shape {matrix.shape}"
        )
    if sparse:
        offsets, columns, weights = matrix.indptr, matrix.indices, matrix.data
    else:
        rows, columns = np.nonzero(matrix)
        offsets, weights = np.searchsorted(rows, np.arange(len(matrix) + 1)), matrix[rows, columns]
    return as_rows(Rows(offsets, columns, weights), "the matrix's columns", unknowns)


def _checked_csr(matrix: Any) -> Any:
    """SciPy trusts the arrays that a matrix was built from, and would write beyond its own."""
    matrix = matrix.copy()
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix.tocsr()


def likelihoods(totals: ArrayLike, noise: Noise | Sequence[Noise] | Floats, count: int) -> Floats:
    values = as_floats(np.atleast_1d(totals), "the totals", count).tolist()
    noises: Any = [noise] * count if isinstance(noise, Within) or not np.ndim(noise) else noise  # type: ignore[arg-type]
    if len(noises) != count:
        raise InputError(f"there are {len(noises)} noises for {count} totals")
    factors = [likelihood_of(*pair) for pair in zip(values, noises, strict=True)]
    return np.array(factors, np.float64).reshape(count, 5)
