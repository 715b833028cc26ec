"""Weigh 100 items with a balance that only says which side is heavier, as in AHC025.

    tadoru bundle examples/balance.py --out Main.py

Each question splits the items into two sides that the current estimate thinks nearly equal, so that
its answer is worth a whole bit. A contest's solver would ask the judge in `left_is_heavier`.
"""

import numpy as np

import tadoru

ITEMS, QUESTIONS, ON_THE_BALANCE = 100, 1000, 20

rng = np.random.default_rng(1)
truth = rng.exponential(1.0, ITEMS)


def left_is_heavier(left, right):
    return truth[left].sum() > truth[right].sum()


def even_sides(weights):
    """Heaviest first, each of some items goes to the lighter side."""
    sides, loads = ([], []), [0.0, 0.0]
    for item in sorted(rng.permutation(ITEMS)[:ON_THE_BALANCE], key=lambda i: -weights[i]):
        side = int(loads[1] < loads[0])
        sides[side].append(item)
        loads[side] += weights[item]
    return sides


sums = tadoru.NoisySums(ITEMS, prior=tadoru.Exponential(1.0), seed=1)
for asked in range(1, QUESTIONS + 1):
    left, right = even_sides(sums.estimate())
    sums.compare(*((left, right) if left_is_heavier(left, right) else (right, left)))
    if asked % 250 == 0:  # a balance shows only ratios, so compare shares of the whole
        shares = sums.estimate() / sums.estimate().mean()
        error = np.sqrt(np.mean((shares - truth / truth.mean()) ** 2))
        print(f"after {asked:4} comparisons, the error is {error:.1%} of a mean weight")
