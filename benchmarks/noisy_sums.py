"""NoisySums one observation at a time, and the cost of a sweep as a sparse model grows.

python benchmarks/noisy_sums.py
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import itertools

import numpy as np
from peers import timed
from scipy import sparse

from tadoru import Exponential, NoisySums, Uniform, Within
from tadoru.sums.noisy.warm import warm_kernels

NOISES = {"normal": 1.0, "relative": Within(0.1), "absolute": Within(absolute=1.0)}
GAMES, TERMS, SWEEPS = 5, 4, 200


def seen(rng, sums, kind):
    if kind == "relative":
        return sums * rng.uniform(0.9, 1.1, np.shape(sums))
    return rng.normal(sums) if kind == "normal" else rng.uniform(sums - 1, sums + 1)


def play(kind, terms, seed):
    """The seconds for 1,000 rounds, the squared error after them, and that of a long run."""
    rng, compared = np.random.default_rng(seed), kind == "comparison"
    truth = rng.exponential(1, 100) if compared else rng.uniform(0, 10, 100)
    model = NoisySums(100, Exponential(1) if compared else Uniform(0, 10), seed=seed)

    def rounds():
        for _ in range(1000):
            chosen = rng.permutation(100)[:terms]
            if compared:
                model.compare(*sorted(chosen.reshape(2, -1), key=lambda side: -truth[side].sum()))
            else:
                model.observe(chosen, seen(rng, truth[chosen].sum(), kind), noise=NOISES[kind])
            estimate = model.estimate()
        return estimate

    seconds, estimate = timed(rounds)
    long_run = model.sample(250, progress=False).draws.mean(axis=(0, 1))
    return seconds, *(np.mean((one - truth) ** 2) for one in (estimate, long_run))


def sweep_seconds(kind, unknowns):
    rng, count = np.random.default_rng(1), 4 * unknowns
    entries = np.ones(count * TERMS), rng.integers(unknowns, size=count * TERMS)
    matrix = sparse.csr_array((*entries, np.arange(count + 1) * TERMS), (count, unknowns))
    model = NoisySums(unknowns, Uniform(0, 10), seed=1)
    totals = seen(rng, matrix @ rng.uniform(0, 10, unknowns), kind)
    model.observe_many(matrix, totals, noise=NOISES[kind])
    model.estimate()
    return min(timed(model.estimate, sweeps=SWEEPS)[0] for _ in range(3)) / SWEEPS


def main():
    warm_kernels()
    print("| Observation | Unknowns in it | 1,000 rounds, s | Error over a long run's |")
    print("|---|---|---|---|")
    for kind, terms in itertools.product([*NOISES, "comparison"], (4, 50)):
        seconds, ours, best = np.mean([play(kind, terms, seed) for seed in range(GAMES)], axis=0)
        print(f"| {kind} | {terms} | {seconds:.2f} | {(ours / best) ** 0.5:.3f} |", flush=True)
    print("\n| Noise | Sweep of 1,000 unknowns, ms | Of 10,000 |\n|---|---|---|")
    for kind in NOISES:
        print(f"| {kind} |", *(f"{1e3 * sweep_seconds(kind, n):.2f} |" for n in (1000, 10_000)))


if __name__ == "__main__":
    main()
