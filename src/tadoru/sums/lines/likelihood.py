"""The normal likelihood of the lines' values, in information form."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel


class Likelihood(NamedTuple):
    """log p(totals | base) = g'base - base'G base / 2 + constant, held as running sums."""

    precision: Floats  # (unknowns, unknowns): G, summed along both axes
    shift: Floats  # (unknowns,): g


@hot_kernel
def add_scaled(target: Floats, scale: float, row: Floats) -> None:
    """target += scale * row, in the precision of the arrays."""
    factor = target.dtype.type(scale)
    for i in range(len(target)):
        target[i] += factor * row[i]


@hot_kernel
def accumulate_lines(starts: Ints, values: Floats) -> None:
    """Turn values into running sums, in place."""
    for line in range(len(starts) - 1):
        stretch = values[starts[line] : starts[line + 1]]
        for i in range(1, len(stretch)):
            stretch[i] += stretch[i - 1]


@kernel
def add_total(
    likelihood: Likelihood,
    starts: Ints,
    unknowns: Ints,
    weights: Floats,
    total: float,
    variance: float,
) -> None:
    """G += p p' / variance and g += p total / variance, where p holds the sum's weights."""
    ramp = np.zeros_like(likelihood.shift)
    touched = np.zeros(len(starts) - 1, np.bool_)
    for k in range(len(unknowns)):
        ramp[unknowns[k]] += weights[k]
        touched[np.searchsorted(starts, unknowns[k], side="right") - 1] = True
    accumulate_lines(starts, ramp)
    add_scaled(likelihood.shift, total / variance, ramp)
    lines = np.nonzero(touched)[0]
    for row in np.nonzero(ramp)[0]:
        for line in lines:
            first, end = starts[line], starts[line + 1]
            add_scaled(likelihood.precision[row, first:end], ramp[row] / variance, ramp[first:end])
