"""The front door for estimating unknowns from noisy sums."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import (
    Floats,
    Ints,
    Rows,
    as_number,
    as_sum,
    identity_rows,
    interval_ends,
    whole_number,
)
from tadoru.errors import InputError
from tadoru.mcmc.driver import CHAINS, MOST_CHAINS, chosen_seed
from tadoru.progress import long_block
from tadoru.sums.appraisal import Appraisal, BoundedAppraisal
from tadoru.sums.factors import HIGH, LOW
from tadoru.sums.noise import Noise, add_noise, blur_of, likelihood_of, noise_variance
from tadoru.sums.noisy.centre import normal_means
from tadoru.sums.noisy.inference import Inference
from tadoru.sums.noisy.inputs import (
    bounds,
    difference,
    likelihoods,
    matrix_rows,
    moderate_rows,
    prior_terms,
)
from tadoru.sums.noisy.posterior import SumsPosterior
from tadoru.sums.noisy.questions import Format, find_questions
from tadoru.sums.noisy.samplers import Point
from tadoru.sums.noisy.spread import RootSpread, SolvedSpread, Spread
from tadoru.sums.priors import Prior
from tadoru.sums.vectors import sparse_product

if TYPE_CHECKING:
    from tadoru.mcmc.run import Run

MOST_UNKNOWNS = 100_000
MOST_PAIRED = 10_000  # unknowns, for a call that needs a number for each pair: 800 MB
MOST_DRAWN_VALUES = 250_000_000  # in one reading: 2 GB

_MOST_SEARCHED = 10_000_000  # weights in the questions that one call tries
_PLANNING_DRAWS = 1000  # where there is no fit
_MOST_SOLVED = 2000  # unknowns, for a search on an exact covariance
_FIT_ESS = 100.0  # the normal fit's means are seldom off by a tenth of an sd
# With this many unknowns times terms or fewer, these sweeps take a fraction of a millisecond.
_TINY_MODEL, _TINY_MODEL_SWEEPS = 400, 1000
_WARMUP_DRAWS = 25


class NoisySums:
    """The posterior of `unknowns` numbers, given noisy weighted sums of them and comparisons.

    `prior` is one for all, or a list with one each. The same seed and calls give the same results,
    unless a budget is in milliseconds. A call that raises changes nothing.

    For each new observation, the fitted normal looks again at `revisits` priors and observations,
    and at any whose sum has moved by 4 / `revisits` sds.
    """

    def __init__(
        self,
        unknowns: int,
        prior: Prior | Sequence[Prior],
        *,
        seed: int | None = None,
        progress: bool = True,
        revisits: int = 40,
    ) -> None:
        self.unknowns = whole_number(unknowns, "the number of unknowns", 1, MOST_UNKNOWNS)
        self._rng, self._progress = np.random.default_rng(chosen_seed(seed)), progress
        revisits = whole_number(revisits, "revisits", 1)
        self._posterior = SumsPosterior(prior_terms(self.unknowns, prior), self._rng, revisits)
        self._focus = identity_rows(self.unknowns)
        self._inference: Inference | None = None

    @property
    def observations(self) -> int:
        """How many totals, comparisons and bounds have been taken."""
        return self._posterior.store.count - self.unknowns - self._posterior.couplings

    def __repr__(self) -> str:
        return f"<NoisySums: {self.unknowns:,} unknowns, {self.observations:,} observations>"

    def observe(
        self, unknowns: ArrayLike, total: float, *, noise: Noise, weights: ArrayLike = 1.0
    ) -> None:
        """Take a total of these unknowns. `noise` is Within a bound, or a normal's sd."""
        factor = np.array([likelihood_of(total, noise)], np.float64)
        self._posterior.add(as_sum(unknowns, weights, self.unknowns), factor)

    def observe_many(
        self, matrix: Any, totals: ArrayLike, *, noise: Noise | Sequence[Noise] | Floats
    ) -> None:
        """Take a total for each row of weights in a dense or sparse matrix."""
        sums = matrix_rows(matrix, self.unknowns)
        self._posterior.add(sums, likelihoods(totals, noise, len(sums.offsets) - 1))

    def compare(self, greater: ArrayLike, lesser: ArrayLike, *, noise: float | None = None) -> None:
        """Take it that the sum of the first unknowns exceeds that of the second.

        That is certain, unless normal noise of sd `noise` was added to their difference.
        """
        self._bound(difference(greater, lesser, self.unknowns), 0.0, math.inf, noise)

    def compare_many(self, matrix: Any, *, noise: float | None = None) -> None:
        """Likewise, that each row's weighted sum is above 0."""
        self.bound_many(matrix, low=0.0, noise=noise)

    def tie(
        self, one: ArrayLike, other: ArrayLike, *, within: float, noise: float | None = None
    ) -> None:
        """Take it that two sums, with any noise, differ by less than `within`."""
        if not 0 < (width := as_number(within, "within")) < math.inf:
            raise InputError(f"a tie needs a finite width above 0, not {within}")
        self._bound(difference(one, other, self.unknowns), -width, width, noise)

    def bound(
        self,
        unknowns: ArrayLike,
        *,
        low: float = -math.inf,
        high: float = math.inf,
        weights: ArrayLike = 1.0,
        noise: float | None = None,
    ) -> None:
        """Take it that a sum, with any noise, is above `low`, or below `high`, or both."""
        self._bound(as_sum(unknowns, weights, self.unknowns), low, high, noise)

    def bound_many(
        self,
        matrix: Any,
        *,
        low: ArrayLike = -math.inf,
        high: ArrayLike = math.inf,
        noise: float | None = None,
    ) -> None:
        """Likewise, for each row's weighted sum. A bound is one for all, or one each."""
        self._bound(matrix_rows(matrix, self.unknowns), low, high, noise)

    def estimate(self, *, sweeps: int | None = None, milliseconds: float | None = None) -> Floats:
        """The posterior means, brought up to date from a warm start.

        The chains make `sweeps` more between them, or run for `milliseconds`, whichever ends first.
        Budgets add up until the next observation, and the answer tends to the exact one as they do.
        """
        most = math.inf if sweeps is None else whole_number(sweeps, "sweeps", 0)
        seconds = math.inf if milliseconds is None else _checked_time(milliseconds) / 1000
        deadline, posterior = time.perf_counter() + seconds, self._posterior
        fit = posterior.fitted()
        if posterior.normal:
            return fit.means.copy() if fit else normal_means(posterior.terms, posterior.inside)
        if min(most, seconds) == math.inf and fit:
            tiny = self.unknowns * posterior.store.count <= _TINY_MODEL
            if not (tiny or self._sampled):
                return self._within_priors(fit.means)
            most = 0 if self._sampled else _TINY_MODEL_SWEEPS
        with long_block(self._progress):
            if min(most, seconds) < math.inf:
                self._current().spend(most, deadline)
            else:
                self._current().converge()
        means, ess = self._current().means()
        if fit is None:
            self._current().monitor.warn_if_unconverged(stacklevel=2)
            return means
        return self._within_priors(fit.means + ess / (ess + _FIT_ESS) * (means - fit.means))

    def draws(self, count: int = 400, *, approximate: bool = False) -> Floats:
        """(count, unknowns): checked draws, which are kept until the next observation.

        `approximate` ones come at once from a fitted normal, if there is one, and may stray past a
        bound.
        """
        return self._draws(count, approximate)

    def interval(
        self, level: float = 0.9, *, count: int = 400, approximate: bool = False
    ) -> tuple[Floats, Floats]:
        """The low and the high ends of each unknown's credible interval, from `count` draws."""
        ends, draws = interval_ends(level, "level"), self._draws(count, approximate)
        low, high = np.quantile(draws, ends, axis=0, method="weibull")  # which covers as it says
        return low, high

    def predict(
        self,
        unknowns: ArrayLike,
        *,
        weights: ArrayLike = 1.0,
        noise: Noise | None = None,
        count: int = 400,
        approximate: bool = False,
    ) -> Floats:
        """Draws of a weighted sum; or, given `noise`, of the total that would be seen of it."""
        one_sum = as_sum(unknowns, weights, self.unknowns)
        if noise is not None:
            likelihood_of(1.0, noise)  # to refuse it before anything is drawn
        sums = self._draws(count, approximate)[:, one_sum.columns] @ one_sum.weights
        return sums if noise is None else add_noise(self._rng, sums, noise)

    def covariance(self, *, count: int = 2000, approximate: bool = False) -> Floats:
        """(unknowns, unknowns), from `count` draws; or, if `approximate`, from any normal fit."""
        whole_number(self.unknowns, "for a covariance, the unknowns", 1, MOST_PAIRED)
        whole_number(count, "count", 2)
        if (approximate or self._posterior.normal) and (fit := self._posterior.fitted()):
            return RootSpread(fit.means, fit.root).covariance()
        return RootSpread.of_draws(self._draws(count, False)).covariance()

    def focus(self, matrix: Any) -> None:
        """Name the sums that matter, one in each row. Until then, every unknown matters alike."""
        sums = moderate_rows(matrix, self.unknowns)
        if not np.count_nonzero(sums.weights):
            raise InputError("the focus is empty: it needs a sum with a weight that is not 0")
        self._focus = sums._replace(weights=sums.weights.copy())

    def appraise(self, matrix: Any) -> Appraisal:
        """What is believed of each row's sum, and what asking of it would teach about the focus."""
        sums, spread = moderate_rows(matrix, self.unknowns), self._spread(searching=False)
        means = sparse_product(sums, spread.means.reshape(-1, 1))[:, 0]
        appraisal = BoundedAppraisal(means, *spread.variances_and_reaches(sums, self._focus))
        appraisal.ranges = self._posterior.ranges().of(sums)
        return appraisal

    def suggest_comparisons(
        self, count: int = 1, *, noise: float | None = None, most: int | None = None, tries: int = 8
    ) -> Ints:
        """(count, unknowns): comparisons that would teach much about the focus, if all are asked.

        A row has 1 for one side and -1 for the other, and no more than `most` of them in all.
        Each is the best of `tries` local searches.
        """
        whole_number(self.unknowns, "for a comparison, the unknowns", 2)
        most = self._most(most, 2)
        return self._suggest(
            Format(True, most, blur_of(noise) ** 2, 0.0, noise is None), count, tries
        )

    def suggest_totals(
        self, count: int = 1, *, noise: Noise, most: int | None = None, tries: int = 8
    ) -> Ints:
        """Likewise, for totals. A row has 1 for each unknown that is in the sum."""
        most = self._most(most, 1)
        return self._suggest(Format(False, most, *noise_variance(noise), False), count, tries)

    def sample(
        self,
        draws: int = 2000,
        *,
        chains: int = CHAINS,
        warmup: int | None = None,
        thin: int = 1,
        workers: int | None = None,
        seed: int | None = None,
        progress: bool | None = None,
    ) -> "Run":
        """A run like that of `tadoru.sample`, with one parameter `x`. Each chain starts warm."""
        from tadoru.mcmc.fixed import FixedTarget  # slow to import, and a contest has no use for it
        from tadoru.mcmc.parameters import Layout

        whole_number(chains, "chains", 1, MOST_CHAINS)
        shown = self._progress if progress is None else progress
        with long_block(shown):
            inference = self._current()
            starts = list(map(Point, inference.draws(chains)))
        if warmup is None:
            warmup = 0 if self._posterior.normal else _WARMUP_DRAWS
        return FixedTarget(inference.monitor.chains.sampler, starts, workers).run(
            Layout({"x": (self.unknowns,)}),
            draws,
            warmup=warmup,
            thin=whole_number(thin, "thin", 1) * inference.monitor.sweeps_per_draw,
            seed=chosen_seed(self._rng if seed is None else seed),
            progress=shown,
        )

    @property
    def _sampled(self) -> bool:
        return self._inference is not None and self._inference.terms is self._posterior.terms

    def _current(self) -> Inference:
        if self._inference is None or not self._sampled:
            self._inference = Inference(self._posterior, self._rng, self._inference)
        return self._inference

    def _bound(self, sums: Rows, low: ArrayLike, high: ArrayLike, noise: float | None) -> None:
        self._posterior.add(sums, bounds(low, high, noise, len(sums.offsets) - 1))

    def _most(self, most: int | None, least: int) -> int:
        return min(
            self.unknowns, self.unknowns if most is None else whole_number(most, "most", least)
        )

    def _spread(self, *, searching: bool) -> Spread:
        posterior = self._posterior
        if fit := posterior.fitted():
            return RootSpread(fit.means, fit.root)
        if posterior.normal and not (searching and self.unknowns > _MOST_SOLVED):
            return SolvedSpread(posterior.terms, posterior.inside)
        # A search favours what its draws overrate, so it has other draws than an appraisal.
        draws = self._draws((1 + searching) * _PLANNING_DRAWS, False, stacklevel=4 + searching)
        return RootSpread.of_draws(draws[-_PLANNING_DRAWS:])

    def _suggest(self, form: Format, count: int, tries: int) -> Ints:
        whole_number(self.unknowns, "for a suggestion, the unknowns", 1, MOST_PAIRED)
        count, tries = whole_number(count, "count", 1), whole_number(tries, "tries", 1)
        whole_number(count * tries, "count times tries", 1, _MOST_SEARCHED // self.unknowns)
        spread, answered = self._spread(searching=True), self._posterior.ranges().answered(count)
        return find_questions(self._rng, spread, self._focus, form, answered, count, tries)

    def _draws(self, count: int, approximate: bool, stacklevel: int = 3) -> Floats:
        whole_number(count, "count", 1, MOST_DRAWN_VALUES // self.unknowns)
        if approximate and (fit := self._posterior.fitted()):
            return fit.means + self._rng.standard_normal((count, self.unknowns)) @ fit.root.T
        with long_block(self._progress):
            draws = self._current().draws(count)
        if not self._posterior.normal:
            self._current().monitor.warn_if_unconverged(stacklevel)
        return draws

    def _within_priors(self, values: Floats) -> Floats:
        priors = self._posterior.terms.factors[: self.unknowns]
        return values.clip(priors[:, LOW], priors[:, HIGH])


def _checked_time(milliseconds: float) -> float:
    if not 0 <= as_number(milliseconds, "milliseconds") < math.inf:
        raise InputError(f"milliseconds must be finite, and 0 or more, not {milliseconds!r}")
    return float(milliseconds)
