"""Compile the steps ahead of time."""

import numpy as np

from tadoru.arrays import Floats
from tadoru.mcmc.density.derived import derive
from tadoru.mcmc.density.sampling import sample
from tadoru.mcmc.density.search import climb, grid
from tadoru.mcmc.density.steps.enumerate import Enumerate
from tadoru.mcmc.density.steps.gibbs import Gibbs
from tadoru.mcmc.density.steps.hastings import MetropolisHastings
from tadoru.mcmc.density.steps.independent import Independent
from tadoru.mcmc.density.steps.random_walk import RandomWalk
from tadoru.mcmc.density.steps.slice import Slice


def warm_kernels() -> None:
    def density(x: Floats) -> float:
        return -float(x @ x)

    def zero(rng: np.random.Generator, x: Floats) -> float:
        return 0.0

    steps = [
        RandomWalk(0),
        RandomWalk(0, scale=1),
        Slice(0),
        Gibbs(0, zero),
        MetropolisHastings(0, zero, None),
        Enumerate(0, [0]),
    ]
    run = sample(density, [0, 0], steps=steps, chains=1, draws=4, warmup=1, compiled=False)
    run.summary()
    sample(density, [0, 0], chains=1, draws=4, warmup=100, compiled=False)  # long enough to fit
    derive(run, density).summary()
    sample(density, [0, 0], steps=Independent(0, density), draws=0, warmup=20, compiled=False)
    grid(density, 0, compiled=False)
    climb(density, [0], steps=1, compiled=False)
