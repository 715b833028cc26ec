"""Totals of pointwise values for each group."""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import inner_kernel, kernel

_STREAMS = 8


@inner_kernel
def _add(values: Floats, group: Ints, at: int, totals: Floats) -> None:
    number = np.uint64(np.int64(group[np.uint64(at)]))  # so a negative one is too large
    if number >= np.uint64(len(totals)):
        raise IndexError(
            "sum_by_group's groups must be numbered from 0 to one less than their count"
        )
    totals[number] += values[np.uint64(at)]


@kernel
def sum_by_group(values: Floats, group: Ints, groups: int) -> Floats:
    """As `np.bincount(group, values, groups)`, but quicker. Groups are numbered from 0."""
    if len(values) != len(group):
        raise ValueError("sum_by_group needs a group for each value")
    # Neighbours tend to share a group, and each addition to it would wait for the one before.
    totals, length = np.zeros(groups), len(values) // _STREAMS
    for i in range(length):
        for stream in range(_STREAMS):
            _add(values, group, stream * length + i, totals)
    for i in range(length * _STREAMS, len(values)):
        _add(values, group, i, totals)
    return totals
