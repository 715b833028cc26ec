"""The cheap sampler: each line in turn given the others, and then the deviations' spread."""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.sums.lines.gibbs import (
    LevelPrior,
    Lines,
    SplitTable,
    likelihood_gradient,
    sweep,
    tabulate_splits,
)
from tadoru.sums.lines.posterior import LineDraws, LinePosterior, LineState
from tadoru.sums.lines.running import write_values
from tadoru.sums.lines.spread import draw_spread, draw_spread_with_levels, variance_score
from tadoru.sums.vectors import add_scaled

_REFRESH_EVERY = 512  # sweeps, after which the gradient is rid of its rounding
_PAIR_S, _LINE_S = 6e-10, 2e-7  # a sweep's rough cost: for a line and an unknown; for a line


class LineSampler:
    def __init__(self, posterior: LinePosterior) -> None:
        precision, lines = posterior.likelihood.precision, len(posterior.starts) - 1
        self._posterior, self.dtype = posterior, precision.dtype
        self.size = posterior.draw_size
        self.sweep_s = lines * (_PAIR_S * len(precision) + _LINE_S)
        self.table = tabulate_splits(precision, posterior.starts, posterior.prior.variance)
        if not math.isfinite(self.table.log_volume.sum()):
            raise too_wide(self.dtype)

    def advance(self, rng: Generator, state: LineState, first: int, thin: int, out: Floats) -> None:
        sweep_lines(rng, self._posterior, self.table, state, first, thin, out)
        end_at(state, out[-1])


def end_at(state: LineState, draw: Floats) -> None:
    if not math.isfinite(state.levels.sum()):
        raise too_wide(draw.dtype)
    state.position[:] = draw


def too_wide(dtype: object) -> InputError:
    return InputError(f"the prior is too wide beside the noise for {dtype}")


def as_line_draws(posterior: LinePosterior, rows: Floats) -> LineDraws:
    unknowns, lines = len(posterior.likelihood.shift), len(posterior.starts) - 1
    values, splits, spreads = np.split(rows, [unknowns, unknowns + lines], axis=1)
    spreads = spreads[:, 0] if spreads.size else np.full(len(rows), posterior.spread.least)
    return LineDraws(values.copy(), splits.astype(np.int64), spreads.astype(np.float64))


@hot_kernel
def inset(prior: LevelPrior, spread: float) -> LevelPrior:
    return LevelPrior(prior.mean, prior.variance, prior.low + spread, prior.high - spread)


@hot_kernel
def _record(lines: Lines, gradient: Floats, variance: float, row: Floats) -> None:
    values = row[: len(gradient)]
    for line in range(len(lines.split)):
        start, split = lines.starts[line], lines.split[line]
        row[len(values) + line] = split
        values[start : start + split] = lines.levels[line, 0]
        values[start + split : lines.starts[line + 1]] = lines.levels[line, 1]
    add_scaled(values, variance, gradient)


@kernel
def sweep_lines(
    rng: Generator,
    posterior: LinePosterior,
    table: SplitTable,
    state: LineState,
    first: int,
    thin: int,
    out: Floats,
) -> None:
    starts, likelihood, prior, whole_log_odds, model = posterior
    lines, gradient, spread = Lines(starts, state.split, state.levels), state.gradient, state.spread
    gradient_values, scratch = np.empty_like(gradient), np.empty((2, len(gradient)))
    for draw in range(len(out)):
        for number in range(first + draw * thin, first + (draw + 1) * thin):
            if number % _REFRESH_EVERY == 0:
                likelihood_gradient(likelihood, lines, gradient)
            bounded = inset(prior, spread[0])
            sweep(
                rng, likelihood.precision, table, gradient, lines, bounded, whole_log_odds, scratch
            )
            write_values(starts, gradient, gradient_values)
            if model.least < model.greatest:
                score = variance_score(model, gradient_values)
                spread[0] = draw_spread(rng, model, score, prior, lines, spread[0])
                spread[0] = draw_spread_with_levels(
                    rng, model, score, prior, likelihood.precision, gradient, lines, spread[0]
                )
                write_values(starts, gradient, gradient_values)
        _record(lines, gradient_values, model.variance, out[draw])
        out[draw, len(gradient) + len(lines.split) :] = spread[0]
