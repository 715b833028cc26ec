"""Compile the kernels of NoisySums ahead of time."""

from tadoru.sums.noisy.feasible import find_feasible
from tadoru.sums.noisy.model import NoisySums
from tadoru.sums.noisy.posterior import MOST_FITTED
from tadoru.sums.priors import Normal


def warm_kernels() -> None:
    for unknowns in (2, MOST_FITTED + 1):
        sums = NoisySums(unknowns, Normal(0, 1), seed=0)
        sums.estimate()
        sums.compare([0], [1])
        sums.sample(1, chains=1, warmup=0)
    find_feasible(sums._posterior.terms, sums.estimate(sweeps=1), 0)
