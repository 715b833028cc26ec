"""The front door for estimating unknowns from noisy sums."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Rows, as_sum, whole_number
from tadoru.errors import InputError
from tadoru.sums.factors import HIGH, LOW, Factor
from tadoru.sums.noise import Noise, add_noise, likelihood_of
from tadoru.sums.noisy.follower import DIRECTION_WORK, Follower
from tadoru.sums.noisy.inputs import likelihoods, matrix_rows, prior_factors
from tadoru.sums.noisy.moves import normal_means
from tadoru.sums.noisy.posterior import MOST_FITTED, Posterior
from tadoru.sums.priors import Prior

if TYPE_CHECKING:
    from tadoru.mcmc.run import Run

MOST_UNKNOWNS = 100_000
MOST_DRAWN_VALUES = 250_000_000  # in one reading: 2 GB

_POSITIVE = np.array([Factor(low=0.0)], np.float64)
# The normal fit's means are seldom off by a tenth of an sd, so they count as this many draws.
_FIT_WORTH = 100.0
_UNFITTED_WORTH = 25.0  # draws behind a large model's default estimate
# Beside a fit, a default estimate makes the sweeps that this much work buys, if they are enough.
_DEFAULT_WORK, _FEWEST_SWEEPS = 300_000, 100
_WARMUP_DRAWS = 100
_DRAWS_PER_INDEPENDENT_ONE = 3


class NoisySums:
    """The posterior of `unknowns` numbers, given noisy weighted sums of them and comparisons.

    `prior` is one for all, or a list with one each. The same seed and calls give the same results,
    unless a budget is in milliseconds. A call that raises changes nothing.
    """

    def __init__(
        self, unknowns: int, prior: Prior | Sequence[Prior], *, seed: int | None = None
    ) -> None:
        self.unknowns = whole_number(unknowns, "the number of unknowns", 1, MOST_UNKNOWNS)
        self._rng = np.random.default_rng(None if seed is None else whole_number(seed, "seed", 0))
        self._posterior = Posterior(prior_factors(self.unknowns, prior), self._rng)
        self._chain = Follower(self._posterior, self._rng)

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

        The chain makes `sweeps` more, or runs for `milliseconds`, whichever ends first. Budgets
        add up until the next observation, and the answer tends to the exact one as they grow.
        """
        most = math.inf if sweeps is None else whole_number(sweeps, "sweeps", 0)
        seconds = math.inf if milliseconds is None else _checked_time(milliseconds) / 1000
        posterior, chain, fit = self._posterior, self._chain, self._posterior.fitted()
        if posterior.normal:
            if fit is None:
                posterior.inside = normal_means(self._rng, posterior.terms, posterior.inside)
            return (fit.means if fit else posterior.inside).copy()
        if min(most, seconds) < math.inf:
            chain.advance(most, seconds)
        elif fit is None:
            chain.settle()
            chain.advance(
                math.ceil((_UNFITTED_WORTH - chain.worth) * chain.sweeps_per_draw), seconds
            )
        elif not chain.worth:
            affordable = _DEFAULT_WORK // (self.unknowns * (posterior.store.count + DIRECTION_WORK))
            if affordable >= _FEWEST_SWEEPS:
                chain.advance(affordable, seconds)
        if fit is None:
            return chain.means
        share, priors = chain.worth / (chain.worth + _FIT_WORTH), posterior.terms.factors
        means = fit.means + share * (chain.means - fit.means)
        return means.clip(priors[: self.unknowns, LOW], priors[: self.unknowns, HIGH])

    def draws(self, count: int = 400, *, approximate: bool = False) -> Floats:
        """(count, unknowns): nearly independent draws, which are kept until the next observation.

        `approximate` ones come at once from a fitted normal, and may stray past a bound.
        """
        whole_number(count, "count", 1, MOST_DRAWN_VALUES // self.unknowns)
        if not approximate:
            return self._chain.draws(count)
        if (fit := self._posterior.fitted()) is None:
            raise InputError(f"approximate draws are for up to {MOST_FITTED} unknowns")
        return fit.means + self._rng.standard_normal((count, self.unknowns)) @ fit.root.T

    def interval(
        self, level: float = 0.9, *, count: int = 400, approximate: bool = False
    ) -> tuple[Floats, Floats]:
        """The low and the high ends of each unknown's central interval, from `count` draws."""
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, such as 0.9, not {level}")
        draws, ends = self.draws(count, approximate=approximate), [(1 - level) / 2, (1 + level) / 2]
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
        sums = self.draws(count, approximate=approximate)[:, one_sum.columns] @ one_sum.weights
        return sums if noise is None else add_noise(self._rng, sums, noise)

    def sample(
        self,
        draws: int = 2000,
        *,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        workers: int | None = None,
        seed: int | None = None,
        progress: bool = True,
    ) -> "Run":
        """A run like that of `tadoru.sample`, with one parameter `x`. Each chain starts warm."""
        from tadoru.mcmc.sampling import sample
        from tadoru.sums.noisy.steps import SumsStep

        starts = self._chain.draws(whole_number(chains, "chains", 1, 10_000))
        sweeps = math.ceil(self._chain.sweeps_per_draw / _DRAWS_PER_INDEPENDENT_ONE)
        if warmup is None:
            warmup = 0 if self._posterior.normal else _WARMUP_DRAWS
        return sample(
            None,
            starts,
            steps=SumsStep(self._chain.mover, sweeps),
            chains=chains,
            draws=draws,
            warmup=warmup,
            thin=thin,
            workers=workers,
            seed=int(self._rng.integers(2**63)) if seed is None else seed,
            progress=progress,
        )


def _checked_time(milliseconds: float) -> float:
    if not (isinstance(milliseconds, Real) and 0 <= milliseconds < math.inf):
        raise InputError(f"milliseconds must be finite, and 0 or more, not {milliseconds!r}")
    return float(milliseconds)
