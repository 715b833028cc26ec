"""Sample one posterior of noisy sums, by the cheapest method whose draws pass the verdict."""

import math
from functools import cached_property

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.mcmc.driver import CHAINS, Chains, Sampler, generators
from tadoru.mcmc.monitor import Monitor, interleaved
from tadoru.mcmc.verdict import Standard
from tadoru.progress import announcing
from tadoru.sums.noisy.centre import Centre, find_centre
from tadoru.sums.noisy.normal import TOO_SHARP, IllConditionedError
from tadoru.sums.noisy.posterior import SumsPosterior
from tadoru.sums.noisy.samplers import DirectSampler, GibbsSampler, HamiltonianSampler, Point
from tadoru.sums.noisy.starts import repaired, starts_about
from tadoru.sums.noisy.trajectories import EXPECTED_TRAJECTORIES, Trajectories

DRAWS_PER_CHAIN = 100
# A typical unknown's draws are then nearly independent. The least is low because, among thousands
# of unknowns, some read several times too low by chance.
STANDARD = Standard(least_ess=20, median_ess=160)

# Seconds of one core, as the samplers reckon them.
_GIBBS_ONLY_S, _GIBBS_BUDGET_S, _BUDGET_S = 0.3, 60.0, 900.0
_VALUES_AT_ONCE = 2**20  # when draws are only summed


class Inference:
    """It belongs to the terms as they are now. `earlier` is that of fewer, for a warm start."""

    def __init__(
        self, posterior: SumsPosterior, rng: Generator, earlier: "Inference | None"
    ) -> None:
        self._posterior, self._rng = posterior, rng
        self.terms, self._fit = posterior.terms, posterior.fitted_inside()
        self._rngs: list[Generator] = earlier._rngs if earlier else generators(rng, CHAINS)
        self._settled: bool = False  # on a method
        self._total, self._summed = np.zeros_like(posterior.inside), 0  # since convergence
        self._kept: Floats = np.empty((0, len(self._total)))
        starts = self._starts(earlier)
        if not posterior.normal:
            self._begin(GibbsSampler(self.terms, self._fit), starts)
        elif self._fit:
            self._begin(DirectSampler(self._fit), starts)
        else:
            self._begin_trajectories(starts)

    @cached_property
    def _centre(self) -> Centre | None:
        with announcing("Finding the posterior's centre"):
            return find_centre(self.terms, self._posterior.inside)

    @cached_property
    def _trajectories(self) -> Trajectories | None:
        try:
            return Trajectories(self.terms, self._centre) if self._centre else None
        except IllConditionedError:
            return None

    def _starts(self, earlier: "Inference | None") -> Floats:
        if fit := self._fit:
            offsets: Floats = self._rng.standard_normal((CHAINS, len(fit.means))) @ fit.root.T
            return starts_about(self.terms, fit.means, offsets)
        states = earlier.monitor.chains.states if earlier else ()
        kept = [
            point for one in states if (point := repaired(self.terms, one.position)) is not None
        ]
        return np.array(kept) if len(kept) == CHAINS else self._starts_about_the_centre()

    def _starts_about_the_centre(self) -> Floats:
        if self._centre is None:  # rounding hid it, so spread out as far as the bounds allow
            spread = self._rng.standard_normal((CHAINS, len(self._total))) * self.terms.prior_sds
            return starts_about(self.terms, self._posterior.inside, spread)
        point, normal = self._centre
        offsets = normal.displacements(normal.random_gradients(self._rng, CHAINS)).T
        return starts_about(self.terms, point, offsets)

    def _begin(self, sampler: Sampler[Point], starts: Floats) -> None:
        states = [Point(start.copy()) for start in starts]
        chains = Chains(sampler, self._rngs, states)
        # An unknown that is in no sum mixes at once, and would hide the slow ones from a median.
        touched = self._posterior.touched.nonzero()[0]
        standard = STANDARD._replace(median_over=touched) if len(touched) else STANDARD
        self.monitor = Monitor(chains, standard, DRAWS_PER_CHAIN, sampler.size)

    def _begin_trajectories(self, starts: Floats) -> None:
        if self._trajectories is None:
            raise IllConditionedError(TOO_SHARP)
        self._trajectories.prepare()
        self._begin(HamiltonianSampler(self._trajectories, len(self._total)), starts)
        self._settled = True

    def _trajectories_s(self) -> float:
        """What changing to them would cost."""
        if self._settled or self._trajectories is None:
            return math.inf
        return self._trajectories.prepare_s + EXPECTED_TRAJECTORIES * self._trajectories.move_s

    def converge(self) -> None:
        """Gibbs sweeps go on while they look cheaper than trajectories would be."""
        if not (self._settled or self.monitor.converge(_GIBBS_ONLY_S)):
            cost_s = self._trajectories_s()
            if cost_s < _BUDGET_S and not self.monitor.converge(cost_s):
                self._begin_trajectories(self._starts_about_the_centre())
        self.monitor.converge(_BUDGET_S if self._settled else _GIBBS_BUDGET_S, last_resort=True)

    def spend(self, sweeps: float, deadline: float) -> None:
        """Share a budget among the chains, for the sake of `means`. One limit may be infinite."""
        each = float(np.ceil(sweeps / CHAINS))
        while each > 0:
            monitor, before = self.monitor, self.monitor.chains.sweeps
            if monitor.verdict.converged:
                length = int(min(each, _VALUES_AT_ONCE // (CHAINS * len(self._total)) + 1))
                draws = monitor.chains.draw(length, 1, deadline)
                self._total += draws.sum(axis=(0, 1))
                self._summed += CHAINS * draws.shape[1]
            elif monitor.spent_s > _GIBBS_ONLY_S and monitor.spent_s > self._trajectories_s():
                self._begin_trajectories(self._starts_about_the_centre())
                continue
            else:
                monitor.lengthen(each, deadline)
            if monitor.chains.sweeps == before:
                return
            each -= monitor.chains.sweeps - before

    def means(self) -> tuple[Floats, float]:
        """Of the draws so far, and the effective sample size behind a typical one."""
        monitor = self.monitor
        draws = monitor.draws if monitor.draws.size else self.positions[:, None]
        sweeps = monitor.thin * math.prod(draws.shape[:2])
        means = (sweeps * draws.mean(axis=(0, 1)) + self._total) / (sweeps + self._summed)
        return means, monitor.verdict.median_ess * (1 + self._summed / sweeps)

    @property
    def positions(self) -> Floats:
        return np.array([state.position for state in self.monitor.chains.states])

    def draws(self, count: int) -> Floats:
        """Nearly independent draws. Those already made are used again."""
        if not len(self._kept):
            if self._posterior.normal:  # every draw is exact, so there is nothing to judge
                self._kept = interleaved(self.monitor.chains.draw(1))
            else:
                self.converge()
                self._kept = interleaved(self.monitor.draws)[::-1]
        if (lacking := count - len(self._kept)) > 0:
            more = self.monitor.chains.draw(math.ceil(lacking / CHAINS), self.monitor.thin)
            self._kept = np.concatenate([self._kept, interleaved(more)])
        return self._kept[:count].copy()
