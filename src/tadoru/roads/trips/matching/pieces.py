"""Cut matched paths, at fixes, into pieces whose times are known."""

import numpy as np

from tadoru.arrays import Flags, Floats, Ints
from tadoru.compiled.kernels import kernel

_PIECE_S = 55.0  # a minute, even if the logger's clock wanders
_LEAST_S = 30.0  # for what is left before a gap, or at a trip's end
_LEAST_M = 20.0
_UNDER_WAY_M = 25.0  # from where it stood, beyond a fix's error


def timed_marks(seconds: Floats, metres: Floats, outer: Ints, rests: Flags) -> tuple[Ints, Floats]:
    """The first and last marks of each path between which the vehicle was surely under way.

    It set off at some time between a fix at rest and the next, so that step teaches nothing. Also
    gives the marks' times, with each rest's moved to suit the speed of the rest of its path.
    """
    inner, (first, last) = outer.copy(), outer.T
    onward = metres.searchsorted(metres[first] + _UNDER_WAY_M)
    back = metres.searchsorted(metres[last] - _UNDER_WAY_M, "right") - 1
    inner[rests] = np.column_stack([onward, back]).clip(outer[:, :1], outer[:, 1:])[rests]
    (took,), (went,) = np.diff(seconds[inner]).T, np.diff(metres[inner]).T
    inner[went < _LEAST_M] = outer[went < _LEAST_M, :1]
    pace = (took / went.clip(_LEAST_M))[:, None]
    reckoned = seconds[inner] + pace * (metres[outer] - metres[inner])
    seconds = seconds.copy()
    seconds[outer] = reckoned.clip(seconds[outer[:, :1]], seconds[outer[:, 1:]])
    return inner, seconds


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
