"""The front door for estimating unknowns from noisy sums."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Rows, as_number, as_sum, interval_ends, whole_number
from tadoru.errors import InputError
from tadoru.mcmc.driver import CHAINS, MOST_CHAINS, chosen_seed
from tadoru.progress import long_block
from tadoru.sums.factors import HIGH, LOW, SumFactor
from tadoru.sums.noise import Noise, add_noise, likelihood_of
from tadoru.sums.noisy.centre import normal_means
from tadoru.sums.noisy.inference import Inference
from tadoru.sums.noisy.inputs import likelihoods, matrix_rows, prior_factors
from tadoru.sums.noisy.posterior import SumsPosterior
from tadoru.sums.noisy.samplers import Point
from tadoru.sums.priors import Prior

if TYPE_CHECKING:
    from tadoru.mcmc.run import Run

MOST_UNKNOWNS = 100_000
MOST_DRAWN_VALUES = 250_000_000  # in one reading: 2 GB

_POSITIVE = np.array([SumFactor(low=0.0)], np.float64)
_FIT_ESS = 100.0  # the normal fit's means are seldom off by a tenth of an sd
# With this many unknowns times terms or fewer, these sweeps take a fraction of a millisecond.
_TINY_MODEL, _TINY_MODEL_SWEEPS = 400, 1000
_WARMUP_DRAWS = 25


class NoisySums:
    """The posterior of `unknowns` numbers, given noisy weighted sums of them and comparisons.

    `prior` is one for all, or a list with one each. The same seed and calls give the same results,
    unless a budget is in milliseconds. A call that raises changes nothing.
    """

    def __init__(
        self,
        unknowns: int,
        prior: Prior | Sequence[Prior],
        *,
        seed: int | None = None,
        progress: bool = True,
    ) -> None:
        self.unknowns = whole_number(unknowns, "the number of unknowns", 1, MOST_UNKNOWNS)
        self._rng, self._progress = np.random.default_rng(chosen_seed(seed)), progress
        self._posterior = SumsPosterior(prior_factors(self.unknowns, prior), self._rng)
        self._inference: Inference | None = None

    @property
    def observations(self) -> int:
        """How many totals and comparisons have been taken."""
        return self._posterior.store.count - self.unknowns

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

    def compare(self, greater: ArrayLike, lesser: ArrayLike) -> None:
        """Take it as certain that the sum of the first unknowns exceeds that of the second."""
        one, other = as_sum(greater, 1.0, self.unknowns), as_sum(lesser, -1.0, self.unknowns)
        columns = np.concatenate([one.columns, other.columns])
        weights = np.concatenate([one.weights, other.weights])
        self._posterior.add(Rows(one.offsets + other.offsets, columns, weights), _POSITIVE)

    def compare_many(self, matrix: Any) -> None:
        """Take it as certain that each row's weighted sum is above 0."""
        sums = matrix_rows(matrix, self.unknowns)
        self._posterior.add(sums, _POSITIVE.repeat(len(sums.offsets) - 1, axis=0))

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
        """(count, unknowns): nearly independent draws, which are kept until the next observation.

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

    def _draws(self, count: int, approximate: bool) -> Floats:
        whole_number(count, "count", 1, MOST_DRAWN_VALUES // self.unknowns)
        if approximate and (fit := self._posterior.fitted()):
            return fit.means + self._rng.standard_normal((count, self.unknowns)) @ fit.root.T
        with long_block(self._progress):
            draws = self._current().draws(count)
        if not self._posterior.normal:
            self._current().monitor.warn_if_unconverged(stacklevel=3)
        return draws

    def _within_priors(self, values: Floats) -> Floats:
        priors = self._posterior.terms.factors[: self.unknowns]
        return values.clip(priors[:, LOW], priors[:, HIGH])


def _checked_time(milliseconds: float) -> float:
    if not 0 <= as_number(milliseconds, "milliseconds") < math.inf:
        raise InputError(f"milliseconds must be finite, and 0 or more, not {milliseconds!r}")
    return float(milliseconds)
