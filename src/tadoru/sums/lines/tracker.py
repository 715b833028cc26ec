"""The change-point model with everything bounded, followed one total at a time."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import Floats, Rows, with_room
from tadoru.errors import InputError
from tadoru.sums.lines.belief import Belief, appraise, focus_on, predict_steps, summarise_draws, update
from tadoru.sums.lines.chain import LineChain, LineDraws
from tadoru.sums.lines.deviations import ObservedSums
from tadoru.sums.lines.spread import SpreadModel, trace_and_curvature
from tadoru.sums.noise import Within
from tadoru.sums.priors import Uniform
from tadoru.sums.sites import revise_sites

_NO_SUMS = Rows(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0))
T = dict(step=0.6, agree=0.05, negligible=0.02, warm=0.1)


class LineTracker:
    def __init__(self, lengths, bounds, spread, *, draws=200, seed=None, dtype=np.float64) -> None:
        self._chain = LineChain(lengths, bounds, seed, dtype)
        self._spread_prior = spread
        self._spread = (spread.low + spread.high) / 2
        self._deviation_variance = self._spread**2 / 3
        others = np.arange(self._chain.splittable)
        self._whole_log_odds = np.log((others[::-1] + T["agree"]) / (others + T["agree"]))
        self._sums = ObservedSums(self._chain.starts, dtype)
        self._sites: Floats = np.zeros((0, 4))
        self._seen = 0
        self._factors: Floats = np.zeros((self._chain.unknowns, 0), dtype)
        self._sample(draws)

    @property
    def means(self): return self._belief.means

    @property
    def variances(self): return self._belief.variances

    def observe(self, unknowns, total, *, noise, weights=1.0):
        one_sum = self._chain.checked_sum(unknowns, weights)
        window = noise.window(total)
        belief, focus = self._belief, self._focus
        if belief.draws + belief.updates == self._factors.shape[1]:
            self._factors = with_room(self._factors, 0, self._factors.shape[1] + 1)
            belief = belief._replace(factors=self._factors)
        if belief.updates == len(focus.gains):
            self._focus = focus._replace(gains=with_room(focus.gains, belief.updates + 16, 0))
        if self._seen == len(self._sites):
            self._sites = with_room(self._sites, self._seen + 1, 4)
        self._sites[self._seen] = *update(belief, self._focus, one_sum, *window), *window
        self._belief = belief._replace(updates=belief.updates + 1)
        self._sums.add(one_sum)
        self._seen += 1

    def refit(self, draws):
        sites = self._sites[: self._seen]
        means, variances = predict_steps(self._belief, self._sums.steps)
        revise_sites(sites, means, variances, T["step"])
        precisions, shifts = sites[:, 0].copy(), sites[:, 1].copy()
        weak = precisions * (sites[:, 3] - sites[:, 2]) ** 2 / 12 < T["negligible"]
        shifts[weak] -= precisions[weak] * means[weak]
        precisions[weak] = 0
        sites[:, 0], sites[:, 1] = precisions, shifts
        self._deviation_variance = float(np.mean(self.draws.spreads**2) / 3)
        self._sums.integrate(precisions, shifts, self._deviation_variance, self._chain.likelihood)
        return self._sample(draws)

    def _sample(self, draws):
        chain = self._chain
        model = SpreadModel(
            float(self._spread_prior.low), float(self._spread_prior.high), self._deviation_variance,
            *trace_and_curvature(chain.likelihood.precision, chain.starts),
        )
        self.draws = chain.run(draws, int(draws * T["warm"]), self._whole_log_odds, model, self._spread)
        self._spread = self.draws.spreads[-1]
        self._factors = with_room(self._factors, 0, draws + 1)
        means, variances = summarise_draws(chain.starts, self.draws.values, self._factors)
        self._belief = Belief(chain.starts, means, variances, chain.likelihood.precision, self._deviation_variance, self._factors, draws, 0)
        self.focus(_NO_SUMS)
        return self.draws

    def focus(self, sums):
        self._focus = focus_on(self._belief, sums)

    def appraise(self, sums):
        return appraise(self._belief, self._focus, sums)
