"""How often the best strategy's beliefs about D and M hold, as the viewer shows them.

python benchmarks/contest_beliefs.py 300-419

Games are played in-process with no guard. Each has its case's seed as the solver's seed too, so
that no two share a chain's luck.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys

import numpy as np
from scipy import stats

from tadoru.ahc003.generator import generate
from tadoru.ahc003.referee import play
from tadoru.ahc003.seeds import parse_seeds
from tadoru.ahc003.solvers.best import BestSolver
from tadoru.ahc003.summary import mean_and_error


class Watched(BestSolver):
    def __init__(self, seed):
        super().__init__(seed)
        self.beliefs = [self.belief().parameters]

    def refit(self):
        super().refit()
        self.beliefs.append(self.belief().parameters)


def watch(seed):
    (case, truth), solver = generate(seed), Watched(seed)
    return truth, play(case, solver), solver.beliefs


def report(games):
    truths, scores, beliefs = zip(*games, strict=True)
    spreads, levels = np.array(truths).T
    print("| Totals | D covered | Width | Chance on the wrong M | Expected |\n" + "|---" * 5 + "|")
    coverages = []
    for refit in zip(*beliefs, strict=True):
        low, _, high = np.array([belief.spread for belief in refit]).T
        coverages.append((low <= spreads) & (spreads <= high))
        chances = np.array([belief.two_levels for belief in refit], float)
        wrong, expected = abs(chances - (levels - 1)).mean(), 2 * (chances * (1 - chances)).mean()
        of_d = f"{coverages[-1].mean():.0%} | {np.mean(high - low):.0f}"
        of_m = "|" if np.isnan(wrong) else f"{wrong:.1%} | {expected:.1%}"
        print(f"| {refit[0].totals} | {of_d} | {of_m} |")
    by_game = 100 * np.mean(coverages[1:], axis=0)
    for name, chosen in {"All": levels > 0, "M = 1": levels == 1, "M = 2": levels == 2}.items():
        mean, error = by_game[chosen].mean(), stats.sem(by_game[chosen])
        print(f"{name}: D is covered at {mean:.1f} ± {error:.1f}% of refits.")
    print(f"Mean score, millions: {mean_and_error(scores)}")


if __name__ == "__main__":
    report([watch(seed) for seed in parse_seeds(sys.argv[1])])
