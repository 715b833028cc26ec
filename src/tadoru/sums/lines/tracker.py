"""The change-point model with bounded noise and unknown deviations, one total at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import NO_ROWS, Floats, Rows, as_rows, as_sum, with_room
from tadoru.errors import InputError
from tadoru.sums.factors import PRECISION, SHIFT, SumFactor
from tadoru.sums.lines.belief import (
    Belief,
    Focus,
    appraise,
    focus_on,
    predict_steps,
    summarise_draws,
    update,
)
from tadoru.sums.lines.chain import LineChain, LineDraws
from tadoru.sums.lines.deviations import ObservedSums
from tadoru.sums.lines.running import to_steps
from tadoru.sums.lines.sites import revise_sites
from tadoru.sums.lines.spread import SpreadModel, trace_and_curvature
from tadoru.sums.noise import Noise, likelihood_of
from tadoru.sums.priors import Normal, Uniform

_DRAWS_PER_WARMUP_SWEEP = 12
_SPARE_UPDATES = 112
# With this many draws for each line, a covariance between lines is believed by half.
_DRAWS_PER_LINE_FOR_HALF_TRUST = 4


class Appraisal(NamedTuple):
    """One entry for each sum. Seeing it through noise of variance r would cut the total variance
    of the focus by reach / (variance + r)."""

    means: Floats
    variances: Floats
    reaches: Floats


class LineTracker:
    """The model of ChangePointSums, for a caller who must act after every total.

    Deviations are uniform on ±D, and stand in the likelihood as normals of the same variance.
    `spread` is D, or a Uniform prior for it. A Uniform `prior` bounds the unknowns themselves,
    so levels keep D away from its ends.

    `observe` is a quick Kalman update of a normal approximation. `refit` revisits every total,
    samples the posterior, and starts the approximation afresh from those draws.
    """

    draws: LineDraws  # of the last refit
    _belief: Belief
    _focus: Focus

    def __init__(
        self,
        lengths: ArrayLike,
        prior: Normal | Uniform,
        spread: float | Uniform,
        *,
        split_chance: float | None = None,
        draws: int = 200,
        seed: int | None = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self._chain = LineChain(lengths, prior, split_chance, seed, dtype)
        least, greatest = (
            (spread.low, spread.high) if isinstance(spread, Uniform) else (spread, spread)
        )
        width = self._chain.prior.high - self._chain.prior.low
        if not 0 < least <= greatest < width / 2:
            raise InputError(
                f"the spread must be above 0 and under half the prior's range: {spread}"
            )
        if least < greatest and width == math.inf:
            raise InputError("the spread can be learnt only with a Uniform prior")
        self._spread_range = float(least), float(greatest)
        self._sums = ObservedSums(self._chain.starts, dtype)
        self._sites: Floats = np.zeros((0, len(SumFactor())))
        self._seen = 0
        self._sample(_checked_draws(draws), (least + greatest) / 2, (least + greatest) ** 2 / 12)

    @property
    def means(self) -> Floats:
        return self._belief.means.copy()

    @property
    def level_sds(self) -> Floats:
        """How unsure each unknown is because its level is: the part that few totals can settle."""
        return np.sqrt(self._belief.variances)

    @property
    def sds(self) -> Floats:
        """How unsure each unknown is, its own deviation included."""
        each = np.arange(self._chain.unknowns + 1)
        steps = to_steps(self._chain.starts, Rows(each, each[:-1], np.ones(len(each) - 1)))
        return np.sqrt(predict_steps(self._belief, steps)[1])

    def observe(
        self, unknowns: ArrayLike, total: float, *, noise: Noise, weights: ArrayLike = 1.0
    ) -> None:
        """Take a total of these unknowns. `noise` is Within a bound, or a normal's sd."""
        one_sum = as_sum(unknowns, weights, self._chain.unknowns)
        site = likelihood_of(total, noise)
        belief, focus = self._belief, self._focus
        if (used := belief.draws + belief.updates) == belief.factors.shape[1]:
            belief = belief._replace(factors=with_room(belief.factors, 0, used + 1))
            focus = self._focus = focus._replace(loadings=with_room(focus.loadings, used + 1, 0))
        if self._seen == len(self._sites):
            self._sites = with_room(self._sites, self._seen + 1, 0)
        self._sites[self._seen] = site
        update(belief, focus, one_sum, self._sites[self._seen])
        self._belief = belief._replace(updates=belief.updates + 1)
        self._sums.add(one_sum)
        self._seen += 1

    def refit(self, draws: int = 200, *, revision: float = 0.9) -> LineDraws:
        """Move each bounded total's stand-in this far towards its best fit, then sample."""
        draws, sites = _checked_draws(draws), self._sites[: self._seen]
        if not 0 <= revision <= 1:
            raise InputError(f"revision must be from 0 to 1, not {revision}")
        revise_sites(sites, *predict_steps(self._belief, self._sums.steps), float(revision))
        variance = float(np.mean(self.draws.spreads**2)) / 3
        self._sums.integrate(sites[:, PRECISION], sites[:, SHIFT], variance, self._chain.likelihood)
        self._sample(draws, self.draws.spreads[-1], variance)
        return self.draws

    def _sample(self, draws: int, spread: float, variance: float) -> None:
        chain, precision = self._chain, self._chain.likelihood.precision
        model = SpreadModel(
            *self._spread_range, variance, *trace_and_curvature(precision, chain.starts)
        )
        self.draws = chain.run(draws, draws // _DRAWS_PER_WARMUP_SWEEP, model, spread)
        factors = np.empty((chain.unknowns, draws + _SPARE_UPDATES), precision.dtype)
        means, variances = summarise_draws(chain.starts, self.draws.values, factors)
        trust = draws / (draws + _DRAWS_PER_LINE_FOR_HALF_TRUST * len(chain.lines.split))
        self._belief = Belief(
            chain.starts, means, variances, precision, variance, factors, draws, 0, trust
        )
        self._focus = focus_on(self._belief, NO_ROWS)

    def focus(self, sums: Rows) -> None:
        """Name the sums that matter until the next refit."""
        self._focus = focus_on(self._belief, as_rows(sums, "the unknowns", self._chain.unknowns))

    def appraise(self, sums: Rows) -> Appraisal:
        """What is believed of some sums, and what seeing each would teach about the focus."""
        checked = as_rows(sums, "the unknowns", self._chain.unknowns)
        return Appraisal(*appraise(self._belief, self._focus, checked))


def _checked_draws(draws: int) -> int:
    if draws < 2:
        raise InputError(f"a covariance needs at least 2 draws, not {draws}")
    return int(draws)
