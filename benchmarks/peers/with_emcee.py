"""emcee with 32 walkers, which count as its chains, and a vectorised density."""

import emcee
import numpy as np

from peers import WARMUP, timed

WALKERS = 32


def heights(x, data):
    mu, sigma = x[:, :1], abs(x[:, 1:])
    fit = -np.log(sigma) - 0.5 * ((data["y"] - mu) / sigma) ** 2
    prior = -0.5 * ((x[:, 0] - 170) / 20) ** 2 - 0.5 * (x[:, 1] / 10) ** 2
    return np.where(x[:, 1] > 0, prior + fit.sum(axis=1), -np.inf)


def eight_schools(x, data):
    misfit = (data["y"] - x[:, :1] - x[:, 1:2] * x[:, 2:]) / data["sigma"]
    prior = -0.5 * (x[:, 0] / 5) ** 2 - np.log1p((x[:, 1] / 5) ** 2)
    return np.where(x[:, 1] > 0, prior - 0.5 * (misfit**2 + x[:, 2:] ** 2).sum(axis=1), -np.inf)


def coal(x, data):
    counts, years = np.cumsum(data["y"]), len(data["y"])
    s, early, late = np.clip(x[:, 0], 0, years - 1).astype(int), abs(x[:, 1]), abs(x[:, 2])
    value = counts[s] * np.log(early) + (counts[-1] - counts[s]) * np.log(late)
    value -= (s + 2) * early + (years - s) * late
    return np.where((x > 0).all(axis=1) & (x[:, 0] < years), value, -np.inf)


MODELS = {
    "heights": (heights, [170, 5]),
    "eight_schools": (eight_schools, [0, 1] + [0] * 8),
    "coal": (coal, [40, 3, 1]),
}


def prepare(name, data):
    density, start = MODELS[name]

    def run(seed, draws):
        np.random.seed(seed)  # emcee copies the global state
        walkers = start + 0.1 * np.random.standard_normal((WALKERS, len(start)))
        sampler = emcee.EnsembleSampler(WALKERS, len(start), density, args=[data], vectorize=True)
        seconds, _ = timed(sampler.run_mcmc, walkers, WARMUP + draws)
        return seconds, sampler.get_chain(discard=WARMUP).transpose(1, 0, 2)

    return run
