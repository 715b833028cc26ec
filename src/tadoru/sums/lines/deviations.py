"""Integrate out each unknown's own deviation from its level.

Unknowns are w = base + d, with d ~ N(0, s^2 I). The totals' likelihood is
exp(nu'Pw - w'P'TPw / 2), with T diagonal. Write nu = Ty + nu0, where nu0 belongs to the totals
whose precision is 0. Integrating d out leaves a normal likelihood of base:

    Q = (T^-1 + s^2 PP')^-1;   G = P'QP;   g = P'Q(y - s^2 PP' nu0) + P'nu0

and E[d | base] = s^2 (g - G base), Cov[d | base] = s^2 I - s^4 G. The one matrix to invert has a
row for each total, rather than for each unknown.
"""

import numpy as np
from numpy.typing import DTypeLike

from tadoru.arrays import NO_ROWS, Floats, Ints, Rows, join_rows, with_room
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.sums.lines.likelihood import Likelihood
from tadoru.sums.lines.running import to_steps, write_running
from tadoru.sums.vectors import add_scaled, row_dot, transpose

_SMALL_MATRIX = 32


@kernel
def _extend_overlaps(starts: Ints, new: Rows, steps: Rows, overlaps: Floats) -> None:
    """Fill in PP' for the sums in `new`, which are the last of `steps`."""
    ramp, added = np.empty(starts[-1]), len(new.offsets) - 1
    for row in range(added):
        write_running(starts, new, row, ramp)
        i = len(steps.offsets) - 1 - added + row
        for j in range(i + 1):
            overlaps[i, j] = overlaps[j, i] = row_dot(steps, j, ramp)


@kernel
def _scaled_system(overlaps: Floats, chosen: Ints, scales: Floats) -> Floats:
    """The lower triangle of I + s^2 T^1/2 PP' T^1/2, which is better conditioned than Q^-1."""
    system = np.zeros((len(chosen), len(chosen)), overlaps.dtype)
    for i in range(len(chosen)):
        source, target = overlaps[chosen[i]], system[i]
        for j in range(i + 1):
            target[j] = scales[i] * scales[j] * source[np.uint64(chosen[j])]
        target[i] += 1
    return system


def _invert_cholesky_factor(matrix: Floats) -> None:
    """Replace a lower triangle by L^-1, where LL' is the symmetric matrix.

    Halving turns nearly all the work into matrix products. That is as quick as LAPACK, which
    NumPy offers only in double precision, and SciPy only after a 0.15 s import.
    """
    if len(matrix) <= _SMALL_MATRIX:
        matrix[:] = np.tril(np.linalg.inv(np.linalg.cholesky(matrix)))
        return
    half = len(matrix) // 2
    top, side, bottom = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    _invert_cholesky_factor(top)
    factor = side @ top.T
    bottom -= factor @ factor.T
    _invert_cholesky_factor(bottom)
    side[:] = bottom @ -(factor @ top)
    matrix[:half, half:] = 0


@hot_kernel
def _spread_rows(
    starts: Ints, by_unknown: Rows, matrix: Floats, carry: Floats, out: Floats
) -> None:
    """out = P' matrix, as running sums down the rows. `by_unknown` is P's steps, transposed."""
    for line in range(len(starts) - 1):
        first, end = starts[line], starts[line + 1]
        # The weight on an unknown is the sum of the steps from it to the end of its line.
        carry[:] = 0
        for unknown in range(end - 1, first - 1, -1):
            for k in range(by_unknown.offsets[unknown], by_unknown.offsets[unknown + 1]):
                add_scaled(carry, by_unknown.weights[k], matrix[by_unknown.columns[k]])
            target = out[unknown]
            for j in range(len(carry)):
                target[j] = carry[j]
        for unknown in range(first + 1, end):
            add_scaled(out[unknown], 1.0, out[unknown - 1])


