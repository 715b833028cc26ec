"""Compile the default step and the searches ahead of time."""

from tadoru.arrays import Floats
from tadoru.mcmc.density.derived import derive
from tadoru.mcmc.density.sampling import sample
from tadoru.mcmc.density.search import climb, grid


def warm_kernels() -> None:
    def density(x: Floats) -> float:
        return -float(x @ x)

    run = sample(density, [0, 0], chains=1, draws=4, warmup=100, compiled=False)  # enough to fit
    run.summary()
    derive(run, density).summary()
    grid(density, 0, compiled=False)
    climb(density, [0], steps=1, compiled=False)
