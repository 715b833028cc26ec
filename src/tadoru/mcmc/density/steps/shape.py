"""What an adaptive step learns in warm-up: the posterior's centre, shape and tail weight.

All of it concerns the stretched parameters u, written as u = centre + axes' z so that z has no
correlation and unit spread. `axes` is the transpose of a Cholesky factor.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.density.steps.unbounded import from_line, line_slope, to_line

# Entries of Shape.numbers.
STRIDE, TAIL, REPEATS, EFFORT, COUNT, MOVES, RADIUS_SUM, RADIUS_SQUARES = range(8)
_NUMBERS, _VECTORS = 8, 12

_TOO_SHORT_FOR_VECTORS = 16  # entries of an axis
_FIRST_TAIL = 8.0
_NEAR = 2.5  # as a ratio of sds, and as a distance in sds
_HEAVIEST_TAIL, _LIGHTEST_TAIL = 4.0, 24.0
AXIS_STRIDE = 2.4  # the best step along one axis of a standard normal (Gelman, Roberts and Gilks)


class Shape(NamedTuple):
    """Views of a step's memory."""

    numbers: Floats
    centre: Floats
    strides: Floats  # for moves along one axis
    jumps: Floats  # this window's summed squared moves along each axis
    total: Floats  # this window's sum of z
    free: Floats  # u now
    white: Floats  # z now
    new_free: Floats
    new_white: Floats
    last_seen: Floats  # the position that `free` and `white` were worked out for
    low: Floats  # the bounds that u stretches, which may lie outside the true ones
    high: Floats
    cubes: Floats  # this window's sum of (u - centre)^3
    axes: Floats  # (size * size,), by rows; upper triangular
    products: Floats  # (size * size,): this window's sum of z z'; upper triangle


@hot_kernel
def view_shape(memory: Floats, n: int) -> Shape:
    v = memory[_NUMBERS:]
    return Shape(
        memory[:_NUMBERS],
        v[:n],
        v[n : 2 * n],
        v[2 * n : 3 * n],
        v[3 * n : 4 * n],
        v[4 * n : 5 * n],
        v[5 * n : 6 * n],
        v[6 * n : 7 * n],
        v[7 * n : 8 * n],
        v[8 * n : 9 * n],
        v[9 * n : 10 * n],
        v[10 * n : 11 * n],
        v[11 * n : 12 * n],
        v[12 * n : (12 + n) * n],
        v[(12 + n) * n :],
    )


def initial_shape(size: int) -> Floats:
    memory = np.zeros(_NUMBERS + (_VECTORS + 2 * size) * size)
    shape: Shape = view_shape.py_func(memory, size)  # type: ignore[attr-defined]
    shape.numbers[[STRIDE, TAIL, REPEATS]] = 1 / math.sqrt(size), _FIRST_TAIL, size
    shape.strides[:], shape.last_seen[:], shape.axes[:: size + 1] = 1.0, math.nan, 1.0
    return memory


@hot_kernel
def add_axis(shape: Shape, axis: int, amount: float, free: Floats) -> None:
    """free += amount * axes[axis]"""
    row = np.uint64(axis * len(free))  # unsigned, and no slices: most blocks are tiny
    for i in range(np.uint64(axis), np.uint64(len(free))):
        free[i] += amount * shape.axes[row + np.uint64(i)]


@hot_kernel
def colour(shape: Shape) -> None:
    """Work the proposed u out from the proposed z."""
    size = np.uint64(len(shape.free))
    few = min(size, np.uint64(_TOO_SHORT_FOR_VECTORS))
    for k in range(size):
        free = shape.centre[k]
        for axis in range(size - few, k + np.uint64(1)):
            free += shape.new_white[axis] * shape.axes[axis * size + k]
        shape.new_free[k] = free
    for axis in range(len(shape.free) - _TOO_SHORT_FOR_VECTORS):
        add_axis(shape, axis, shape.new_white[axis], shape.new_free)


