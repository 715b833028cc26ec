"""The change-point model with bounded noise and unknown deviations, one total at a time."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import (
    NO_ROWS,
    Floats,
    Rows,
    as_number,
    as_rows,
    as_sum,
    identity_rows,
    interval_ends,
    whole_number,
    with_room,
)
from tadoru.errors import InputError
from tadoru.interrupts import safe_interrupts
from tadoru.mcmc.driver import chosen_seed
from tadoru.mcmc.verdict import ConvergenceWarning
from tadoru.progress import long_block
from tadoru.sums.appraisal import Appraisal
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
# With this many draws for each line, a covariance between lines is believed by half. That
# steadies the means over many updates, but leaves the sds too small, so only a contest does it.
_DRAWS_PER_LINE_FOR_HALF_TRUST = 4
# The draws are too sure once updates have cut variances by more than this for each, in logs.
_INFORMATION_PER_DRAW = 0.02
_REVISION = 0.9
# The likelihood is right only near the deviations' variance that it was built with. So it is built
# again until the log of that variance moves by less than this.
_SETTLED_VARIANCE, _MOST_SPREAD_FITS = 0.2, 6
# Sites are revised again until none would move its sum by this many sds.
_SETTLED_MISFIT, _MOST_REVISIONS = 0.75, 12


class LineTracker:
    """The model of ChangePointSums, for a caller who must act after every total.

    Deviations are uniform on ±D, and stand in the likelihood as normals of the same variance.
    `spread` is D, or a Uniform prior for it. A Uniform `prior` bounds the unknowns themselves,
    so levels keep D away from its ends.

    `observe` is a quick Kalman update of a normal approximation. `refit` revisits every total,
    samples the posterior, and starts the approximation afresh from those draws. Once the updates
    have asked more of the draws than they can tell, the next reading refits first.

    With `checked=False`, a refit comes only when called, and is one chain's cheap sweeps, unjudged.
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
        checked: bool = True,
        progress: bool = True,
    ) -> None:
        ends = (spread.low, spread.high) if isinstance(spread, Uniform) else (spread, spread)
        least, greatest = (as_number(end, "the spread") for end in ends)
        model = SpreadModel(least, greatest, (least + greatest) ** 2 / 12, 0.0, 0.0)
        self._posterior = before_any_totals(lengths, prior, split_chance, model, dtype)
        width = self._posterior.prior.high - self._posterior.prior.low
        if not 0 < least <= greatest < width / 2:
            raise InputError(
                f"the spread must be above 0 and under half the prior's range: {spread}"
            )
        if least < greatest and width == math.inf:
            raise InputError("the spread can be learnt only with a Uniform prior")
        rng = np.random.default_rng(chosen_seed(seed))
        self._inference = LineInference(self._posterior, checked, rng)
        self._checked, self._progress = checked, progress
        self._unknowns = len(self._posterior.likelihood.shift)
        self._sums = ObservedSums(self._posterior.starts, dtype)
        self._sites: Floats = np.zeros((0, len(SumFactor())))
        self._seen = self._refitted = 0  # totals
        self._focused, self._spare = NO_ROWS, 0.0  # the information that updates may yet add
        with long_block(progress):
            self._sample(whole_number(draws, "draws", 2), stacklevel=2)

    @property
    def means(self) -> Floats:
        return self._current().means.copy()

    @property
    def level_sds(self) -> Floats:
        """How unsure each unknown is because its level is: the part that few totals can settle."""
        return np.sqrt(self._current().variances)

    @property
    @safe_interrupts()
    def sds(self) -> Floats:
        """How unsure each unknown is, its own deviation included."""
        steps = to_steps(self._posterior.starts, identity_rows(self._unknowns))
        return np.sqrt(predict_steps(self._current(), steps)[1])

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and the high ends of each unknown's credible interval.

        It has the shape of the last refit's draws, moved and scaled to `means` and `sds`.
        """
        ends, ensemble = interval_ends(level, "level"), self._current()
        own = np.sqrt(np.maximum(self.sds**2 - ensemble.variances, 0))  # given the levels
        values = np.random.default_rng(0).normal(self.draws.values, own)  # the same at each call
        scores = (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)
        both = self.means + self.sds * np.quantile(scores, ends, axis=0, method="weibull")
        low, high = both.clip(self._posterior.prior.low, self._posterior.prior.high)
        return low, high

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
        if not 0 <= as_number(revision, "revision") <= 1:
            raise InputError(f"revision must be from 0 to 1, not {revision}")
        draws, self._focused = whole_number(draws, "draws", 2), NO_ROWS
        with long_block(self._progress):
            self._refit(draws, float(revision), stacklevel=2)
        return self.draws

    @safe_interrupts()
    def focus(self, sums: Rows) -> None:
        """Name the sums that matter until the next call of `refit`."""
        self._focused = as_rows(sums, "the unknowns", self._unknowns)
        self._focus = focus_on(self._ensemble, self._focused)

    @safe_interrupts()
    def appraise(self, sums: Rows) -> Appraisal:
        """What is believed of some sums, and what seeing each would teach about the focus."""
        checked, ensemble = as_rows(sums, "the unknowns", self._unknowns), self._current()
        return Appraisal(*appraise(ensemble, self._focus, checked))

    def _current(self) -> Ensemble:
        if self._spare < 0:
            with long_block(self._progress):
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
        followed = self._refitted + self._ensemble.updates  # totals that the ensemble allows for
        means, variances = predict_steps(self._ensemble, self._sums.steps)
        revise_sites(self._sites, means[:followed], variances[:followed], revision)
        match_windows(self._sites[followed : self._seen])
        self._sample_with_sites(draws, stacklevel + 1)
        if self._checked and revision:
            self._settle_sites(draws, revision, stacklevel + 1)

    def _settle_sites(self, draws: int, revision: float, stacklevel: int) -> None:
        for _ in range(_MOST_REVISIONS):
            sites, moments = self._sites.copy(), predict_steps(self._ensemble, self._sums.steps)
            if revise_sites(sites, *moments, revision) < _SETTLED_MISFIT:
                return
            self._sites = sites
            self._sample_with_sites(draws, stacklevel + 1)
        warnings.warn(
            "NOT CONVERGED: the draws do not yet fit the totals' bounded noise. Refit again, "
            "and check that no total lies outside the bound that was given",
            ConvergenceWarning,
            stacklevel=stacklevel + 1,
        )

    def _sample_with_sites(self, draws: int, stacklevel: int) -> None:
        self._spare = -1.0 if self._checked else math.inf  # in case of Ctrl-C
        for _ in range(_MOST_SPREAD_FITS if self._checked else 1):
            variance = self._deviation_variance()
            self._rebuild_likelihood(variance)
            self._sample(draws, stacklevel + 1)
            if abs(math.log(self._deviation_variance() / variance)) < _SETTLED_VARIANCE:
                return

    def _deviation_variance(self) -> float:
        return float(np.mean(self.draws.spreads**2)) / 3

    def _rebuild_likelihood(self, variance: float) -> None:
        sites, posterior = self._sites[: self._seen], self._posterior
        self._sums.integrate(sites[:, PRECISION], sites[:, SHIFT], variance, posterior.likelihood)
        trace, curvature = trace_and_curvature(posterior.likelihood.precision, posterior.starts)
        model = posterior.spread._replace(variance=variance, trace=trace, curvature=curvature)
        self._posterior = posterior._replace(spread=model)

    def _sample(self, draws: int, stacklevel: int) -> None:
        posterior, warmup = self._posterior, draws // _DRAWS_PER_WARMUP_SWEEP
        starts, precision = posterior.starts, posterior.likelihood.precision
        self.draws = self._inference.draw(posterior, draws, warmup, stacklevel + 1)
        factors = np.empty((self._unknowns, draws + _SPARE_UPDATES), precision.dtype)
        means, variances = summarise_draws(starts, self.draws.values, factors)
        trust = draws / (draws + _DRAWS_PER_LINE_FOR_HALF_TRUST * (len(starts) - 1))
        trust = 1.0 if self._checked else trust
        self._ensemble = Ensemble(
            starts, means, variances, precision, posterior.spread.variance, factors, draws, 0, trust
        )
        self._focus = focus_on(self._ensemble, self._focused)
        self._refitted = self._seen
        self._spare = _INFORMATION_PER_DRAW * draws if self._checked else math.inf
