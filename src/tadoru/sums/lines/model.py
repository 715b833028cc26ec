"""The change-point model, as users meet it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import Floats, Ints, as_floats, as_indices
from tadoru.compiled.kernels import kernel
from tadoru.errors import InputError
from tadoru.sums.lines.gibbs import LevelPrior, Lines, likelihood_slope, sweep, tabulate_splits
from tadoru.sums.lines.likelihood import Likelihood, add_total
from tadoru.sums.priors import Normal


class LineDraws(NamedTuple):
    values: Floats
    splits: Ints


@kernel
def _run(
    rng: Generator,
    likelihood: Likelihood,
    lines: Lines,
    prior: LevelPrior,
    odds: Floats,
    out: LineDraws,
) -> None:
    table = tabulate_splits(likelihood.precision, lines.starts, prior.variance)
    slope = likelihood_slope(likelihood, lines)
    scratch = np.empty((2, len(slope)))
    for draw in range(len(out.values)):
        sweep(rng, likelihood.precision, table, slope, lines, prior, odds, scratch)
        for line in range(len(lines.split)):
            start, end = lines.starts[line], lines.starts[line + 1]
            out.splits[draw, line] = lines.split[line]
            out.values[draw, start : start + lines.split[line]] = lines.levels[line, 0]
            out.values[draw, start + lines.split[line] : end] = lines.levels[line, 1]


class ChangePointSums:
    def __init__(
        self, lengths: ArrayLike, prior: Normal, seed: int = 0, dtype: DTypeLike = np.float64
    ) -> None:
        sizes = np.asarray(lengths)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        self.n = int(starts[-1])
        self.lines = Lines(starts, (sizes + 1) // 2, np.full((len(sizes), 2), float(prior.mean)))
        self.prior = LevelPrior(float(prior.mean), prior.sd**2, -math.inf, math.inf)
        self.like = Likelihood(np.zeros((self.n, self.n), dtype), np.zeros(self.n, dtype))
        self.rng = np.random.default_rng(seed)
        self.odds = np.full(len(sizes), -np.inf)

    def observe(self, unknowns, total, sd):
        add_total(
            self.like, self.lines.starts, unknowns, np.ones(len(unknowns)), float(total), sd * sd
        )

    def sample(self, draws):
        out = LineDraws(
            np.empty((draws, self.n), self.like.shift.dtype),
            np.empty((draws, len(self.odds)), np.int64),
        )
        _run(self.rng, self.like, self.lines, self.prior, self.odds, out)
        return out
