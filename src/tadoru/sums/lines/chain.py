"""A Markov chain over the lines' splits and levels, and the deviations' spread."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import Floats, Ints, as_indices
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.sums.lines.gibbs import LevelPrior, Lines, likelihood_slope, sweep, tabulate_splits
from tadoru.sums.lines.likelihood import Likelihood
from tadoru.sums.lines.running import write_values
from tadoru.sums.lines.spread import SpreadModel, draw_spread
from tadoru.sums.priors import Normal, Uniform
from tadoru.sums.vectors import add_scaled

MOST_UNKNOWNS = 20_000  # G is dense: 3.2 GB at this size

# The normal that proposes levels for a uniform prior has this sd, as a fraction of the range.
_PROPOSAL_SD = 0.3
# An unknown split chance is Beta(a, a). Near 0, the lines all agree; but the chain must be able to
# cross from none split to all split, one line at a time.
_SPLIT_PRIOR_WEIGHT = 0.3


class LineDraws(NamedTuple):
    """Draws from the posterior, one to a row."""

    values: Floats  # (draws, unknowns): each one's level, plus its expected deviation given that
    splits: Ints  # (draws, lines): unknowns on the first level; all of them if there is only one
    spreads: Floats  # (draws,): D, where it is learnt


@hot_kernel
def _record(lines: Lines, slope: Floats, variance: float, values: Floats, splits: Ints) -> None:
    for line in range(len(lines.split)):
        start, split = lines.starts[line], lines.split[line]
        splits[line] = split
        values[start : start + split] = lines.levels[line, 0]
        values[start + split : lines.starts[line + 1]] = lines.levels[line, 1]
    add_scaled(values, variance, slope)


@kernel
def _run(
    rng: Generator,
    likelihood: Likelihood,
    lines: Lines,
    prior: LevelPrior,
    whole_log_odds: Floats,
    spread_model: SpreadModel,
    spread: float,
    warmup: int,
    out: LineDraws,
) -> None:
    table = tabulate_splits(likelihood.precision, lines.starts, prior.variance)
    slope = likelihood_slope(likelihood, lines)
    slope_values, scratch = np.empty_like(slope), np.empty((2, len(slope)))
    for draw in range(-warmup, len(out.values)):
        inset = LevelPrior(prior.mean, prior.variance, prior.low + spread, prior.high - spread)
        sweep(rng, likelihood.precision, table, slope, lines, inset, whole_log_odds, scratch)
        write_values(lines.starts, slope, slope_values)
        if spread_model.least < spread_model.greatest:
            spread = draw_spread(rng, spread_model, prior, lines, slope_values, spread)
        if draw >= 0:
            _record(lines, slope_values, spread_model.variance, out.values[draw], out.splits[draw])
            out.spreads[draw] = spread


class LineChain:
    """The state that ChangePointSums and LineTracker share. Its owner fills in `likelihood`."""

    def __init__(
        self,
        lengths: ArrayLike,
        prior: Normal | Uniform,
        split_chance: float | None,
        seed: int | None,
        dtype: DTypeLike,
    ) -> None:
        sizes = as_indices(lengths, "the lines' lengths", MOST_UNKNOWNS + 1)
        self.unknowns = int(sizes.sum())
        if not (len(sizes) and sizes.min() > 0 and self.unknowns <= MOST_UNKNOWNS):
            raise InputError(f"there must be 1 to {MOST_UNKNOWNS:,} unknowns, and no empty line")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise InputError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        self.starts: Ints = np.concatenate([[0], np.cumsum(sizes)])
        self._whole_log_odds = _whole_log_odds(int((sizes > 1).sum()), split_chance)
        self.prior = _level_prior(prior)
        self.lines = Lines(self.starts, (sizes + 1) // 2, np.full((len(sizes), 2), self.prior.mean))
        square = (self.unknowns, self.unknowns)
        self.likelihood = Likelihood(np.zeros(square, dtype), np.zeros(self.unknowns, dtype))
        self.rng = np.random.default_rng(seed)

    def run(self, draws: int, warmup: int, model: SpreadModel, spread: float) -> LineDraws:
        """Sweep `warmup` times, then once a draw. Levels keep `spread` from the bounds."""
        if draws < 1 or warmup < 0:
            raise InputError(f"draws must be 1 or more and warmup 0 or more, not {draws}, {warmup}")
        out = LineDraws(
            np.empty((draws, self.unknowns), self.likelihood.shift.dtype),
            np.empty((draws, len(self.lines.split)), np.int64),
            np.empty(draws),
        )
        state = (self.likelihood, self.lines, self.prior)
        _run(self.rng, *state, self._whole_log_odds, model, float(spread), int(warmup), out)
        if not math.isfinite(self.lines.levels.sum()):
            raise InputError(f"the prior is too wide beside the noise for {out.values.dtype}")
        return out


def _whole_log_odds(splittable: int, split_chance: float | None) -> Floats:
    """The log odds that a line has one level, for each number of other lines that have two."""
    if split_chance is None:
        others = np.arange(splittable) + _SPLIT_PRIOR_WEIGHT
        return np.log(others[::-1] / others)
    if not 0 < split_chance <= 1:
        raise InputError(f"split_chance must be above 0 and at most 1, not {split_chance}")
    return np.full(splittable, math.log(1 / split_chance - 1) if split_chance < 1 else -math.inf)


def _level_prior(prior: Normal | Uniform) -> LevelPrior:
    if isinstance(prior, Normal):
        return LevelPrior(float(prior.mean), float(prior.sd) ** 2, -math.inf, math.inf)
    if isinstance(prior, Uniform):
        low, high = float(prior.low), float(prior.high)
        return LevelPrior((low + high) / 2, (_PROPOSAL_SD * (high - low)) ** 2, low, high)
    raise InputError(f"the prior must be Normal or Uniform, not {prior!r}")
