"""Small operations on vectors and sparse rows, most of them for other kernels to inline."""

import numpy as np

from tadoru.arrays import Floats, Rows
from tadoru.compiled.kernels import hot_kernel, kernel

_TILE = 16  # columns moved at a time in a transpose: a cache line of float32


@hot_kernel
def add_scaled(target: Floats, scale: float, row: Floats) -> None:
    """target += scale * row, in the precision of the arrays."""
    factor = target.dtype.type(scale)
    for i in range(len(target)):
        target[i] += factor * row[i]


@hot_kernel
def add_product(target: Floats, left: Floats, right: Floats) -> None:
    """target += left @ right, for a few rows. Numba's own product would import scipy.linalg."""
    whole = left.shape[1] // 4 * 4
    for k in range(0, whole, 4):  # four rows for each pass over the target
        one, two, three, four = right[k], right[k + 1], right[k + 2], right[k + 3]
        for row in range(len(target)):
            out, a, b, c, d = (
                target[row],
                left[row, k],
                left[row, k + 1],
                left[row, k + 2],
                left[row, k + 3],
            )
            for i in range(len(out)):
                out[i] += a * one[i] + b * two[i] + c * three[i] + d * four[i]
    for k in range(whole, left.shape[1]):
        for row in range(len(target)):
            add_scaled(target[row], left[row, k], right[k])


@hot_kernel
def dot(one: Floats, other: Floats) -> float:
    """Over as many entries as `one` has, in its precision."""
    total = one.dtype.type(0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return np.float64(total)


@hot_kernel
def sum_of_squares(values: Floats) -> float:
    return dot(values, values)


@hot_kernel
def transpose(matrix: Floats, out: Floats, column: int) -> None:
    """Write matrix' into the top of `out`, from this column on."""
    for first in range(0, len(matrix), _TILE):
        tile = matrix[first : first + _TILE]
        for j in range(matrix.shape[1]):
            target = out[j, column + first : column + first + len(tile)]
            for i in range(len(tile)):
                target[i] = tile[i, j]


@hot_kernel
def row_dot(sums: Rows, row: int, values: Floats) -> float:
    """The value of one sum."""
    total = 0.0
    for k in range(sums.offsets[row], sums.offsets[row + 1]):
        total += sums.weights[k] * values[sums.columns[k]]
    return total


@hot_kernel
def add_rows(target: Floats, scale: float, sums: Rows, row: int, matrix: Floats) -> None:
    """target += scale * (one sum of the matrix's rows), over as many columns as target has."""
    for k in range(sums.offsets[row], sums.offsets[row + 1]):
        add_scaled(target, scale * sums.weights[k], matrix[sums.columns[k]])


@kernel
def sparse_product(sums: Rows, matrix: Floats) -> Floats:
    """sums @ matrix"""
    product = np.zeros((len(sums.offsets) - 1, matrix.shape[1]))
    for row in range(len(product)):
        add_rows(product[row], 1.0, sums, row, matrix)
    return product


@kernel
def transposed_product(sums: Rows, matrix: Floats, unknowns: int) -> Floats:
    """sums' @ matrix, where `sums` has a column for each of `unknowns`."""
    product = np.zeros((unknowns, matrix.shape[1]))
    for row in range(len(matrix)):
        for k in range(sums.offsets[row], sums.offsets[row + 1]):
            add_scaled(product[sums.columns[k]], sums.weights[k], matrix[row])
    return product