@hot_kernel
def whiten(shape: Shape) -> None:
    """Work z out from u."""
    white, size = shape.white, len(shape.white)
    for i in range(size):
        white[i] = shape.free[i] - shape.centre[i]
    for axis in range(size):
        amount = white[axis] / shape.axes[axis * size + axis]
        add_axis(shape, axis, -amount, white)
        white[axis] = amount


@hot_kernel
def note_position(shape: Shape) -> None:
    """Add z to the window."""
    white, size, radius = shape.white, len(shape.white), 0.0
    for i in range(size):
        row, here = np.uint64(i * size), white[i]
        for j in range(np.uint64(i), np.uint64(size)):
            shape.products[row + j] += here * white[j]
        shape.total[i] += white[i]
        shape.cubes[i] += (shape.free[i] - shape.centre[i]) ** 3
        radius += white[i] ** 2
    shape.numbers[COUNT] += 1
    shape.numbers[RADIUS_SUM] += radius
    shape.numbers[RADIUS_SQUARES] += radius * radius


@hot_kernel
def _variance(shape: Shape, axis: int) -> float:
    count, size = shape.numbers[COUNT], len(shape.white)
    return float(shape.products[axis * size + axis] / count - (shape.total[axis] / count) ** 2)


@hot_kernel
def _effective_draws(shape: Shape, axis: int) -> float:
    """The window's worth along an axis, from how far it jumped, were it a first-order process."""
    variance = _variance(shape, axis)
    if not variance > 0:
        return 0.0
    moves = shape.numbers[MOVES]
    return float(moves / max(4 * variance * moves / shape.jumps[axis] - 1, 1.0))


@hot_kernel
def moves_per_independent_draw(shape: Shape) -> float:
    """Along the window's slowest axis."""
    least = math.inf
    for axis in range(len(shape.white)):
        least = min(least, _effective_draws(shape, axis))
    return float(shape.numbers[MOVES] / least)


@hot_kernel
def clear_window(shape: Shape) -> None:
    shape.numbers[COUNT:] = 0
    shape.jumps[:] = 0
    shape.total[:] = 0
    shape.cubes[:] = 0
    shape.products[:] = 0


@hot_kernel
def _factorise(matrix: Floats, size: int) -> None:
    """Replace an upper triangle by R, where R'R is the matrix."""
    for k in range(size):
        pivot_row = matrix[k * size : (k + 1) * size]
        pivot = math.sqrt(pivot_row[k])
        for j in range(k, size):
            pivot_row[j] /= pivot
        for i in range(k + 1, size):
            row, source = matrix[i * size + i : (i + 1) * size], pivot_row[i:]
            for j in range(len(row)):
                row[j] -= pivot_row[i] * source[j]


@hot_kernel
def _to_covariance(shape: Shape) -> None:
    """Turn `products` into z's covariance, shrinking correlations that may be chance."""
    size, count, variances = len(shape.white), shape.numbers[COUNT], shape.new_white
    worth = squares = 0.0
    for i in range(size):
        worth += _effective_draws(shape, i) / size
        variances[i] = max(_variance(shape, i), 0.0)
    for i in range(size):
        for j in range(i + 1, size):
            covariance = (
                shape.products[i * size + j] / count - shape.total[i] * shape.total[j] / count**2
            )
            shape.products[i * size + j] = covariance
            squares += covariance**2 / max(variances[i] * variances[j], 1e-300)
    # Between two independent axes, a squared correlation averages about 1 / (2 * worth).
    chance = size * (size - 1) / 2 / min(2 * worth, count)
    kept = min(max(1 - chance / squares, 0.0), 1 - 1 / count) if squares > 0 else 0.0
    for i in range(size):
        # An axis is at least as wide as its steps show, however little the window moved along it.
        floor = 0.25 * (shape.strides[i] / AXIS_STRIDE) ** 2
        shape.products[i * size + i] = max(variances[i], floor)
        for j in range(i + 1, size):
            shape.products[i * size + j] *= kept


