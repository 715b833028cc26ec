"""The change-point model with normal noise, sampled exactly."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import as_sum
from tadoru.errors import InputError
from tadoru.sums.lines.chain import LineChain, LineDraws
from tadoru.sums.lines.deviations import ObservedSums
from tadoru.sums.lines.likelihood import add_total
from tadoru.sums.lines.spread import SpreadModel
from tadoru.sums.noise import likelihood_of
from tadoru.sums.priors import Normal, Uniform


class ChangePointSums:
    """Unknowns along lines of the given lengths, numbered line by line, and seen through sums.

    With probability `split_chance` a line changes level once, at a uniformly random place; if
    that is None it is learnt, from a prior that expects nearly all lines or nearly none to. Each
    level is drawn from `prior`. An unknown is its level plus its own normal deviation, whose
    standard deviation is `deviation_sd`. float32 halves the memory and nearly doubles the speed,
    and is enough while the noise is over a thousandth of a total.
    """

    def __init__(
        self,
        lengths: ArrayLike,
        prior: Normal | Uniform,
        *,
        split_chance: float | None = 1.0,
        deviation_sd: float = 0.0,
        seed: int | None = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        if not 0 <= deviation_sd < math.inf:
            raise InputError(f"deviation_sd must be finite, and 0 or more, not {deviation_sd}")
        self._chain = LineChain(lengths, prior, split_chance, seed, dtype)
        self._known_spread = SpreadModel(0.0, 0.0, float(deviation_sd) ** 2, 0.0, 0.0)
        self._sums = ObservedSums(self._chain.starts, dtype)
        self._sites: list[tuple[float, float]] = []
        self._integrated = 0

    def observe(
        self, unknowns: ArrayLike, total: float, *, noise: float, weights: ArrayLike = 1.0
    ) -> None:
        """Take a total: the weighted sum of these unknowns, plus normal noise of this sd."""
        one_sum = as_sum(unknowns, weights, self._chain.unknowns)
        site = likelihood_of(total, noise)[:2]
        if not site[0]:
            raise InputError("noise must be a normal's sd here; LineTracker takes bounded noise")
        if self._known_spread.variance:
            self._sums.add(one_sum)
            self._sites.append(site)
        else:  # totals are then independent, and each adds to the likelihood by itself
            add_total(self._chain.likelihood, self._chain.starts, one_sum, *site)

    def sample(self, draws: int, *, warmup: int = 0) -> LineDraws:
        """Go on with the chain from where it is: one sweep over the lines for each draw."""
        if len(self._sites) > self._integrated:
            precisions, shifts = np.array(self._sites).T
            variance = self._known_spread.variance
            self._sums.integrate(precisions, shifts, variance, self._chain.likelihood)
            self._integrated = len(self._sites)
        return self._chain.run(draws, warmup, self._known_spread, 0.0)
