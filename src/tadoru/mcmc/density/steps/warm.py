"""Compile the simple steps ahead of time."""

from tadoru.mcmc.density.sampling import sample
from tadoru.mcmc.density.steps.enumerate import Enumerate
from tadoru.mcmc.density.steps.gibbs import Gibbs
from tadoru.mcmc.density.steps.hastings import MetropolisHastings
from tadoru.mcmc.density.steps.random_walk import RandomWalk
from tadoru.mcmc.density.steps.slice import Slice


def warm_kernels() -> None:
    steps = [
        RandomWalk(0),
        RandomWalk(0, scale=1),
        Slice(0),
        Gibbs(0, lambda rng, x: 0.0),
        MetropolisHastings(0, lambda rng, x: 0.0, None),
        Enumerate(0, [0]),
    ]
    sample(lambda x: -x @ x, [0], steps=steps, chains=1, draws=4, warmup=1, compiled=False)
