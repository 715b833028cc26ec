"""Distributions with a vector for x or for a parameter. A matrix holds a vector in each row."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from tadoru.arrays import Floats
from tadoru.compiled.elementary import log
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.special import LOG_ROOT_TWO_PI, log_gamma, times_log
from tadoru.compiled.special import log_sum_exp as _log_sum_exp

_SIMPLEX_TOLERANCE = 1e-6  # of the sum; enough for chances that were rounded to float32


def _rows(values: Any) -> Floats:
    """A number, a vector or a matrix, as a matrix. For compiled code only."""
    raise NotImplementedError


def _compiled_rows(values: Any) -> Any:
    def refuse(values: Any) -> Floats:
        if values.size >= 0:  # always, but the return gives the function its type
            raise ValueError("this log density takes vectors, or matrices with one in each row")
        return np.empty((0, 0))

    if getattr(values, "ndim", 0) > 2:
        return refuse
    return lambda values: np.atleast_2d(np.asarray(values))


overload(_rows, strict=False)(_compiled_rows)


@hot_kernel
def _stretched(matrix: Floats, row: int, column: int) -> float:
    """An entry, where a single row or column stands for all."""
    return float(matrix[row * (matrix.shape[0] > 1), column * (matrix.shape[1] > 1)])


@hot_kernel
def _check_fits(parameter: Floats, x: Floats) -> None:
    if parameter.shape[0] not in (1, x.shape[0]) or parameter.shape[1] not in (1, x.shape[1]):
        raise ValueError("the arrays given to a log density differ in length")


@hot_kernel
def _any_infinite(matrix: Floats) -> bool:
    found = False
    for value in matrix.flat:
        found |= math.isinf(value)
    return found


@hot_kernel
def _off_simplex(vector: Floats) -> bool:
    total, negative = 0.0, False
    for value in vector:
        total += value
        negative |= value < 0
    return negative or abs(total - 1) > _SIMPLEX_TOLERANCE


@kernel
def each_multivariate_normal(x: Any, mean: Any, covariance: Any) -> Floats:
    points, means, matrix = _rows(x), _rows(mean), _rows(covariance)
    count, size = points.shape
    _check_fits(means, points)
    if matrix.shape != (size, size):
        raise ValueError("the covariance must have a row and a column for each entry of x")
    # Cholesky's method, with each x - mean as one more row, which comes out whitened.
    factor, values = np.empty((size + 1, size)), np.empty(count)
    constant = -size * LOG_ROOT_TWO_PI
    for i in range(size + count):
        row, point, squares = min(i, size), i - size, 0.0
        for j in range(min(i + 1, size)):
            rest = matrix[i, j] if i < size else points[point, j] - _stretched(means, point, j)
            for k in range(j):
                rest -= factor[row, k] * factor[j, k]
            factor[row, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
            squares += factor[row, j] ** 2
        if i < size:
            constant -= log(factor[i, i])
            continue
        values[point] = constant - 0.5 * squares
        if math.isnan(values[point]):
            given = points[point : point + 1]
            overflowed = math.isfinite(constant) and not np.isnan(given.sum() + means.sum())
            if overflowed or _any_infinite(given) or _any_infinite(means) or _any_infinite(matrix):
                values[point] = -math.inf
    return values


@kernel
def each_dirichlet(x: Any, concentration: Any) -> Floats:
    points, shapes = _rows(x), _rows(concentration)
    _check_fits(shapes, points)
    values = np.empty(len(points))
    for i, point in enumerate(points):
        value, total, valid = 0.0, 0.0, True
        for j in range(len(point)):
            shape = _stretched(shapes, i, j)
            value += times_log(shape - 1, float(point[j])) - log_gamma(shape)
            total += shape
            valid &= (shape >= 0) & (not math.isnan(point[j]))
        value += log_gamma(total)
        if not valid and not math.isinf(total):
            values[i] = math.nan
        else:
            values[i] = -math.inf if _off_simplex(point) or math.isnan(value) else value
    return values


@kernel
def _each_category(x: Any, table: Floats, logits: np.bool_) -> Floats:
    labels = np.asarray(x).ravel()
    if len(table) not in (1, len(labels)):
        raise ValueError("give one row of chances or logits, or a row for each entry of x")
    values, log_total = np.empty(len(labels)), 0.0
    for i, label in enumerate(labels):
        row = table[min(i, len(table) - 1)]
        if i < len(table):
            if logits:
                log_total = _log_sum_exp(row)
            elif _any_infinite(row):
                log_total = math.inf
            else:
                log_total = math.nan if _off_simplex(row) else 0.0 * row.sum()
        if math.isinf(log_total):
            values[i] = -math.inf
        elif 0 <= label < len(row) and label == int(label):
            weight = float(row[int(label)])
            values[i] = (weight if logits else log(weight)) - log_total
        else:
            values[i] = math.nan if math.isnan(label + log_total) else -math.inf
    return values


@kernel
def each_categorical(x: Any, chances: Any) -> Floats:
    return _each_category(x, _rows(chances), np.bool_(False))


@kernel
def each_categorical_logit(x: Any, logits: Any) -> Floats:
    return _each_category(x, _rows(logits), np.bool_(True))


@kernel
def multivariate_normal(x: Any, mean: Any, covariance: Any) -> float:
    """Only the lower triangle is read; NaN if it is not positive definite."""
    return float(each_multivariate_normal(x, mean, covariance).sum())


@kernel
def dirichlet(x: Any, concentration: Any) -> float:
    """x sums to 1. The density is that of all its entries but one."""
    return float(each_dirichlet(x, concentration).sum())


@kernel
def categorical(x: Any, chances: Any) -> float:
    """x holds labels from 0. `chances` sums to 1: one vector, or a row for each label."""
    return float(each_categorical(x, chances).sum())


@kernel
def categorical_logit(x: Any, logits: Any) -> float:
    """The chances are in proportion to exp(logits), so a logit of -inf rules its label out."""
    return float(each_categorical_logit(x, logits).sum())


@kernel
def log_sum_exp(values: Any) -> float:
    """log(sum(exp(values))) with no overflow, of an array, a tuple or a list."""
    return _log_sum_exp(np.asarray(values).ravel())
