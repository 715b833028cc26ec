"""Sample a change-point posterior, by the cheapest method whose draws pass the verdict."""

import math
import warnings

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, whole_number
from tadoru.mcmc.driver import CHAINS, Chains, Sampler, generators
from tadoru.mcmc.monitor import Monitor, interleaved
from tadoru.mcmc.verdict import ConvergenceWarning, Standard
from tadoru.progress import progress_bar
from tadoru.sums.lines.collapsed_sampler import CollapsedSampler, check_rounding
from tadoru.sums.lines.posterior import LineDraws, LinePosterior, LineState, dispersed_state
from tadoru.sums.lines.sweeps import LineSampler, as_line_draws
from tadoru.sums.lines.tempering import ladder, melting_point, tempered

# Enough for a typical unknown's 90% interval to cover 89%. The least is low because, among
# thousands of unknowns, some read several times too low by chance.
_MEDIAN_ESS, _LEAST_ESS_PER_CHAIN = 130, 5
# With few lines, four chains may all find one mode by chance and miss another.
_MOST_CHAINS, _LINES_TIMES_CHAINS = 16, 200
_FEWEST_PER_CHAIN = 50
_WARMUP_SHARE = 0.4  # since a start from the prior is very far from precise totals

_ANNEALING_RUNGS, _SWEEPS_PER_RUNG = 25, 60
_TEMPERING_RUNGS = 10  # each way, in a tempered transition
_COOLING_STEPS = (3.0, 2.0, 2.0, 2.0, 2.0, 3.0, 3.0, 10.0, 100.0)  # from one power to the next
# Budgets, in collapsed sweeps of each chain: for cheap ones, for those, and for tempered ones.
_CHEAP_SWEEPS, _COLLAPSED_SWEEPS, _TEMPERING_SWEEPS = 125, 2200, 15_000
_COOLING_SWEEPS = 20_000  # cheap ones, of each chain at each power
_MOST_S, _MOST_TEMPERING_S = 120.0, 12.0  # caps on those, as the samplers reckon time


