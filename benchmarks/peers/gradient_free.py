"""Samplers that need no gradients, on a `HardPosterior`. Each takes a seed and a time in seconds.

Every peer calls the same density that Tadoru does, compiled by Numba as one loop over a batch of
points, and runs with its own default moves.

emcee and zeus have 64 walkers, or four for each parameter if that is more. They start in a ball
about `init`, a tenth as wide as the wide prior, and run for the time given. The first quarter is
warm-up, and the walkers count as chains.

pocoMC tempers from a prior. It is given a wide normal one, and as its likelihood the density over
that prior, so its target is the same. It runs to its default 4,096 effective particles, with no
evidence estimate, or is stopped after `PATIENCE` times the time given. Its effective sample size is
its own, from the weights alone, which flatters it: the particles are not independent.
"""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from hard_posteriors import vectorised

import tadoru

WALKERS, WALKERS_EACH = 64, 4
PATIENCE = 6
MOST_STEPS = 2000  # that are kept of each walker, evenly spaced, so that the ESS is quick to find
FAR = 1e6  # a bound this many prior widths away is left out, as pocoMC would lose precision to it


class Result(NamedTuple):
    draws: np.ndarray  # (draw, parameter)
    ess: float  # the least over the parameters
    seconds: float  # of CPU time
    calls: int
    flagged: bool = False  # by the sampler's own verdict; only Tadoru has one


class StoppedError(Exception):
    """The sampler gave up, or ran out of time."""


class Density:
    """A compiled density of rows, with a count of its calls and a clock."""

    def __init__(self, posterior, limit_s):
        self._of_rows, self._ends = vectorised(posterior.log_density), posterior.ends
        self._of_rows(np.array([posterior.init], float), self._ends)  # compile
        self.calls, self._limit_s, self._began = 0, limit_s, time.process_time()

    @property
    def seconds(self):
        return time.process_time() - self._began

    def __call__(self, rows):
        if self.seconds > self._limit_s:
            raise StoppedError("out of time")
        self.calls += len(rows)
        return self._of_rows(np.ascontiguousarray(rows, float), self._ends)


class WidePrior:
    """Normal about `init`, within the bounds. It has the methods that pocoMC asks of a prior."""

    def __init__(self, posterior, shrink=1):
        self.centre, self.dim = np.array(posterior.init, float), len(posterior.init)
        self.width = np.broadcast_to(posterior.width, self.dim) / shrink
        far = abs(posterior.ends - self.centre) > FAR * self.width
        self.bounds = np.where(far, [[-np.inf], [np.inf]], posterior.ends).T

    def logpdf(self, rows):
        return -0.5 * (((rows - self.centre) / self.width) ** 2).sum(axis=1)

    def rvs(self, size):
        rows = np.random.normal(self.centre, self.width, (50 * size, self.dim))
        return rows[((self.bounds[:, 0] < rows) & (rows < self.bounds[:, 1])).all(axis=1)][:size]


def _of_chains(chains, seconds, calls, flagged=False):
    ess = array_stats.ess(chains, method="bulk", chain_axis=0, draw_axis=1).min()
    return Result(chains.reshape(-1, chains.shape[2]), float(ess), seconds, calls, flagged)


def run_tadoru(posterior, seed, _seconds):
    sample = partial(
        tadoru.sample,
        posterior.log_density,
        posterior.init,
        bounds=posterior.bounds,
        workers=1,
        progress=False,
    )
    try:
        sample(draws=1, warmup=0, chains=1, seed=0)  # compile
        began = time.process_time()
        run = sample(seed=seed)
    except tadoru.InputError as error:
        raise StoppedError(error) from None
    seconds = time.process_time() - began
    return _of_chains(run.draws, seconds, run.calls, not run.summary().converged)


def _run_ensemble(steps_of, posterior, seed, seconds):
    np.random.seed(seed)  # both use the global state
    size = len(posterior.init)
    starts = WidePrior(posterior, 10).rvs(20 * (count := max(WALKERS, WALKERS_EACH * size)))
    starts = starts[np.isfinite(Density(posterior, np.inf)(starts))][:count]
    density, steps = Density(posterior, PATIENCE * seconds), []
    try:
        for walkers in steps_of(density, starts):
            steps.append(walkers.copy())
            if density.seconds > seconds:
                break
    except RuntimeError as error:  # zeus's slices can expand or contract for too long
        raise StoppedError(error) from None
    spent, kept = density.seconds, steps[len(steps) // 4 :]
    chains = np.stack(kept[:: 1 + len(kept) // MOST_STEPS], axis=1)
    return _of_chains(chains, spent, density.calls)


def run_emcee(posterior, seed, seconds):
    import emcee

    def steps_of(density, starts):
        sampler = emcee.EnsembleSampler(*starts.shape, density, vectorize=True)
        return (state.coords for state in sampler.sample(starts, iterations=None, store=False))

    return _run_ensemble(steps_of, posterior, seed, seconds)


def run_zeus(posterior, seed, seconds):
    import random

    import zeus

    def steps_of(density, starts):
        random.seed(seed)  # with which it pairs walkers
        sampler = zeus.EnsembleSampler(*starts.shape, density, vectorize=True, verbose=False)
        most = 10**8 // starts.size  # it sets room aside for every step, untouched until used
        return (state[0] for state in sampler.sample(starts, iterations=most, progress=False))

    return _run_ensemble(steps_of, posterior, seed, seconds)


def run_pocomc(posterior, seed, seconds, flow):
    import pocomc

    prior, density = WidePrior(posterior), Density(posterior, PATIENCE * seconds)
    sampler = pocomc.Sampler(
        prior,
        lambda rows: density(rows) - prior.logpdf(rows),
        vectorize=True,
        precondition=flow,
        n_steps=max(prior.dim // 2, 1),  # its default, which would be 0 for one parameter
        random_state=seed,
    )
    try:
        sampler.run(n_evidence=0, progress=False)
    except (ValueError, IndexError, np.linalg.LinAlgError) as error:
        raise StoppedError(error) from None
    spent, (points, weights, *_) = density.seconds, sampler.posterior()
    draws = points[np.random.choice(len(points), 20_000, p=weights / weights.sum())]
    return Result(draws, weights.sum() ** 2 / (weights**2).sum(), spent, density.calls)


SAMPLERS = {
    "tadoru": run_tadoru,
    "emcee": run_emcee,
    "zeus": run_zeus,
    "pocomc": partial(run_pocomc, flow=False),
    "pocomc_flow": partial(run_pocomc, flow=True),
}
