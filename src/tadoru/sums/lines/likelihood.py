"""The normal likelihood of the lines' values, in information form."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.lines.running import write_running
from tadoru.sums.vectors import add_scaled


class Likelihood(NamedTuple):
    """log p(totals | base) = g'base - base'G base / 2 + constant, held as running sums."""

    precision: Floats  # (unknowns, unknowns): G, summed along both axes
    shift: Floats  # (unknowns,): g


@hot_kernel
def _add_outer_product(precision: Floats, starts: Ints, ramp: Floats, scale: float) -> None:
    """precision += scale * ramp ramp', skipping the many lines that a sum does not touch."""
    for line in range(len(starts) - 1):
        first, end = starts[line], starts[line + 1]
        while first < end and ramp[first] == 0:
            first += 1
        if first < end:
            for row in range(len(ramp)):
                if ramp[row] != 0:
                    add_scaled(precision[row, first:end], scale * ramp[row], ramp[first:end])


@kernel
def add_total(
    likelihood: Likelihood, starts: Ints, sums: Rows, precision: float, shift: float
) -> None:
    """G += precision p p' and g += shift p, where p is the one row of `sums`."""
    ramp = np.empty_like(likelihood.shift)
    write_running(starts, sums, 0, ramp)
    add_scaled(likelihood.shift, shift, ramp)
    _add_outer_product(likelihood.precision, starts, ramp, precision)
