"""Running sums along lines.

This package holds a vector over the unknowns as running sums that restart at each line: entry e
is the sum from the start of e's line up to and including e. A weighted sum of unknowns is then a
weighted sum of a few running sums, its *steps*: two for each stretch of line that it covers.
"""

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, kernel


@hot_kernel
def accumulate(starts: Ints, values: Floats) -> None:
    """Turn values into running sums, in place."""
    for line in range(len(starts) - 1):
        stretch, total = values[starts[line] : starts[line + 1]], 0.0
        for i in range(len(stretch)):
            total += stretch[i]
            stretch[i] = total


@hot_kernel
def write_values(starts: Ints, running: Floats, out: Floats) -> None:
    """Turn running sums back into values."""
    later, differences = running[1:], out[1:]
    for i in range(len(later)):
        differences[i] = later[i] - running[i]
    for line in range(len(starts) - 1):
        out[starts[line]] = running[starts[line]]


@hot_kernel
def write_running(starts: Ints, sums: Rows, row: int, out: Floats) -> None:
    """One row's weights, as running sums."""
    out[:] = 0
    for k in range(sums.offsets[row], sums.offsets[row + 1]):
        out[sums.columns[k]] += sums.weights[k]
    accumulate(starts, out)


@kernel
def to_steps(starts: Ints, sums: Rows) -> Rows:
    """Rewrite sums of unknowns as sums of running sums."""
    opens_line, pending = np.zeros(starts[-1], np.bool_), np.zeros(starts[-1])
    for line in range(len(starts) - 1):
        opens_line[starts[line]] = True
    most, used = 2 * len(sums.columns), 0
    offsets, columns, weights = (
        np.zeros_like(sums.offsets),
        np.empty(most, np.int64),
        np.empty(most),
    )
    for row in range(len(offsets) - 1):
        entries = range(sums.offsets[row], sums.offsets[row + 1])
        for k in entries:
            pending[sums.columns[k]] += sums.weights[k]
            if not opens_line[sums.columns[k]]:
                pending[sums.columns[k] - 1] -= sums.weights[k]
        for k in entries:
            for column in (sums.columns[k], max(sums.columns[k] - 1, 0)):
                if pending[column] != 0:
                    columns[used], weights[used], pending[column] = column, pending[column], 0.0
                    used += 1
        offsets[row + 1] = used
    return Rows(offsets, columns[:used], weights[:used])
