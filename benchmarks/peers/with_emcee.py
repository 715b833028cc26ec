"""emcee with 32 walkers or more, which count as its chains, and a vectorised density."""

import emcee
import numpy as np
from reference import sums_matrix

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


def three_sums(x, data):
    sums = abs(x[:, :2] + x[:, 1:])
    allowed = (abs(x - 5) < 5).all(axis=1) & (abs(data["y"] / sums - 1) < 0.1).all(axis=1)
    return np.where(allowed, -np.log(sums).sum(axis=1), -np.inf)


def many_sums(x, data):
    misfit = data["matrix"] @ x.T - data["y"][:, None]
    return -0.5 * (((x - 5) / 2) ** 2).sum(axis=1) - 0.5 * (misfit**2).sum(axis=0)


MODELS = {
    "heights": (heights, [170, 5]),
    "eight_schools": (eight_schools, [0, 1] + [0] * 8),
    "coal": (coal, [40, 3, 1]),
    "three_sums": (three_sums, [4.3] * 3),
    "many_sums": (many_sums, [5] * 120),
}


def prepare(name, data):
    density, start = MODELS[name]
    count = max(WALKERS, 2 * len(start) + 16)
    data = data | {"matrix": sums_matrix(data)} if name == "many_sums" else data

    def run(seed, draws):
        np.random.seed(seed)  # emcee copies the global state
        walkers = start + 0.1 * np.random.standard_normal((count, len(start)))
        sampler = emcee.EnsembleSampler(count, len(start), density, args=[data], vectorize=True)
        seconds, _ = timed(sampler.run_mcmc, walkers, WARMUP + draws)
        return seconds, sampler.get_chain(discard=WARMUP).transpose(1, 0, 2)

    return run