class LineInference:
    """A model's chains. Unless `checked`, there is only one, and it makes only the cheap sweep."""

    def __init__(self, posterior: LinePosterior, checked: bool, rng: Generator) -> None:
        count = _LINES_TIMES_CHAINS // (len(posterior.starts) - 1)
        self._rngs = generators(rng, min(max(count, CHAINS), _MOST_CHAINS) if checked else 1)
        self._states, self._checked = self._dispersed(posterior), checked
        self._monitor: Monitor[LineState] | None = None
        self._judged: LinePosterior | None = None
        self._power = 1.0  # of the likelihood that the monitor's chains are under

    def draw(self, posterior: LinePosterior, draws: int, warmup: int, stacklevel: int) -> LineDraws:
        """`posterior` must be a new tuple whenever its likelihood has changed."""
        draws, warmup = whole_number(draws, "draws", 1), whole_number(warmup, "warmup", 0)
        monitor = self._monitor
        if not self._checked:
            rows = _more(Chains(LineSampler(posterior), self._rngs, self._states), draws, warmup, 1)
        elif monitor and posterior is self._judged:
            rows = _more(monitor.chains, draws, warmup, _spacing(monitor, draws))
        else:
            rows = self._judged_afresh(posterior, draws, warmup)
        self._warn(stacklevel + 1)
        return as_line_draws(posterior, rows)

    def converge(self, posterior: LinePosterior, draws: int, warmup: int = 0) -> Monitor[LineState]:
        """The first attempt that converges, or else the last.

        Chains start afresh, since ones that agreed on fewer totals might now be stuck together.
        """
        cheap, collapsed = LineSampler(posterior), CollapsedSampler(posterior)
        budget_s = self._budget_s(_CHEAP_SWEEPS, collapsed) / 2
        monitor = self._watch(cheap, self._dispersed(posterior), draws, warmup)
        if monitor.converge(budget_s):
            return monitor

        states, lowest = self._dispersed(posterior), melting_point(posterior)
        with progress_bar("Annealing") as report:
            for rung, power in enumerate(ladder(lowest, _ANNEALING_RUNGS)):
                warmer = LineSampler(tempered(posterior, float(power)))
                Chains(warmer, self._rngs, states).draw(1, _SWEEPS_PER_RUNG)
                report(rung + 1, _ANNEALING_RUNGS)
        monitor = self._watch(cheap, states, draws)
        if monitor.converge(budget_s) or not _affordable(collapsed):
            return monitor

        check_rounding(posterior)
        monitor = self._watch(collapsed, states, 0)
        monitor.converge(self._budget_s(_COLLAPSED_SWEEPS, collapsed))
        budget_s = CHAINS * _TEMPERING_SWEEPS * collapsed.sweep_s
        if budget_s < _MOST_TEMPERING_S and not monitor.verdict.converged:
            rising = ladder(min(_COOLING_STEPS[0] * lowest, 1.0), _TEMPERING_RUNGS)
            sampler = CollapsedSampler(posterior, np.concatenate([rising[:0:-1], rising]))
            monitor = self._watch(sampler, states[:CHAINS], 0)
            monitor.converge(budget_s, last_resort=True)
        return monitor

    def _judged_afresh(self, posterior: LinePosterior, draws: int, warmup: int) -> Floats:
        monitor, power = self.converge(posterior, draws, warmup), 1.0
        if not monitor.verdict.converged:
            monitor, power = self._coolest(posterior) or (monitor, power)
        self._monitor, self._power, self._judged = monitor, power, posterior
        count, held, _ = monitor.draws.shape
        if count * held < draws:
            more = _more(monitor.chains, draws - count * held, 0, _spacing(monitor, draws))
            return np.concatenate([interleaved(monitor.draws), more])
        spaced = np.linspace(held - 1, 0, math.ceil(draws / count)).round().astype(np.int64)
        return interleaved(monitor.draws[:, spaced[::-1]])[:draws]

    def _coolest(self, posterior: LinePosterior) -> tuple[Monitor[LineState], float] | None:
        """Shrink the noise by stages while the chains converge. Returns the last, and its power."""
        power, coolest = melting_point(posterior), None
        for ratio in _COOLING_STEPS:
            power = min(ratio * power, 1.0)
            sampler = LineSampler(tempered(posterior, power))
            monitor = self._watch(sampler, self._dispersed(posterior), 0)
            if not monitor.converge(min(CHAINS * _COOLING_SWEEPS * sampler.sweep_s, _MOST_S / 2)):
                break
            coolest = monitor, power
            if power == 1:
                break
        return coolest

    def _budget_s(self, sweeps: int, sampler: CollapsedSampler) -> float:
        return min(len(self._rngs) * sweeps * sampler.sweep_s, _MOST_S)

    def _dispersed(self, posterior: LinePosterior) -> list[LineState]:
        shares = (np.arange(len(self._rngs)) + 0.5) / len(self._rngs)
        shares = self._rngs[0].permutation(shares)  # so that the first few are far apart too
        return [dispersed_state(posterior, *pair) for pair in zip(self._rngs, shares, strict=True)]

    def _watch(
        self, sampler: Sampler[LineState], states: list[LineState], draws: int, warmup: int = 0
    ) -> Monitor[LineState]:
        chains = Chains(sampler, self._rngs[: len(states)], states)
        if warmup:
            chains.draw(1, warmup)
        standard = Standard(_LEAST_ESS_PER_CHAIN * len(states), _MEDIAN_ESS, len(states))
        length = max(math.ceil(draws / len(states)), _FEWEST_PER_CHAIN)
        return Monitor(chains, standard, length, len(states[0].gradient), _WARMUP_SHARE)

    def _warn(self, stacklevel: int) -> None:
        if self._monitor:
            self._monitor.warn_if_unconverged(stacklevel + 1)
        if self._power < 1:
            warnings.warn(
                "NOT CONVERGED within the budget, as many sets of splits fit these precise totals. "
                f"The draws take the noise to be {self._power**-0.5:.3g} times as large, and so "
                "tend to be more spread out than the posterior. More totals would settle it",
                ConvergenceWarning,
                stacklevel=stacklevel + 1,
            )


def _affordable(sampler: CollapsedSampler) -> bool:
    return CHAINS * 2 * _FEWEST_PER_CHAIN * sampler.sweep_s < _MOST_S


def _spacing(monitor: Monitor[LineState], draws: int) -> int:
    """Between more draws than were judged, so that they take no more sweeps than those did."""
    return math.ceil(monitor.thin * min(math.prod(monitor.draws.shape[:2]) / draws, 1))


def _more(chains: Chains[LineState], draws: int, warmup: int, thin: int) -> Floats:
    if warmup:
        chains.draw(1, warmup)
    return interleaved(chains.draw(math.ceil(draws / len(chains.states)), thin))[:draws]
