"""How often 90% intervals hold the truth, when it is drawn from the model's own prior.

python benchmarks/calibration.py [--models ...] [--sizes ...] [--share 0.25] [--seed 0]

A cell is a model, a size, a prior, a kind and amount of noise, and a number of totals. Each is run
on fresh data until its coverage is clear. The exit status is 1 if any is outside 85 to 95%.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the chains have the cores

import argparse
import itertools
import math
import sys
import time
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

import tadoru
from tadoru import Exponential, Normal, TruncatedNormal, Uniform, Within

LEAST, MOST = 0.85, 0.95
CLOSELY = 0.008  # as a standard error
MOST_S = 40  # of CPU, after which a cell starts no more runs
SD, MEAN = 10.0, 100.0  # of the priors, roughly
HALF_WIDTH = SD * 3**0.5
PRIORS = {
    "normal": (Normal(MEAN, SD), stats.norm(MEAN, SD)),
    "uniform": (
        Uniform(MEAN - HALF_WIDTH, MEAN + HALF_WIDTH),
        stats.uniform(MEAN - HALF_WIDTH, 2 * HALF_WIDTH),
    ),
    "exponential": (Exponential(SD), stats.expon(0, SD)),
    "truncated": (TruncatedNormal(SD, SD), stats.truncnorm(-1, np.inf, SD, SD)),
}
SIZES = {10: 1, 100: 0.5, 500: 0.3, 501: 0.3, 1500: 0.12, 5000: 0.1}  # and the share of cells run
NOISE_LEVELS = (1.0, 0.03, 0.001)  # the noise's sd over the prior's
SPLIT_CHANCE, SPREAD = 0.5, 0.1
UPDATES = 5  # totals that a tracker takes after its refit


class Cell(NamedTuple):
    model: str
    unknowns: int
    prior: str
    noise: str
    level: float
    totals: float  # for each unknown
    terms: int = 10  # unknowns in a total, at most
    line: int = 10  # unknowns on a line, at most


def cells(model, unknowns):
    priors, noises, totals = {
        "NoisySums": (PRIORS, ("normal", "absolute", "relative"), (0.2, 0.9, 4)),
        # At 0.15 there is one total for each level, since a line of 10 averages 1.5 levels.
        "ChangePointSums": (("normal", "uniform"), ("normal",), (0.05, 0.12, 0.2, 0.3, 1)),
        "LineTracker": (("normal", "uniform"), ("normal", "absolute", "relative"), (0.05, 0.2, 1)),
    }[model]
    rest = itertools.product(priors, noises, NOISE_LEVELS, totals)
    if model == "NoisySums":
        rest = [*rest, *itertools.product(priors, ["comparison"], [0.0], totals)]
    return [Cell(model, unknowns, *one) for one in rest]


def random_sums(cell, rng):
    count, terms = math.ceil(cell.totals * cell.unknowns), min(cell.terms, cell.unknowns // 2)
    terms -= terms % 2 if cell.noise == "comparison" else 0
    columns = np.array([rng.choice(cell.unknowns, terms, replace=False) for _ in range(count)])
    weights = np.resize([1.0, -1.0] if cell.noise == "comparison" else 1.0, columns.size)
    entries = weights, columns.ravel(), terms * np.arange(count + 1)
    return sparse.csr_array(entries, (count, cell.unknowns))


def noisy(cell, matrix, truth, rng):
    """The totals, and their noise as the models take it."""
    sums, sd, wobble = matrix @ truth, cell.level * SD, rng.uniform(-1, 1, matrix.shape[0])
    if cell.noise == "normal":
        return rng.normal(sums, sd), sd
    if cell.noise == "absolute":
        return sums + wobble * sd * 3**0.5, Within(absolute=sd * 3**0.5)
    fraction = sd * 3**0.5 / (PRIORS[cell.prior][1].mean() * matrix.indptr[1])
    return sums * (1 + fraction * wobble), Within(fraction)


def noisy_sums(cell, rng):
    prior, distribution = PRIORS[cell.prior]
    truth, matrix = distribution.rvs(cell.unknowns, rng), random_sums(cell, rng)
    model = tadoru.NoisySums(cell.unknowns, prior, seed=int(rng.integers(2**32)), progress=False)
    if cell.noise == "comparison":
        model.compare_many(matrix * np.sign(matrix @ truth)[:, None])
    else:
        totals, noise = noisy(cell, matrix, truth, rng)
        model.observe_many(matrix, totals, noise=noise)
    return truth, *model.interval(0.9)


def lines(cell, rng):
    prior, distribution = PRIORS[cell.prior]
    count, spread = max(cell.unknowns // cell.line, 2), SPREAD * (cell.model == "LineTracker")
    lengths = list(map(len, np.array_split(range(cell.unknowns), count)))
    if cell.prior == "uniform":  # the tracker's bounds hold for the unknowns, deviations and all
        distribution = stats.uniform(prior.low + spread, prior.high - prior.low - 2 * spread)
    splits = [rng.integers(1, n) if rng.random() < SPLIT_CHANCE else n for n in lengths]
    runs = np.column_stack([splits, np.subtract(lengths, splits)]).ravel()
    truth = distribution.rvs(2 * count, rng).repeat(runs)
    truth += rng.uniform(-spread, spread, cell.unknowns)

    options = {"split_chance": SPLIT_CHANCE, "seed": int(rng.integers(2**32)), "progress": False}
    model = getattr(tadoru, cell.model)(lengths, prior, *[spread][: spread > 0], **options)
    matrix = random_sums(cell, rng)
    totals, noise = noisy(cell, matrix, truth, rng)
    for turn, chosen in enumerate(matrix.indices.reshape(len(totals), -1)):
        if spread and turn == max(len(totals) - UPDATES, len(totals) // 2):
            model.refit()
        model.observe(chosen, totals[turn], noise=noise)
    if spread:
        return truth, *model.interval(0.9)
    return truth, *np.quantile(model.sample(400).values, [0.05, 0.95], axis=0)


class Result(NamedTuple):
    coverage: float
    error: float  # its standard error
    warned: float  # the share of runs that said they had not converged
    seconds: float  # of CPU, for one run


def measure(cell, seed=0):
    """Runs until the coverage is two standard errors inside the limits, or is known closely."""
    play = noisy_sums if cell.model == "NoisySums" else lines
    # The unknowns on one level succeed or fail together.
    independent = cell.unknowns if play is noisy_sums else 1.5 * max(cell.unknowns // cell.line, 2)
    rng, began = np.random.default_rng([seed, zlib.crc32(repr(cell).encode())]), time.process_time()
    shares, warned = [], []
    while True:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", tadoru.ConvergenceWarning)
            truth, low, high = play(cell, rng)
        shares.append(np.mean((low <= truth) & (truth <= high)))
        warned.append(bool(caught))
        coverage = np.mean(shares)
        error = max(np.std(shares), 0.3 / independent**0.5) / len(shares) ** 0.5
        seconds, inside = (
            time.process_time() - began,
            LEAST + 2 * error < coverage < MOST - 2 * error,
        )
        if inside or error < CLOSELY or seconds > MOST_S:
            return Result(coverage, error, np.mean(warned), seconds / len(shares))


def main():
    models = ("NoisySums", "ChangePointSums", "LineTracker")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--sizes", nargs="+", type=int, default=list(SIZES))
    parser.add_argument("--share", type=float, help="of the cells, chosen at random")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Model | Unknowns | Cells | Coverage, % | Runs that warned, % | Median CPU s | Most |")
    print("|---" * 7 + "|")
    passed = True
    for model, size in itertools.product(options.models, options.sizes):
        every, results = cells(model, size), []
        share = options.share or SIZES.get(size, 1)
        order = np.random.default_rng([options.seed, size]).permutation(len(every))
        for k in sorted(order[: math.ceil(share * len(every))]):
            results.append(measure(every[k], options.seed))
            print(*every[k][:6], *np.round(results[-1], 3), file=sys.stderr, flush=True)
        coverage, _, warned, seconds = np.transpose(results)
        passed &= coverage.min() >= LEAST and coverage.max() <= MOST
        print(
            f"| {model} | {size:,} | {len(results)} | {100 * coverage.min():.1f} to "
            f"{100 * coverage.max():.1f} | {100 * warned.mean():.1f} | {np.median(seconds):.2g} "
            f"| {seconds.max():.3g} |",
            flush=True,
        )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