@kernel
def _by_unknown(steps: Rows, chosen: Ints, scales: Floats, unknowns: int) -> Rows:
    """The transpose of the chosen rows, each times its scale."""
    offsets = np.zeros(unknowns + 2, np.int64)
    for row in chosen:
        for k in range(steps.offsets[row], steps.offsets[row + 1]):
            offsets[steps.columns[k] + 2] += 1
    for unknown in range(unknowns):
        offsets[unknown + 2] += offsets[unknown + 1]
    columns, weights = np.empty(offsets[-1], np.int64), np.empty(offsets[-1])
    for i, row in enumerate(chosen):
        for k in range(steps.offsets[row], steps.offsets[row + 1]):
            slot = offsets[steps.columns[k] + 1]
            columns[slot], weights[slot] = i, scales[i] * steps.weights[k]
            offsets[steps.columns[k] + 1] += 1
    return Rows(offsets[:-1], columns, weights)


@kernel
def _sandwich(starts: Ints, by_unknown: Rows, inverse: Floats, space: Floats, out: Floats) -> None:
    """out = P' inverse P."""
    unknowns, totals = len(out), len(inverse)
    half = space[0, : unknowns * totals].reshape(unknowns, totals)
    turned = space[1, : unknowns * totals].reshape(totals, unknowns)
    _spread_rows(starts, by_unknown, inverse, np.empty(totals, out.dtype), half)
    transpose(half, turned, 0)
    _spread_rows(starts, by_unknown, turned, np.empty(unknowns, out.dtype), out)


class ObservedSums:
    """The matrix P of the sums seen so far, from which the likelihood can be rebuilt."""

    def __init__(self, starts: Ints, dtype: DTypeLike) -> None:
        self._starts = starts
        self._steps = NO_ROWS
        self._new: list[Rows] = []
        self._overlaps: Floats = np.zeros((0, 0), dtype)
        self._space: Floats = np.zeros((2, 0), dtype)  # kept, since fresh pages are slow

    def add(self, one_sum: Rows) -> None:
        self._new.append(one_sum)

    @property
    def steps(self) -> Rows:
        if self._new:
            new, self._new = join_rows(self._new), []
            self._steps = join_rows([self._steps, to_steps(self._starts, new)])
            count = len(self._steps.offsets) - 1
            self._overlaps = with_room(self._overlaps, count, count)
            _extend_overlaps(self._starts, new, self._steps, self._overlaps)
        return self._steps

    def integrate(
        self, precisions: Floats, shifts: Floats, variance: float, out: Likelihood
    ) -> None:
        """Write G and g for the diagonal T of `precisions`, nu = `shifts` and s^2 = `variance`."""
        steps, unknowns, dtype = self.steps, len(out.shift), out.shift.dtype
        chosen = np.flatnonzero(precisions)
        roots = np.sqrt(precisions[chosen])
        system = _scaled_system(self._overlaps, chosen, roots * np.sqrt(variance))
        try:
            _invert_cholesky_factor(system)
        except np.linalg.LinAlgError:
            raise InputError(f"the noise is too small beside the deviations for {dtype}") from None
        inverse = system.T @ system
        self._space = with_room(self._space, 2, unknowns * len(chosen))
        by_unknown = _by_unknown(steps, chosen, roots, unknowns)
        _sandwich(self._starts, by_unknown, inverse, self._space, out.precision)

        count = len(shifts)
        kept = np.where(precisions > 0, 0.0, shifts)  # nu0
        pushed = variance * (self._overlaps[:count, :count] @ kept.astype(dtype))[chosen]
        targets = shifts[chosen] / precisions[chosen] - pushed
        kept[chosen] = roots * (inverse @ (roots * targets).astype(dtype))
        by_unknown = _by_unknown(steps, np.arange(count), kept, unknowns)
        ones = np.ones((count, 1), dtype)
        _spread_rows(self._starts, by_unknown, ones, np.empty(1, dtype), out.shift.reshape(-1, 1))
