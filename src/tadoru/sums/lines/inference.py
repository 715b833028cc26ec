"""Sample a change-point posterior, by the cheapest method whose draws pass the verdict."""

import math
import warnings

import numpy as np
from numpy.random import Generator

from tadoru.arrays import whole_number
from tadoru.mcmc.driver import Chains, Sampler, copied, generators
from tadoru.mcmc.monitor import Monitor, interleaved
from tadoru.mcmc.verdict import ConvergenceWarning, Standard
from tadoru.sums.lines.posterior import LineDraws, LinePosterior, LineState, dispersed_state
from tadoru.sums.lines.sweeps import LineSampler, as_line_draws
from tadoru.sums.lines.tempering import Annealer, CollapsedSampler, ladder, melting_point, tempered

# Enough for a typical unknown's 90% interval to cover 89%. The least is low because, among
# thousands of unknowns, some read several times too low by chance.
STANDARD = Standard(least_ess=20, median_ess=100)
_FEWEST_JUDGED = 200  # draws, between the chains
_STILL_TRUSTED = 1.25  # growth in the totals' information, for a call too short to be judged

_ANNEALING_RUNGS = 50
_TEMPERING_RUNGS = (12, 48)  # each way, in a tempered transition
_COOLING_STEPS = (3.0, 3.0, 2.0, 2.0, 3.0, 10.0, 100.0, math.inf)  # ratios of one power to the last
# Budgets, in collapsed sweeps between the chains; and caps on them, in seconds as those are reckoned.
_CHEAP_SWEEPS, _COLLAPSED_SWEEPS, _COOLING_SWEEPS, _TEMPERING_SWEEPS = 500, 9000, 2200, 60_000
_MOST_S, _MOST_TEMPERING_S = 120.0, 12.0


class LineInference:
    """A model's chains. With only one, it makes the cheap sweep and can check nothing."""

    def __init__(self, posterior: LinePosterior, chains: int, seed: Generator) -> None:
        self._rngs = generators(seed, chains)
        self._states = [dispersed_state(posterior, rng) for rng in self._rngs]
        self._judged: LinePosterior | None = None
        self._power = 1.0  # of the likelihood that `_monitor`'s chains are under
        self._trusted_information = 0.0

    def draw(self, posterior: LinePosterior, draws: int, warmup: int, stacklevel: int) -> LineDraws:
        """`posterior` must be a new tuple whenever its likelihood has changed."""
        draws, warmup = whole_number(draws, "draws", 1), whole_number(warmup, "warmup", 0)
        each = math.ceil(draws / len(self._rngs))
        if len(self._rngs) == 1:
            chains, thin = Chains(LineSampler(posterior), self._rngs, self._states), 1
        elif posterior is self._judged:
            chains, thin = self._monitor.chains, self._monitor.thin
        elif draws < _FEWEST_JUDGED and _information(posterior) < self._trusted_information:
            chains = Chains(LineSampler(posterior), self._rngs, self._monitor.chains.states)
            thin = self._monitor.thin
        else:
            self.converge(posterior, draws, warmup)
            self._warn(stacklevel + 1)
            judged = self._monitor.draws
            spaced = np.linspace(judged.shape[1] - 1, 0, each).round().astype(np.int64)
            return as_line_draws(posterior, interleaved(judged[:, spaced[::-1]])[:draws])
        if posterior is self._judged:
            self._warn(stacklevel + 1)
        if warmup:
            chains.draw(1, warmup)
        return as_line_draws(posterior, interleaved(chains.draw(each, thin))[:draws])

    def converge(self, posterior: LinePosterior, draws: int, warmup: int) -> Monitor[LineState]:
        """Returns the best attempt at the posterior itself, whatever `draw` has to make do with."""
        self._judged, self._power, self._trusted_information = None, 1.0, 0.0
        self._length = math.ceil(max(draws, _FEWEST_JUDGED) / len(self._rngs))
        collapsed = CollapsedSampler(posterior)
        affordable = collapsed.sweep_s * 2 * _FEWEST_JUDGED < _MOST_S
        cheap = self._watch(LineSampler(posterior), self._dispersed(posterior), warmup)
        budget_s = _CHEAP_SWEEPS * collapsed.sweep_s if affordable else _MOST_S
        if cheap.converge(budget_s, last_resort=not affordable):
            self._trusted_information = _STILL_TRUSTED * _information(posterior)
        best = self._monitor = cheap
        if affordable and not cheap.verdict.converged:
            best = self._monitor = self._collapsed(posterior, collapsed)
            if not best.verdict.converged:
                self._cool(posterior, collapsed.sweep_s)
        self._judged = posterior
        return self._monitor if self._power == 1 else best

    def _collapsed(self, posterior: LinePosterior, sampler: CollapsedSampler) -> Monitor[LineState]:
        """After annealing; and then, in a small model, with tempered transitions between modes."""
        states, lowest = self._dispersed(posterior), melting_point(posterior)
        annealer = Annealer(sampler, ladder(lowest, _ANNEALING_RUNGS))
        Chains(annealer, self._rngs, states).draw(_ANNEALING_RUNGS)
        monitor = self._watch(sampler, states)
        monitor.converge(min(_COLLAPSED_SWEEPS * sampler.sweep_s, _MOST_S))
        budget_s = _TEMPERING_SWEEPS * sampler.sweep_s
        for rungs in _TEMPERING_RUNGS if budget_s < _MOST_TEMPERING_S else ():
            if not monitor.verdict.converged:
                rising = ladder(lowest, rungs)
                powers = np.concatenate([rising[:0:-1], rising])
                monitor = self._watch(CollapsedSampler(posterior, powers), states)
                monitor.converge(budget_s)
        return monitor

    def _cool(self, posterior: LinePosterior, sweep_s: float) -> None:
        """Shrink the noise by stages for as long as the chains converge, and keep the last such."""
        states, power = self._dispersed(posterior), melting_point(posterior)
        for ratio in _COOLING_STEPS:
            power = min(ratio * power, 1.0)
            monitor = self._watch(CollapsedSampler(tempered(posterior, power)), states)
            if not monitor.converge(min(_COOLING_SWEEPS * sweep_s, _MOST_S / 2)):
                return
            self._monitor, self._power, states = monitor, power, list(map(copied, states))
            if power == 1:
                return

    def _dispersed(self, posterior: LinePosterior) -> list[LineState]:
        return [dispersed_state(posterior, rng) for rng in self._rngs]

    def _watch(
        self, sampler: Sampler[LineState], states: list[LineState], warmup: int = 0
    ) -> Monitor[LineState]:
        chains = Chains(sampler, self._rngs, states)
        if warmup:
            chains.draw(1, warmup)
        return Monitor(chains, STANDARD, self._length, judged=len(states[0].gradient))

    def _warn(self, stacklevel: int) -> None:
        self._monitor.warn_if_unconverged(stacklevel + 1)
        if self._power < 1:
            warnings.warn(
                "NOT CONVERGED within the budget, as many sets of splits fit these precise totals. "
                f"The draws take the noise to be {self._power**-0.5:.3g} times as large, and so "
                "are more spread out than the posterior. More totals would settle it",
                ConvergenceWarning,
                stacklevel=stacklevel + 1,
            )


def _information(posterior: LinePosterior) -> float:
    """A number that grows with each total, in proportion to its precision."""
    return float(posterior.likelihood.precision.trace())
