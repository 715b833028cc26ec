"""Versions of `scipy.special`'s functions that Numba can compile.

They take the originals' places only in the copy of a user's function that is compiled. So nothing
is registered with Numba under SciPy's names, and SciPy is not imported.
"""

import math
import sys
from functools import cache
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import overload

from tadoru.compiled.kernels import kernel
from tadoru.compiled.special import log_beta, log_expit, log_sum_exp


def _gammaln(x: float) -> float:
    return math.lgamma(np.float64(x))


def _gamma(x: float) -> float:
    return math.gamma(np.float64(x))


def _betaln(a: float, b: float) -> float:
    if 0 < a < math.inf and 0 < b < math.inf:
        return log_beta(np.float64(a), np.float64(b))
    return math.lgamma(np.float64(a)) + math.lgamma(np.float64(b)) - math.lgamma(np.float64(a + b))


def _expit(x: float) -> float:
    return 1 / (1 + math.exp(-np.float64(x)))


def _log_expit(x: float) -> float:
    return log_expit(np.float64(x))


def _logit(p: float) -> float:
    return 2 * math.atanh(2 * p - 1) if 0.25 < p < 0.75 else math.log(p / (1.0 - p))


def _xlogy(x: float, y: float) -> float:
    return 0.0 if x == 0 and not math.isnan(y) else x * math.log(np.float64(y))


def _xlog1py(x: float, y: float) -> float:
    return 0.0 if x == 0 and not math.isnan(y) else x * math.log1p(np.float64(y))


def _erf(x: float) -> float:
    return math.erf(np.float64(x))


def _erfc(x: float) -> float:
    return math.erfc(np.float64(x))


def _ndtr(x: float) -> float:
    return 0.5 * math.erfc(-np.float64(x) / math.sqrt(2))


@kernel
def _weighted(values: Any, weights: Any) -> float:
    """log(sum(weights * exp(values))), of two vectors."""
    most, total = -math.inf, 0.0
    for i in range(len(values)):
        if weights[i] != 0:
            most = max(most, values[i])
    shift = most if math.isfinite(most) else 0.0
    for i in range(len(values)):
        if weights[i] != 0:
            total += weights[i] * math.exp(values[i] - shift)
    return shift + math.log(total)


@kernel
def _weighted_whole(values: Any, weights: Any) -> float:
    return _weighted(values.ravel(), np.broadcast_to(weights, values.shape).ravel())


@kernel
def _along_axis(values: Any, axis: int, weights: Any) -> Any:
    """Of a matrix. `weights` is None, or broadcasts to its shape."""
    if not -2 <= axis < 2:
        raise ValueError("logsumexp was given an axis that its array does not have")
    result = np.empty(values.shape[1 - axis % 2])
    for i in range(len(result)):
        line = values[i] if axis % 2 else values[:, i]
        if weights is None:
            result[i] = log_sum_exp(line)
        else:
            full = np.broadcast_to(weights, values.shape)
            result[i] = _weighted(line, full[i] if axis % 2 else full[:, i])
    return result


@kernel
def _stacked(vectors: Any) -> Any:
    """Numba makes no array of a list of arrays."""
    matrix = np.empty((len(vectors), len(vectors[0])))
    for i in range(len(vectors)):
        if len(vectors[i]) != matrix.shape[1]:
            raise ValueError("logsumexp was given vectors of unequal lengths")
        for j in range(matrix.shape[1]):
            matrix[i, j] = vectors[i][j]
    return matrix


def _logsumexp(a: Any, axis: Any = None, b: Any = None) -> Any:
    raise NotImplementedError


def _is_absent(kind: Any) -> bool:
    return kind is None or isinstance(kind, types.NoneType | types.Omitted)


def _compiled_logsumexp(a: Any, axis: Any = None, b: Any = None) -> Any:
    def of_all(a: Any, axis: Any = None, b: Any = None) -> Any:
        return log_sum_exp(np.asarray(a).ravel())

    def weighted(a: Any, axis: Any = None, b: Any = None) -> Any:
        return _weighted_whole(np.asarray(a), np.asarray(b))

    def along_axis(a: Any, axis: Any = None, b: Any = None) -> Any:
        return _along_axis(a, axis, b)

    def of_sequence(a: Any, axis: Any = None, b: Any = None) -> Any:
        return _logsumexp(np.asarray(a), axis, b)

    def of_vectors(a: Any, axis: Any = None, b: Any = None) -> Any:
        return _logsumexp(_stacked(a), axis, b)

    if isinstance(a, types.BaseTuple | types.Sequence):
        items = a.types if isinstance(a, types.BaseTuple) else [a.dtype]
        return of_vectors if all(getattr(one, "ndim", 0) == 1 for one in items) else of_sequence
    dimensions = getattr(a, "ndim", 1)
    if _is_absent(axis) or dimensions == 1:
        return of_all if _is_absent(b) else weighted
    return along_axis if dimensions == 2 else None


overload(_logsumexp, strict=False)(_compiled_logsumexp)

_ELEMENTWISE = {
    function.__name__.removeprefix("_"): function
    for function in (
        *(_betaln, _erf, _erfc, _expit, _gamma, _gammaln),
        *(_log_expit, _logit, _ndtr, _xlog1py, _xlogy),
    )
}
NAMES = sorted([*_ELEMENTWISE, "logsumexp"])


@cache
def _ours(name: str) -> Any:
    return numba.vectorize(_ELEMENTWISE[name]) if name in _ELEMENTWISE else _logsumexp


def _is_registered(function: Any) -> bool:
    """Whether the user, or a library of theirs, has taught Numba this function."""
    cpu_target.typing_context.refresh()
    return function in cpu_target.typing_context._globals


def stand_in(value: Any, attributes: tuple[str, ...]) -> Any:
    """What compiled code should see in place of a value, of which it may read these attributes."""
    scipy_special = sys.modules.get("scipy.special")
    if isinstance(value, ModuleType) and value.__name__ == "scipy" and "special" in attributes:
        scipy_special = value.special  # which SciPy imports on first use
    if scipy_special is None:
        return value
    if value is scipy_special or value is sys.modules["scipy"]:
        copy = ModuleType(value.__name__)
        for name in attributes:
            if name in vars(value):
                setattr(copy, name, stand_in(getattr(value, name), attributes))
        vars(copy)["__getattr__"] = lambda name: getattr(value, name)
        return copy
    for name in NAMES:
        if value is getattr(scipy_special, name) and not _is_registered(value):
            return _ours(name)
    return value
