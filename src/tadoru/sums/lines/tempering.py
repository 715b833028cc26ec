"""The collapsed sampler, and the ways in which it makes use of larger noise.

Raising the likelihood to a *power* below 1 is the same as dividing the noise's variance by it.
"""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.lines.billiard import move_levels
from tadoru.sums.lines.collapsed import Collapse, transition
from tadoru.sums.lines.gibbs import Lines, SplitTable, likelihood_gradient
from tadoru.sums.lines.likelihood import Likelihood
from tadoru.sums.lines.mixture import mixture_for
from tadoru.sums.lines.posterior import LinePosterior, LineState
from tadoru.sums.lines.spread import trace_and_curvature
from tadoru.sums.lines.sweeps import LineSampler, check_finite, sweep_lines

_ROWS_WANTED, _NARROWEST = 300, 4  # in a system; and for each line, however many lines there are
_CUBE_S, _SQUARE_S, _LINE_S = 4e-12, 6e-9, 4e-6  # a sweep's rough cost, by a system's rows
# The splits freeze while the power grows this many times from their melting point.
_FREEZING_RANGE, _FREEZING_SHARE = 300.0, 0.8  # and this share of a ladder's rungs is spent there


def melting_point(posterior: LinePosterior) -> float:
    """The power at which the totals say as much of a typical unknown as the prior does."""
    precision = posterior.likelihood.precision
    trace, _ = trace_and_curvature(precision, posterior.starts)
    return 1 / max(posterior.prior.variance * trace / len(precision), 1.0)


def ladder(lowest: float, rungs: int) -> Floats:
    """Powers that rise to 1."""
    logs = [math.log(lowest), math.log(min(lowest * _FREEZING_RANGE, lowest**0.2)), 0.0]
    return np.exp(np.interp(np.linspace(0, 1, rungs), [0, _FREEZING_SHARE, 1], logs))


def tempered(posterior: LinePosterior, power: float) -> LinePosterior:
    precision, shift = posterior.likelihood
    return posterior._replace(likelihood=Likelihood(power * precision, power * shift))


@kernel
def _move(rng: Generator, collapse: Collapse, powers: Floats, state: LineState) -> None:
    transition(rng, collapse, powers, state)
    if collapse.posterior.prior.low > -math.inf:
        move_levels(rng, collapse, powers[0], state)


@kernel
def _anneal(rng: Generator, collapse: Collapse, powers: Floats, state: LineState) -> None:
    for rung in range(len(powers)):
        _move(rng, collapse, powers[rung : rung + 1], state)


@kernel
def _advance(
    rng: Generator,
    collapse: Collapse,
    table: SplitTable,
    powers: Floats,
    state: LineState,
    thin: int,
    out: Floats,
) -> None:
    first, once = 0 * thin, thin // thin  # for literals, Numba would compile the sweep anew
    for draw in range(len(out)):
        for _ in range(thin):
            _move(rng, collapse, powers, state)
            sweep_lines(rng, collapse.posterior, table, state, first, once, out[draw : draw + 1])


class CollapsedSampler:
    """A sweep is one transition through `powers`, and then one of the cheap sampler."""

    def __init__(self, posterior: LinePosterior, powers: Floats | None = None) -> None:
        self._cheap, self._powers = LineSampler(posterior), np.ones(1) if powers is None else powers
        self.size, self.dtype = self._cheap.size, self._cheap.dtype
        lengths, prior = np.diff(posterior.starts), posterior.prior
        centred_shift = np.empty(len(posterior.likelihood.shift))
        at_the_mean = Lines(posterior.starts, lengths, np.full((len(lengths), 2), prior.mean))
        likelihood_gradient(posterior.likelihood, at_the_mean, centred_shift)
        mixture = mixture_for(prior, 2 * len(lengths))
        width = max(_ROWS_WANTED // len(lengths), _NARROWEST)
        self.collapse = Collapse(posterior, centred_shift, mixture, width)
        rows = int(np.minimum(lengths, width).sum())
        rung_s = _CUBE_S * rows**3 + _SQUARE_S * rows**2 + _LINE_S * len(lengths)
        self.sweep_s = self._cheap.sweep_s + rung_s * len(self._powers)

    def advance(self, rng: Generator, state: LineState, first: int, thin: int, out: Floats) -> None:
        _advance(rng, self.collapse, self._cheap.table, self._powers, state, thin, out)
        check_finite(state)


class Annealer:
    """A warm-up, whose sweep k is under power k of a ladder. It makes no draws."""

    size, dtype = 0, np.float64

    def __init__(self, sampler: CollapsedSampler, powers: Floats) -> None:
        self._sampler, self._powers, self.sweep_s = sampler, powers, sampler.sweep_s

    def advance(self, rng: Generator, state: LineState, first: int, thin: int, out: Floats) -> None:
        _anneal(rng, self._sampler.collapse, self._powers[first : first + thin * len(out)], state)
