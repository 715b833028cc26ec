"""The change-point model with bounded noise and unknown deviations, one total at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import NO_ROWS, Floats, Rows, as_rows, as_sum, identity_rows, with_room
from tadoru.errors import InputError
from tadoru.mcmc.driver import CHAINS, chosen_seed
from tadoru.progress import showing_progress
from tadoru.sums.factors import PRECISION, SHIFT, SumFactor
from tadoru.sums.lines.deviations import ObservedSums
from tadoru.sums.lines.ensemble import (
    Ensemble,
    Focus,
    appraise,
    focus_on,
    predict_steps,
    summarise_draws,
    update,
)
from tadoru.sums.lines.inference import LineInference
from tadoru.sums.lines.posterior import LineDraws, before_any_totals
from tadoru.sums.lines.running import to_steps
from tadoru.sums.lines.sites import match_windows, revise_sites
from tadoru.sums.lines.spread import SpreadModel, trace_and_curvature
from tadoru.sums.noise import Noise, likelihood_of
from tadoru.sums.priors import Normal, Uniform

_DRAWS_PER_WARMUP_SWEEP = 12
_SPARE_UPDATES = 112
# With this many draws for each line, a covariance between lines is believed by half.
_DRAWS_PER_LINE_FOR_HALF_TRUST = 4
# An update uses up some of one of the draws' degrees of freedom. Past this share, they are too sure.
_USABLE_SHARE = 0.1
_REVISION = 0.9


class Appraisal(NamedTuple):
    """One entry for each sum. Seeing it through noise of variance r would cut the total variance
    of the focus by reach / (variance + r), where its *reach* is its summed squared covariance with
    the focus."""

    means: Floats
    variances: Floats
    reaches: Floats


class LineTracker:
    """The model of ChangePointSums, for a caller who must act after every total.

    Deviations are uniform on ±D, and stand in the likelihood as normals of the same variance.
    `spread` is D, or a Uniform prior for it. A Uniform `prior` bounds the unknowns themselves,
    so levels keep D away from its ends.

    `observe` is a quick Kalman update of a normal approximation. `refit` revisits every total,
    samples the posterior, and starts the approximation afresh from those draws. Once the updates
    have asked more of the draws than they can tell, the next reading refits first.

    With `chains=1`, a refit makes only the cheap sweep, is not checked, and comes only when called.
    """

    draws: LineDraws  # of the last refit
    _ensemble: Ensemble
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
        chains: int = CHAINS,
        progress: bool = True,
    ) -> None:
        least, greatest = (
            (spread.low, spread.high) if isinstance(spread, Uniform) else (spread, spread)
        )
        model = SpreadModel(float(least), float(greatest), (least + greatest) ** 2 / 12, 0.0, 0.0)
        self._posterior = before_any_totals(lengths, prior, split_chance, model, dtype)
        width = self._posterior.prior.high - self._posterior.prior.low
        if not 0 < least <= greatest < width / 2:
            raise InputError(
                f"the spread must be above 0 and under half the prior's range: {spread}"
            )
        if least < greatest and width == math.inf:
            raise InputError("the spread can be learnt only with a Uniform prior")
        rng = np.random.default_rng(chosen_seed(seed))
        self._inference = LineInference(self._posterior, chains, rng)
        self._checked, self._progress = chains > 1, progress
        self._unknowns = len(self._posterior.likelihood.shift)
        self._sums = ObservedSums(self._posterior.starts, dtype)
        self._sites: Floats = np.zeros((0, len(SumFactor())))
        self._seen = self._refitted = 0  # totals
        self._focused, self._spare = NO_ROWS, 0.0  # the latter in degrees of freedom
        self._sample(_checked_draws(draws), stacklevel=2)

    @property
    def means(self) -> Floats:
        return self._current().means.copy()

    @property
    def level_sds(self) -> Floats:
        """How unsure each unknown is because its level is: the part that few totals can settle."""
        return np.sqrt(self._current().variances)

    @property
    def sds(self) -> Floats:
        """How unsure each unknown is, its own deviation included."""
        steps = to_steps(self._posterior.starts, identity_rows(self._unknowns))
        return np.sqrt(predict_steps(self._current(), steps)[1])

    def observe(
        self, unknowns: ArrayLike, total: float, *, noise: Noise, weights: ArrayLike = 1.0
    ) -> None:
        """Take a total of these unknowns. `noise` is Within a bound, or a normal's sd."""
        one_sum = as_sum(unknowns, weights, self._unknowns)
        site = likelihood_of(total, noise)
        if self._seen == len(self._sites):
            self._sites = with_room(self._sites, self._seen + 1, 0)
        self._sites[self._seen] = site
        if self._spare >= 0:
            self._update(one_sum, self._sites[self._seen])
        self._sums.add(one_sum)
        self._seen += 1

    def refit(self, draws: int = 200, *, revision: float = _REVISION) -> LineDraws:
        """Move each bounded total's site this far towards its best fit, then sample."""
        if not 0 <= revision <= 1:
            raise InputError(f"revision must be from 0 to 1, not {revision}")
        draws, self._focused = _checked_draws(draws), NO_ROWS
        self._refit(draws, float(revision), stacklevel=2)
        return self.draws

    def focus(self, sums: Rows) -> None:
        """Name the sums that matter until the next call of `refit`."""
        self._focused = as_rows(sums, "the unknowns", self._unknowns)
        self._focus = focus_on(self._ensemble, self._focused)

    def appraise(self, sums: Rows) -> Appraisal:
        """What is believed of some sums, and what seeing each would teach about the focus."""
        checked, ensemble = as_rows(sums, "the unknowns", self._unknowns), self._current()
        return Appraisal(*appraise(ensemble, self._focus, checked))

    def _current(self) -> Ensemble:
        if self._spare < 0:
            self._refit(self._ensemble.draws, _REVISION, stacklevel=3)
        return self._ensemble

    def _update(self, one_sum: Rows, site: Floats) -> None:
        ensemble, focus = self._ensemble, self._focus
        if (used := ensemble.draws + ensemble.updates) == ensemble.factors.shape[1]:
            ensemble = ensemble._replace(factors=with_room(ensemble.factors, 0, used + 1))
            focus = self._focus = focus._replace(loadings=with_room(focus.loadings, used + 1, 0))
        self._spare -= update(ensemble, focus, one_sum, site)
        self._ensemble = ensemble._replace(updates=ensemble.updates + 1)

    def _refit(self, draws: int, revision: float, stacklevel: int) -> None:
        sites = self._sites[: self._seen]
        if self._spare < 0:  # the new sites were matched to a poor approximation, or not at all
            match_windows(sites[self._refitted :])
        else:
            revise_sites(sites, *predict_steps(self._ensemble, self._sums.steps), revision)
        variance, (starts, likelihood, *_) = (
            float(np.mean(self.draws.spreads**2)) / 3,
            self._posterior,
        )
        self._sums.integrate(sites[:, PRECISION], sites[:, SHIFT], variance, likelihood)
        trace, curvature = trace_and_curvature(likelihood.precision, starts)
        model = self._posterior.spread._replace(variance=variance, trace=trace, curvature=curvature)
        self._posterior = self._posterior._replace(spread=model)
        self._sample(draws, stacklevel + 1)

    def _sample(self, draws: int, stacklevel: int) -> None:
        posterior, warmup = self._posterior, draws // _DRAWS_PER_WARMUP_SWEEP
        starts, precision = posterior.starts, posterior.likelihood.precision
        with showing_progress(self._progress):
            self.draws = self._inference.draw(posterior, draws, warmup, stacklevel + 1)
        factors = np.empty((self._unknowns, draws + _SPARE_UPDATES), precision.dtype)
        means, variances = summarise_draws(starts, self.draws.values, factors)
        trust = draws / (draws + _DRAWS_PER_LINE_FOR_HALF_TRUST * (len(starts) - 1))
        self._ensemble = Ensemble(
            starts, means, variances, precision, posterior.spread.variance, factors, draws, 0, trust
        )
        self._focus = focus_on(self._ensemble, self._focused)
        self._refitted = self._seen
        self._spare = _USABLE_SHARE * draws if self._checked else math.inf


def _checked_draws(draws: int) -> int:
    if draws < 2:
        raise InputError(f"a covariance needs at least 2 draws, not {draws}")
    return int(draws)
