"""The toy of thunder's article on Gibbs sampling: three unknowns, and two sums within 10%.

Compares the article's recipe with the posterior mean, over many true values.
"""

import numpy as np

import tadoru

GAMES, PAIRS = 2000, [(0, 1), (1, 2)]


def article_s_sweeps(rng, x, seen):
    """Two sweeps, each unknown uniform on what the others allow. The last draw is the estimate."""
    for i in [0, 1, 2] * 2:
        low, high = 0.0, 10.0
        for pair, total in seen:
            if i in pair:
                other = x[sum(pair) - i]
                low, high = max(low, total / 1.1 - other), min(high, total / 0.9 - other)
        x[i] = np.clip(low + (high - low) * rng.random(), 0, 10)  # they can cross at the start
    return x


rng, errors = np.random.default_rng(1), np.empty((GAMES, len(PAIRS), 2))
for game in range(GAMES):
    truth, x, seen = rng.uniform(0, 10, 3), np.full(3, 5.0), []
    sums = tadoru.NoisySums(3, prior=tadoru.Uniform(0, 10), seed=game)
    for turn, pair in enumerate(PAIRS):
        total = truth[list(pair)].sum() * rng.uniform(0.9, 1.1)
        seen.append((pair, total))
        sums.observe(pair, total, noise=tadoru.Within(0.1))
        estimates = np.array([article_s_sweeps(rng, x, seen), sums.estimate()])
        errors[game, turn] = ((estimates - truth) ** 2).mean(axis=1)

print("Mean squared error   last draw   posterior mean")
for turn, (last, mean) in enumerate(errors.mean(axis=0), 1):
    print(f"after observation {turn}  {last:9.2f}  {mean:15.2f}")
