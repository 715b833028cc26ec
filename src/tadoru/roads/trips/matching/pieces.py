"""Cut matched paths, at fixes, into pieces whose times are known."""

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import kernel

_PIECE_S = 55.0  # a minute, even if the logger's clock wanders
_LEAST_S = 30.0  # for what is left before a gap, or at a trip's end
_LEAST_M = 20.0


@kernel
def cut_pieces(seconds: Floats, metres: Floats, firsts: Ints, lasts: Ints) -> Ints:
    """(pieces, 3): the first mark, the last and the trip, given each mark's time and distance."""
    pieces, count = np.empty((len(seconds), 3), np.int64), 0
    for trip in range(len(firsts)):
        start, last = firsts[trip], lasts[trip]
        for mark in range(start + 1, last + 1):
            if mark < last:
                is_before_gap = seconds[mark + 1] - seconds[mark] >= _PIECE_S
                if (
                    seconds[mark] - seconds[start] < (_LEAST_S if is_before_gap else _PIECE_S)
                    or seconds[last] - seconds[mark] < _LEAST_S
                    or min(metres[mark] - metres[start], metres[last] - metres[mark]) < _LEAST_M
                ):
                    continue
            pieces[count, 0], pieces[count, 1], pieces[count, 2] = start, mark, trip
            start, count = mark, count + 1
    return pieces[:count]
