"""Totals of pointwise values for each group."""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import kernel

_STREAMS = 4


@kernel
def sum_by_group(values: Floats, group: Ints, groups: int) -> Floats:
    """As `np.bincount(group, values, groups)`, but quicker. Groups are numbered from 0."""
    if len(values) != len(group):
        raise ValueError("sum_by_group needs a group for each value")
    in_range = True
    for i in range(len(group)):
        in_range &= (group[i] >= 0) & (group[i] < groups)
    if not in_range:
        raise IndexError(
            "sum_by_group's groups must be numbered from 0 to one less than their count"
        )
    # Neighbours tend to share a group, and each addition to it would wait for the one before.
    totals, length = np.zeros(groups), len(values) // _STREAMS
    for i in range(length):
        for stream in range(_STREAMS):
            at = np.uint64(stream * length + i)
            totals[np.uint64(group[at])] += values[at]
    for i in range(length * _STREAMS, len(values)):
        totals[np.uint64(group[i])] += values[i]
    return totals
