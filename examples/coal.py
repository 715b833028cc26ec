"""When did the rate of coal-mining disasters change? Gibbs sampling, with no density at all.

Give it a file of yearly counts from 1851. Without one, it makes up a series like the real one.
"""

import sys

import numpy as np

import tadoru

made_up = np.random.default_rng(1).poisson(np.repeat([3.1, 0.9], [40, 71]))
counts = np.loadtxt(sys.argv[1]) if len(sys.argv) > 1 else made_up


def weigh_changes(x, so_far):
    """The log density for each choice of the first rate's last year."""
    _, early, late = x
    return so_far * np.log(early / late) - np.arange(1, len(so_far) + 1) * (early - late)


def draw_rates(rng, x, so_far):
    """With Exp(1) priors and Poisson counts, each rate's conditional is a gamma."""
    years = int(x[0]) - 1850
    before, after = so_far[years - 1], so_far[-1] - so_far[years - 1]
    early = rng.gamma(1 + before, 1 / (1 + years))
    return early, rng.gamma(1 + after, 1 / (1 + len(so_far) - years))


steps = [
    tadoru.Enumerate("year", 1851 + np.arange(len(counts)), weigh_changes),
    tadoru.Gibbs(["early", "late"], draw_rates),
]
init = {"year": 1900, "early": 1, "late": 1}
run = tadoru.sample(None, init, data=np.cumsum(counts), steps=steps, seed=1)
print(run.summary())
tadoru.plot_histogram(run).savefig("coal.png", dpi=90)
