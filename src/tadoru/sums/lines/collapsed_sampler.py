"""The collapsed sampler, for precise totals, as the driver takes it."""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.sums.lines.billiard import move_levels
from tadoru.sums.lines.collapsed import Collapse, transition
from tadoru.sums.lines.gibbs import Lines, SplitTable, likelihood_gradient
from tadoru.sums.lines.mixture import mixture_for
from tadoru.sums.lines.posterior import LinePosterior, LineState
from tadoru.sums.lines.sweeps import LineSampler, end_at, sweep_lines, too_wide

_ROWS_WANTED, _NARROWEST = 300, 4  # in a system; and for each line, however many lines there are
_CUBE_S, _SQUARE_S, _LINE_S = 4e-12, 6e-9, 4e-6  # a sweep's rough cost, by a system's rows
_MOST_ROUNDING = 0.3  # as a share of the prior's precision


def check_rounding(posterior: LinePosterior) -> None:
    """Integrating levels out leaves the prior's precision as a difference of the totals'."""
    precision = posterior.likelihood.precision
    rounding = np.finfo(precision.dtype).eps * precision.diagonal().max()
    if rounding * posterior.prior.variance > _MOST_ROUNDING:
        raise too_wide(precision.dtype)


@kernel
def _move(rng: Generator, collapse: Collapse, powers: Floats, state: LineState) -> None:
    transition(rng, collapse, powers, state)
    if collapse.posterior.prior.low > -math.inf:
        move_levels(rng, collapse, powers[0], state)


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
        end_at(state, out[-1])
