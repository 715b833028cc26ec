"""What a built-in solver can show of its posterior."""

from typing import NamedTuple, Protocol

from tadoru.ahc003.protocol import Solver
from tadoru.arrays import Floats, Ints


class Belief(NamedTuple):
    means: Floats  # of each edge
    sds: Floats
    splits: Ints  # (draws, lines): edges on the first level; all of them if there is only one
    spreads: Floats | None  # draws of D, if the solver learns it


class OpenSolver(Solver, Protocol):
    path: Ints  # the edges whose total comes next; `answer` sets it, and so may a replay

    def belief(self) -> Belief: ...