@hot_kernel
def _free_variance(shape: Shape, k: int) -> float:
    """Of parameter k's u, under the fit."""
    variance = 0.0
    for axis in range(k + 1):
        variance += shape.axes[axis * len(shape.free) + k] ** 2
    return variance


@hot_kernel
def refit(shape: Shape) -> bool:
    """Take the window's mean and covariance as the new fit. Say if the old one was near them."""
    size, count, factor = len(shape.white), shape.numbers[COUNT], shape.products
    _to_covariance(shape)
    _factorise(factor, size)
    usable = near = True
    for i in range(size):
        near &= 1 / _NEAR < factor[i * size + i] < _NEAR and abs(shape.total[i]) < _NEAR * count
        usable &= 0 < factor[i * size + i] * shape.axes[i * size + i] < math.inf
    if usable:
        moved = shape.new_white
        moved[:] = 0
        for axis in range(size):
            add_axis(shape, axis, shape.total[axis] / count, moved)
        for i in range(size):  # row i of the product needs only the old rows from i on
            row = shape.new_free
            row[:] = 0
            for k in range(i, size):
                add_axis(shape, k, factor[i * size + k], row)
            for j in range(size):
                shape.axes[i * size + j] = row[j]
        for k in range(size):
            shape.centre[k] += moved[k]
            shape.cubes[k] -= count * moved[k] * (3 * _free_variance(shape, k) + moved[k] ** 2)
        shape.strides[:] = AXIS_STRIDE
        whiten(shape)
    return usable and near


@hot_kernel
def refit_tail(shape: Shape) -> None:
    """Match Student's t to the window's kurtosis (Mardia's), erring towards heavier tails."""
    size, count = len(shape.white), shape.numbers[COUNT]
    kurtosis = shape.numbers[RADIUS_SQUARES] * count / shape.numbers[RADIUS_SUM] ** 2
    excess = kurtosis * size / (size + 2) - 1  # 2 / (degrees of freedom - 4), for Student's t
    tail = 3 + 1 / excess if excess > 0 else math.inf
    shape.numbers[TAIL] = min(max(tail, _HEAVIEST_TAIL), _LIGHTEST_TAIL + size)


@hot_kernel
def move_bounds(shape: Shape, k: int, low: float, high: float) -> None:
    """Stretch parameter k between other bounds, carrying the fit over to first order."""
    size, middle = len(shape.free), from_line(shape.centre[k], shape.low[k], shape.high[k])[0]
    ratio = line_slope(middle, low, high) / line_slope(middle, shape.low[k], shape.high[k])
    if low < middle < high and 0 < ratio < math.inf:
        shape.centre[k] = to_line(middle, low, high)
        for axis in range(k + 1):
            shape.axes[axis * size + k] *= ratio
    shape.low[k], shape.high[k] = low, high


@hot_kernel
def ease_bounds(shape: Shape, k: int) -> None:
    """Move parameter k's bounds outward, by about the gap that a fifth of its draws fall within.

    Where the density stays positive up to a bound, a logarithm draws that end out into a long
    curved tail, in which chains stick. Stretching from a little further out keeps it short.
    """
    low, high = shape.low[k], shape.high[k]
    if high == math.inf if shape.cubes[k] > 0 else low == -math.inf:
        return  # u's longer tail is the one with no bound, as a scale's often is
    # A finite density gives an sd of about 1.2 at most. Beyond that it piles up at the bound, and
    # needs the logarithm.
    sd = math.sqrt(_free_variance(shape, k))
    reach = sd * max(0.6, 1 + 3 * (sd - 1.2))
    if low > -math.inf:
        low -= from_line(shape.centre[k] - reach, shape.low[k], shape.high[k])[0] - low
    if high < math.inf:
        high += high - from_line(shape.centre[k] + reach, shape.low[k], shape.high[k])[0]
    move_bounds(shape, k, low, high)
