"""The change-point posterior, and a chain's place in it."""

import math
from contextlib import suppress
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import Floats, Ints, as_indices, as_number
from tadoru.errors import InputError
from tadoru.sums.lines.gibbs import LevelPrior
from tadoru.sums.lines.likelihood import Likelihood
from tadoru.sums.lines.spread import SpreadModel
from tadoru.sums.priors import Normal, Uniform

MOST_UNKNOWNS = 20_000  # G is dense: 3.2 GB at this size

# The normal that proposes levels for a uniform prior has this sd, as a fraction of the range.
_PROPOSAL_SD = 0.3
# An unknown split chance is Beta(a, a). Near 0, the lines all agree; but the chain must be able to
# cross from none split to all split, one line at a time.
_SPLIT_PRIOR_WEIGHT = 0.3


class LinePosterior(NamedTuple):
    starts: Ints  # as in Lines
    likelihood: Likelihood  # which a model fills in as totals arrive
    prior: LevelPrior
    whole_log_odds: Floats  # that a line has one level, for each number of others that have two
    spread: SpreadModel

    @property
    def draw_size(self) -> int:
        """A draw has every unknown's value, every line's split, and the spread if it is learnt."""
        learnt = self.spread.least < self.spread.greatest
        return len(self.likelihood.shift) + len(self.starts) - 1 + learnt


class LineState(NamedTuple):
    position: Floats  # the latest draw
    levels: Floats  # as in Lines
    split: Ints
    spread: Floats  # (1,): D, by which the levels keep away from the prior's bounds
    gradient: Floats  # g - G base, as running sums


class LineDraws(NamedTuple):
    """Draws from the posterior, one to a row."""

    values: Floats  # (draws, unknowns): each one's level, plus its expected deviation given that
    splits: Ints  # (draws, lines): unknowns on the first level; all of them if there is only one
    spreads: Floats  # (draws,): D, where it is learnt


def before_any_totals(
    lengths: ArrayLike,
    prior: Normal | Uniform,
    split_chance: float | None,
    spread: SpreadModel,
    dtype: DTypeLike,
) -> LinePosterior:
    sizes = as_indices(lengths, "the lines' lengths", MOST_UNKNOWNS + 1)
    unknowns = int(sizes.sum())
    if not (len(sizes) and sizes.min() > 0 and unknowns <= MOST_UNKNOWNS):
        raise InputError(f"there must be 1 to {MOST_UNKNOWNS:,} unknowns, and no empty line")
    with suppress(TypeError):
        dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64, not {dtype}")
    return LinePosterior(
        np.concatenate([[0], np.cumsum(sizes)]),
        Likelihood(np.zeros((unknowns, unknowns), dtype), np.zeros(unknowns, dtype)),
        _level_prior(prior),
        _whole_log_odds(int((sizes > 1).sum()), split_chance),
        spread,
    )


def dispersed_state(posterior: LinePosterior, rng: Generator, share: float) -> LineState:
    """A start about as spread out as the prior, with D this share of the way across its range."""
    lengths, prior, model = np.diff(posterior.starts), posterior.prior, posterior.spread
    spread, shape = model.least + share * (model.greatest - model.least), (len(lengths), 2)
    if prior.low > -math.inf:
        levels = rng.uniform(prior.low + spread, prior.high - spread, shape)
    else:
        levels = rng.normal(prior.mean, math.sqrt(prior.variance), shape)
    split = rng.integers(1, np.maximum(lengths, 2))
    position, gradient = np.zeros(posterior.draw_size), np.zeros_like(posterior.likelihood.shift)
    return LineState(position, levels, split, np.array([spread]), gradient)


def _whole_log_odds(splittable: int, split_chance: float | None) -> Floats:
    if split_chance is None:
        others = np.arange(splittable) + _SPLIT_PRIOR_WEIGHT
        return np.log(others[::-1] / others)
    if not 0 < as_number(split_chance, "split_chance") <= 1:
        raise InputError(f"split_chance must be above 0 and at most 1, not {split_chance}")
    return np.full(splittable, math.log(1 / split_chance - 1) if split_chance < 1 else -math.inf)


def _level_prior(prior: Normal | Uniform) -> LevelPrior:
    if not isinstance(prior, Normal | Uniform) or prior.factors().ndim > 1:
        raise InputError(f"the prior must be one Normal or Uniform for every level, not {prior!r}")
    first, second = astuple(prior)
    if isinstance(prior, Normal):
        return LevelPrior(first, second**2, -math.inf, math.inf)
    return LevelPrior((first + second) / 2, (_PROPOSAL_SD * (second - first)) ** 2, first, second)
