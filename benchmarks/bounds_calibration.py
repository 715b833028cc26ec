"""How often NoisySums' 90% intervals hold the truth, for smooth fields, bounds and noisy answers.

python benchmarks/bounds_calibration.py [--sizes 10 100 500 501] [--share 1] [--seed 0]

The truth is drawn from the model's own prior. The exit status is 1 if any cell's coverage, of the
unknowns or of the sums that were asked about, is more than four standard errors from 90%.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import itertools
import math
import sys
import time
import warnings
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
from calibration import Cell as SumsCell
from calibration import random_sums
from scipy import stats

import tadoru

LEVEL, MOST_ERRORS = 0.9, 4
LEAST_GAMES, MOST_GAMES, MOST_S = 6, 200, 3  # the seconds are of CPU, for a cell
SMOOTHNESS = 0.15  # as a share of the field's side
PRIORS = ("field", "positive field", "truncated exponential")
# The noise's sd over a prior's; at 0 an answer is certain.
ANSWERS = [
    *itertools.product(["comparison", "balance", "bound"], [0, 0.001, 1, 10]),
    ("total", 0.001),
]


class Cell(NamedTuple):
    unknowns: int
    prior: str
    answer: str
    noise: float
    answers: float  # for each unknown


@cache
def field(unknowns, low):
    """The prior, and a root of its covariance, which is singular but for rounding."""
    places = np.random.default_rng(0).random((unknowns, 2)) / SMOOTHNESS
    covariance = np.exp(-np.square(places - places[:, None]).sum(axis=2) / 2)
    variances, axes = np.linalg.eigh(covariance)
    return tadoru.MultivariateNormal(2, covariance, low), axes * variances.clip(0) ** 0.5


def prior_and_truth(cell, rng):
    if cell.prior == "truncated exponential":
        truth = stats.truncexpon(2.5, 0.5).rvs(cell.unknowns, rng)
        return tadoru.TruncatedExponential(1, 0.5, 3), truth
    prior, root = field(cell.unknowns, 0 if cell.prior == "positive field" else -math.inf)
    while (truth := 2 + root @ rng.standard_normal(cell.unknowns)).min() < prior.low:
        pass
    return prior, truth


def play(cell, rng, stated=1):
    """The truth and its draws, for the unknowns and then the sums. `stated` scales the noise."""
    (prior, truth), signed = prior_and_truth(cell, rng), cell.answer in ("comparison", "balance")
    kind = "comparison" if signed else "normal"
    matrix = random_sums(SumsCell("", cell.unknowns, "", kind, 0, cell.answers, terms=4), rng)
    model = tadoru.NoisySums(cell.unknowns, prior, seed=int(rng.integers(2**32)), progress=False)
    seen, noise = rng.normal(matrix @ truth, cell.noise), stated * cell.noise or None
    if cell.answer == "total":
        model.observe_many(matrix, seen, noise=noise)
    else:
        edges = {"comparison": [0], "balance": [-0.3, 0.3], "bound": [7]}[cell.answer]
        places, edges = np.searchsorted(edges, seen), np.array([-math.inf, *edges, math.inf])
        model.bound_many(matrix, low=edges[places], high=edges[places + 1], noise=noise)
    draws = model.draws()
    return (truth, draws), (matrix @ truth, draws @ matrix.T)


def coverage(truth, draws):
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0, method="weibull")
    return np.mean((low <= truth) & (truth <= high))


def measure(cell, seed):
    """Each game's two coverages, the games that warned, and the CPU seconds of one."""
    rng, began = np.random.default_rng([seed, zlib.crc32(repr(cell).encode())]), time.process_time()
    shares, warned = [], 0
    while len(shares) < (MOST_GAMES if time.process_time() < began + MOST_S else LEAST_GAMES):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", tadoru.ConvergenceWarning)
            shares.append([coverage(*view) for view in play(cell, rng)])
        warned += bool(caught)
    return np.array(shares), warned, (time.process_time() - began) / len(shares)


def errors_off(shares):
    """As a normal score. Student's t allows for a standard error that is from few games."""
    # A field's unknowns succeed or fail together, so a few games may all agree by chance.
    error = np.maximum(shares.std(axis=0, ddof=1) / len(shares) ** 0.5, 0.3 / len(shares))
    return stats.norm.isf(stats.t.sf(abs(shares.mean(axis=0) - LEVEL) / error, len(shares) - 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 100, 500, 501])
    parser.add_argument("--share", type=float, default=1, help="of the cells, chosen at random")
    parser.add_argument("--seed", type=int, default=0)
    options, passed = parser.parse_args(), True
    play(Cell(10, "field", "bound", 1, 1), np.random.default_rng(0))  # to load the kernels
    print(
        "| Unknowns | Cells | Games | Coverage, % | Of sums | Worst cell, in standard errors ",
        end="",
    )
    print("| Games that warned | Most CPU s |\n" + "|---" * 8 + "|")
    for size in options.sizes:
        every = [Cell(size, p, *a, n) for p in PRIORS for a in ANSWERS for n in (0.2, 4)]
        order, results = np.random.default_rng([options.seed, size]).permutation(len(every)), []
        for k in sorted(order[: math.ceil(options.share * len(every))]):
            results.append(measure(every[k], options.seed))
            shares, warned, seconds = results[-1]
            figures = *shares.mean(axis=0), errors_off(shares).max(), seconds
            print(*every[k], len(shares), warned, np.round(figures, 3), file=sys.stderr, flush=True)
        shares, warned, seconds = zip(*results, strict=True)
        worst, pooled = max(errors_off(one).max() for one in shares), np.concatenate(shares)
        passed &= worst < MOST_ERRORS
        print(
            f"| {size} | {len(results)} | {len(pooled):,} | {100 * pooled[:, 0].mean():.1f} "
            f"| {100 * pooled[:, 1].mean():.1f} | {worst:.1f} | {sum(warned)} "
            f"| {max(seconds):.2g} |",
            flush=True,
        )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
