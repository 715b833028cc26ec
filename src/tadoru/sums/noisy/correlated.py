"""A normal prior under which the unknowns are correlated, such as a smooth field.

It is written as wide independent priors, times a normal term along each principal axis. Those
*couplings* are then taken in as totals are, so every sampler handles them.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, as_floats
from tadoru.errors import InputError
from tadoru.sums.priors import SCALES, Prior, TruncatedNormal, factor_rows, is_scale

MOST_CORRELATED = 2000  # unknowns; their couplings have a weight for each pair

# Both are of the correlation matrix. A smooth field's is singular but for rounding.
_LEAST_EIGENVALUE = 1e-8
_ROUNDING = 1e-6  # of the largest eigenvalue, or of a correlation; enough for float32


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Prior):
    """Normal(mean, covariance), with all that lies outside `low` to `high` cut off."""

    mean: ArrayLike
    covariance: ArrayLike = field(repr=False)
    low: ArrayLike = -math.inf
    high: ArrayLike = math.inf
    _independent: Floats = field(init=False, repr=False)
    _couplings: tuple[Floats, Floats] = field(init=False, repr=False)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __post_init__(self) -> None:
        sds, variances, axes = _principal_axes(self.covariance)
        means, widest = as_floats(self.mean, "the means", len(sds)), 2 * variances[-1]
        try:
            wide = TruncatedNormal(means, sds * math.sqrt(widest), self.low, self.high)
        except InputError as error:
            raise InputError(str(error).replace("Truncated", "Multivariate")) from None
        weights, precisions = axes.T / sds, 1 / variances - 1 / widest
        factors = factor_rows(precisions, precisions * (weights @ means), -math.inf, math.inf)
        object.__setattr__(self, "_independent", wide.factors())
        object.__setattr__(self, "_couplings", (weights, factors))

    def factors(self) -> Floats:
        return self._independent

    def couplings(self) -> tuple[Floats, Floats]:
        """A row of weights for each, and its factor."""
        return self._couplings


def refuse_complex(matrix: object, name: str) -> None:
    """NumPy would drop an array's imaginary parts, with only a warning."""
    if getattr(getattr(matrix, "dtype", None), "kind", None) == "c":
        raise InputError(f"{name} must be real, not complex")


def _principal_axes(covariance: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The sds, and the correlation matrix's rising eigenvalues and its eigenvectors."""
    refuse_complex(covariance, "a covariance")
    try:
        matrix = np.asarray(covariance, np.float64)
    except (TypeError, ValueError):
        raise InputError("a covariance must have rows of numbers, all of one length") from None
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1] <= MOST_CORRELATED:
        raise InputError(
            f"a covariance must be square, with 1 to {MOST_CORRELATED:,} rows, "
            f"not of shape {matrix.shape}"
        )
    sds = np.sqrt(np.maximum(matrix.diagonal(), 0))
    if not (np.isfinite(matrix).all() and is_scale(sds).all()):
        raise InputError(f"a covariance must be finite, and give each unknown an sd {SCALES}")
    correlations = matrix / sds / sds[:, None]
    if abs(correlations - correlations.T).max() > _ROUNDING:
        raise InputError("a covariance must be symmetric")
    variances, axes = np.linalg.eigh(correlations)
    if variances[0] < -_ROUNDING * variances[-1]:
        raise InputError("a covariance must be positive semidefinite, or some sum has no sd")
    return sds, np.maximum(variances, _LEAST_EIGENVALUE), axes
