"""What a hierarchical model of sums is made of.

A total is a weighted sum of *items*, which come in one or more *terms*. A *grouping factor* sorts
a term's items, or the totals, into *levels*, and a level's *random effect* multiplies them:

    cost[j]  = base[j] * exp(effects on item j)
    mean[i]  = sum over terms of exp(effects on total i) * sum_j weight[i, j] * cost[j]
               + sum_k offset[i, k] * coefficient[k]
    total[i] = mean[i] + noise, which averages 0 unless the total has a long stop; see noise.py
    effect   ~ Normal(-sd^2 / 2, sd), with one sd for each factor, so that exp(effect) averages 1

Every term has an intercept, and every item an effect of its own. A few of those are *outlying*,
with a much larger sd, so that an item may be a hundred times its like, or a hundredth.
"""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.mcmc.diagnostics import Diagnostics

NO_LEVEL, EVERY_TERM = -1, -1
# What a factor's levels are. A SLOPE has one, which is multiplied by each item's covariate.
OWN, INTERCEPT, SLOPE, ON_ITEMS, ON_TOTALS = range(5)
OUTLYING_SD = 1.5


class Factor(NamedTuple):
    name: str
    kind: int
    term: int  # or EVERY_TERM, for a factor on totals
    sd: float  # a first guess at it; or the sd itself, if it is not learnt
    learnt: bool = True
    unseen_sd: float = 0.0  # the least for a level with no data, if those differ from the rest
    outlying: float = 0.0  # a first guess at the chance that an effect is
    centre: float = 0.0  # of its effects, if it is not learnt
    kept: bool = True  # whether its draws are, as they need not be if no level will be met again


class Term(NamedTuple):
    rows: Rows  # (totals, items)
    base: Floats  # (items,)
    covariate: Floats  # (items,)


class Sums(NamedTuple):
    """How some totals are made up, in units of a typical one.

    The factors start with each term's OWN, and then each term's INTERCEPT, in the terms' order.
    """

    terms: list[Term]
    keys: list[Ints]  # for each factor, a number naming each member's level, or NO_LEVEL
    offsets: Floats  # (coefficients, totals)
    covariates: Floats  # (covariates, totals): of order 1; the noise's log scale is linear in them


class Noise(NamedTuple):
    """See noise.py."""

    scale: Floats
    weights: Floats  # of its components
    means: Floats
    sds: Floats


class Variances(NamedTuple):
    """The hyperparameters, which are estimated rather than sampled."""

    sds: Floats  # (factors,): each is the root of a variance component
    outlying: Floats  # (factors,): the chance that an effect is
    noise: Noise


class Posterior(NamedTuple):
    """Draws, taking from each lane's chain in turn along the last axis."""

    factors: list[Factor]
    first_level: Ints  # (factors + 1,)
    keys: Ints  # (levels,): those that the data has, rising within each factor
    # A level's draws of its effect are its centre plus its step times these: (levels, draws).
    codes: Ints
    centres: Floats
    steps: Floats
    coefficients: Floats  # (coefficients, draws)
    variances: Variances
    totals: int  # how many it was fitted to
    diagnostics: tuple[Diagnostics, Diagnostics]  # of the watched totals, and sums of items
    is_settled: bool  # whether the estimates of the hyperparameters had stopped moving

    @property
    def draws(self) -> int:
        return int(self.codes.shape[1])

    def effects(self, draws: slice) -> Floats:
        found: Floats = self.centres[:, None] + self.steps[:, None] * self.codes[:, draws]
        return found


def prior_centres(factors: list[Factor], sds: Floats) -> Floats:
    return np.where(
        [factor.learnt for factor in factors], -(sds**2) / 2, [factor.centre for factor in factors]
    )
