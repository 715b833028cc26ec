"""What a built-in solver can show of its posterior."""

from typing import NamedTuple, Protocol

import numpy as np

from tadoru.ahc003.contest.rules import EDGES, GREATEST_D, LEAST_D, LINE_LENGTH, LINES
from tadoru.ahc003.protocol import Solver
from tadoru.arrays import Floats, Ints, interval_ends

INTERVAL = 0.9  # of D's credible interval
# On fewer totals, one short chain keeps to whichever M it is near, and is often sure and wrong.
FEWEST_TOTALS_FOR_M = 40
_QUANTILES = (interval_ends(INTERVAL)[0], 0.5, interval_ends(INTERVAL)[1])


class ParameterBelief(NamedTuple):
    totals: int  # that these rest on
    spread: Floats  # D: the low end of its credible interval, its median, and the high end
    two_levels: float | None  # the chance that M = 2, if the draws can tell it


class Belief(NamedTuple):
    means: Floats  # of each edge
    sds: Floats
    splits: Floats  # the chance that a line's first level ends with each edge
    parameters: ParameterBelief | None  # if the solver learns them


class OpenSolver(Solver, Protocol):
    path: Ints  # the edges whose total comes next; `answer` sets it, and so may a replay

    def belief(self) -> Belief: ...


def split_chances(splits: Ints) -> Floats:
    """From draws of how many edges take each line's first level: (draws, lines)."""
    last_edges = splits - 1 + LINE_LENGTH * np.arange(LINES)
    return np.bincount(last_edges.ravel(), minlength=EDGES) / len(splits)


def prior_split_chances(two_levels: float) -> Floats:
    places = LINE_LENGTH - 1
    return np.tile([*[two_levels / places] * places, 1 - two_levels], LINES)


def prior_belief(means: Floats, sds: Floats) -> Belief:
    """The generator's own D, M and splits, which need no draws."""
    spread = np.quantile([LEAST_D, GREATEST_D], _QUANTILES)
    return Belief(means, sds, prior_split_chances(0.5), ParameterBelief(0, spread, 0.5))


def sampled_belief(
    means: Floats, sds: Floats, splits: Ints, spreads: Floats, totals: int
) -> Belief:
    """From draws of the splits and of D, given this many totals."""
    # A new draw falls between two such quantiles with just the chance that they name.
    spread = np.quantile(spreads, _QUANTILES, method="weibull")
    two_levels = float(np.mean((splits < LINE_LENGTH).sum(axis=1) > LINES / 2))
    parameters = ParameterBelief(
        totals, spread, two_levels if totals >= FEWEST_TOTALS_FOR_M else None
    )
    return Belief(means, sds, split_chances(splits), parameters)
