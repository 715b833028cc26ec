"""Check what a caller passes for priors and sums."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Rows, as_floats, as_rows, as_sum
from tadoru.errors import InputError
from tadoru.sums.factors import BLUR, HIGH, LOW, SumFactor
from tadoru.sums.noise import Noise, Within, blur_of, likelihood_of
from tadoru.sums.noisy.correlated import MultivariateNormal, refuse_complex
from tadoru.sums.priors import LARGEST, LEAST_SCALE, SCALES, Prior


class PriorTerms(NamedTuple):
    factors: Floats  # one for each unknown
    couplings: list[tuple[Rows, Floats]]  # the sums and factors of each correlated prior


def prior_terms(unknowns: int, prior: Prior | Sequence[Prior]) -> PriorTerms:
    priors = [prior] if isinstance(prior, Prior) else prior
    if not (isinstance(priors, Sequence) and all(isinstance(one, Prior) for one in priors)):
        raise InputError("prior must be Uniform, Normal, Exponential or the like, or a list")
    parts, couplings, count = [], [], 0
    for one in priors:
        factors = one.factors()
        shared = one is prior and factors.ndim == 1
        parts.append(np.tile(factors, (unknowns, 1)) if shared else np.atleast_2d(factors))
        if isinstance(one, MultivariateNormal):
            weights, factors = one.couplings()
            sums = matrix_rows(weights, len(weights))
            couplings.append((sums._replace(columns=sums.columns + count), factors))
        count += len(parts[-1])
    if count != unknowns:
        raise InputError(f"there are {count} priors for {unknowns} unknowns")
    return PriorTerms(np.concatenate(parts), couplings)


def difference(one: ArrayLike, other: ArrayLike, unknowns: int) -> Rows:
    """The sum of some unknowns less that of others."""
    plus, minus = as_sum(one, 1.0, unknowns), as_sum(other, -1.0, unknowns)
    columns = np.concatenate([plus.columns, minus.columns])
    weights = np.concatenate([plus.weights, minus.weights])
    return Rows(plus.offsets + minus.offsets, columns, weights)


def matrix_rows(matrix: Any, unknowns: int) -> Rows:
    """From a dense matrix, any of SciPy's sparse ones, or Rows."""
    if isinstance(matrix, Rows):
        return as_rows(matrix, "the matrix's columns", unknowns)
    sparse = hasattr(matrix, "tocsr")
    refuse_complex(matrix, "a matrix")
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
        sums = Rows(matrix.indptr, matrix.indices, matrix.data)
        return as_rows(sums, "the matrix's columns", unknowns)
    places = (matrix != 0).ravel().nonzero()[0]  # several times as quick as by rows and columns
    offsets = places.searchsorted(np.arange(len(matrix) + 1) * unknowns)
    return Rows(offsets, places % unknowns, as_floats(matrix.take(places), "the weights"))


def moderate_rows(matrix: Any, unknowns: int) -> Rows:
    """As `matrix_rows`, for weights that will be squared."""
    sums = matrix_rows(matrix, unknowns)
    if (largest := abs(sums.weights).max(initial=0)) and not LEAST_SCALE < largest < LARGEST:
        raise InputError(f"a matrix's largest weight must be {SCALES}, not {largest:g}")
    return sums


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
    return np.array(factors, np.float64).reshape(count, len(SumFactor()))


def bounds(low: ArrayLike, high: ArrayLike, noise: float | None, count: int) -> Floats:
    """The factors of `count` sums that lie from `low` to `high`, once any noise is added."""
    factors = np.zeros((count, len(SumFactor())))
    factors[:, BLUR] = blur_of(noise)
    try:
        factors[:, LOW], factors[:, HIGH] = low, high
    except (TypeError, ValueError):
        raise InputError(f"low and high must each be a number, or {count} of them") from None
    lows, highs = factors[:, LOW], factors[:, HIGH]
    sizes = np.minimum(abs(lows), abs(highs))
    for row in np.flatnonzero(~((np.nextafter(lows, highs) < highs) & (sizes < LARGEST))):
        raise InputError(
            "a bound needs low below high, and at least one of them finite, "
            f"not {lows[row]} and {highs[row]}"
        )
    return factors
