"""What each part of the best strategy gains, and what more time gains.

python benchmarks/parts.py parts 2000-2119
python benchmarks/parts.py time 2000-2079 docs/images/time-limit.png

Games are played in-process with no deadline, so the scores do not depend on the machine's speed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from tadoru import LineTracker, Normal, Uniform
from tadoru.ahc003.contest import rules
from tadoru.ahc003.generator import generate
from tadoru.ahc003.referee import play
from tadoru.ahc003.seeds import parse_seeds
from tadoru.ahc003.solvers import article
from tadoru.ahc003.solvers.best import BestSolver
from tadoru.ahc003.solvers.settings import Settings, settings_for
from tadoru.ahc003.strategies import warm_strategy
from tadoru.ahc003.summary import mean_and_error

EDGES = Uniform(rules.SHORTEST_EDGE, rules.LONGEST_EDGE)
SPREAD = Uniform(rules.LEAST_D, rules.GREATEST_D)
TYPICAL_D = (3 * article.DEVIATION_VARIANCE) ** 0.5
LIMITS = (1.5, 2, 3, 6)


class OtherModel(BestSolver):
    def __init__(self, prior=EDGES, spread=SPREAD, split_chance=None):
        self._model = partial(
            LineTracker, [rules.LINE_LENGTH] * rules.LINES, prior, spread, split_chance=split_chance
        )
        super().__init__()

    def make_tracker(self, seed):
        return self._model(
            draws=self.settings.first_draws, seed=seed, dtype=np.float32, checked=False
        )


class NormalNoise(BestSolver):
    def observe(self, edges, total):
        self.tracker.observe(edges, total, noise=rules.NOISE * total / 3**0.5)


PARTS = {
    "The best strategy": BestSolver,
    "Exploring by the tuned confidence bound alone": partial(
        BestSolver, 0, Settings(curious_until=0, optimism=0.9, early_restraint=0)
    ),
    "Old totals never revisited": partial(BestSolver, 0, Settings(revision=0)),
    "Normal noise in place of bounded": NormalNoise,
    "M taken to be 2": partial(OtherModel, split_chance=1.0),
    "D fixed, and so normal levels": partial(
        OtherModel, Normal(article.LEVEL_MEAN, article.LEVEL_VARIANCE**0.5), TYPICAL_D
    ),
    "The article's solver": article.ArticleSolver,
}
TIMES = {limit: partial(BestSolver, 0, settings_for(limit)) for limit in LIMITS}


def play_all(makers, seed):
    case, _ = generate(seed)
    return [play(case, make()) for make in makers]


def plot(scores, path):
    import matplotlib.pyplot as plt

    changes = (scores - scores[:, [LIMITS.index(2)]]) / 1e6
    errors = changes.std(axis=0, ddof=1) / len(scores) ** 0.5
    figure, axes = plt.subplots(figsize=(5.5, 3.2), layout="constrained")
    axes.errorbar(LIMITS, scores.mean(axis=0) / 1e6, errors, marker="o", capsize=3, color="#0072B2")
    axes.set_xscale("log")
    axes.set_xticks(LIMITS, map(str, LIMITS))
    axes.minorticks_off()
    axes.set(xlabel="--time-limit, seconds", ylabel="mean score, millions")
    axes.set_title(
        f"{len(scores)} cases; bars are the standard error of the change from 2 s", fontsize=9
    )
    figure.savefig(path, dpi=110)


def main(kind, seeds, picture=None):
    makers, base = (PARTS, 0) if kind == "parts" else (TIMES, LIMITS.index(2))
    warm_strategy("best")
    with ProcessPoolExecutor() as pool:
        scores = np.array(
            list(pool.map(partial(play_all, list(makers.values())), parse_seeds(seeds)))
        )
    print("| | Score | Change |\n|---|---|---|")
    for name, column in zip(makers, scores.T, strict=True):
        change = mean_and_error((column - scores[:, base]).tolist()).strip()
        print(f"| {name} | {column.mean() / 1e6:.2f} | {change} |")
    if picture:
        plot(scores, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
