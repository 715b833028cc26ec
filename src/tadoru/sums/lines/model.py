"""The change-point model with normal noise, sampled exactly."""

import math
from itertools import cycle, islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tadoru.arrays import as_number, as_sum, whole_number
from tadoru.errors import InputError
from tadoru.mcmc.driver import CHAINS, MOST_CHAINS, chosen_seed
from tadoru.progress import long_block
from tadoru.sums.lines.deviations import ObservedSums
from tadoru.sums.lines.inference import LineInference
from tadoru.sums.lines.likelihood import Likelihood, add_total
from tadoru.sums.lines.posterior import LineDraws, LinePosterior, before_any_totals
from tadoru.sums.lines.spread import SpreadModel
from tadoru.sums.noise import likelihood_of
from tadoru.sums.priors import Normal, Uniform

if TYPE_CHECKING:
    from tadoru.mcmc.run import Run


class ChangePointSums:
    """Unknowns along lines of the given lengths, numbered line by line, and seen through sums.

    With probability `split_chance` a line changes level once, at a uniformly random place; if
    that is None it is learnt, from a prior that expects nearly all lines or nearly none to. Each
    level is drawn from `prior`. An unknown is its level plus its own normal deviation, whose
    standard deviation is `deviation_sd`. float32 halves the memory and nearly doubles the speed,
    and is enough while the noise is over a thousandth of a total.

    With `checked=False` one chain makes only the cheap sweep, and its draws are not judged.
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
        checked: bool = True,
        progress: bool = True,
    ) -> None:
        if not 0 <= as_number(deviation_sd, "deviation_sd") < math.inf:
            raise InputError(f"deviation_sd must be finite, and 0 or more, not {deviation_sd}")
        spread = SpreadModel(0.0, 0.0, float(deviation_sd) ** 2, 0.0, 0.0)
        self._posterior = before_any_totals(lengths, prior, split_chance, spread, dtype)
        self._rng, self._progress = np.random.default_rng(chosen_seed(seed)), progress
        self._inference = LineInference(self._posterior, checked, self._rng)
        self._sums = ObservedSums(self._posterior.starts, dtype)
        self._sites: list[tuple[float, float]] = []
        self._integrated = 0

    def observe(
        self, unknowns: ArrayLike, total: float, *, noise: float, weights: ArrayLike = 1.0
    ) -> None:
        """Take a total: the weighted sum of these unknowns, plus normal noise of this sd."""
        posterior = self._posterior
        one_sum = as_sum(unknowns, weights, len(posterior.likelihood.shift))
        site = likelihood_of(total, noise)[:2]
        if not site[0]:
            raise InputError("noise must be a normal's sd here; LineTracker takes bounded noise")
        self._posterior = LinePosterior(*posterior)
        if posterior.spread.variance:
            self._sums.add(one_sum)
            self._sites.append(site)
        else:  # totals are then independent, and each adds to the likelihood by itself
            add_total(posterior.likelihood, posterior.starts, one_sum, *site)

    def sample(self, draws: int, *, warmup: int = 0) -> LineDraws:
        """New draws, from the chains in turn. `warmup` adds to the sweeps that they make first."""
        with long_block(self._progress):
            return self._inference.draw(self._current(), draws, warmup, stacklevel=2)

    def run(
        self,
        draws: int = 2000,
        *,
        chains: int = CHAINS,
        thin: int = 1,
        workers: int | None = None,
        seed: int | None = None,
    ) -> "Run":
        """A run like that of `tadoru.sample`, with the parameters `values` and `splits`."""
        from tadoru.mcmc.fixed import FixedTarget  # slow to import, and a contest has no use for it
        from tadoru.mcmc.parameters import Layout

        count, seed = (
            whole_number(chains, "chains", 1, MOST_CHAINS),
            chosen_seed(self._rng if seed is None else seed),
        )
        with long_block(self._progress):
            posterior = self._current()  # copied, since later totals change it in place
            posterior = posterior._replace(
                likelihood=Likelihood(*map(np.copy, posterior.likelihood))
            )
            inference = LineInference(posterior, True, np.random.default_rng(seed))
            pilot = inference.converge(posterior, 0)
        starts = list(islice(cycle(pilot.chains.states), count))
        layout = Layout(
            {"values": posterior.likelihood.shift.shape, "splits": (len(posterior.starts) - 1,)}
        )
        return FixedTarget(pilot.chains.sampler, starts, workers).run(
            layout,
            draws,
            warmup=0,
            thin=whole_number(thin, "thin", 1) * pilot.sweeps_per_draw,
            seed=seed,
            progress=self._progress,
            discrete="splits",
        )

    def _current(self) -> LinePosterior:
        if len(self._sites) > self._integrated:
            precisions, shifts = np.array(self._sites).T
            variance, likelihood = self._posterior.spread.variance, self._posterior.likelihood
            self._sums.integrate(precisions, shifts, variance, likelihood)
            self._integrated = len(self._sites)
        return self._posterior
