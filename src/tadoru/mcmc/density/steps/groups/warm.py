"""Compile `Independent` ahead of time."""

from tadoru.mcmc.density.sampling import sample
from tadoru.mcmc.density.steps.groups.independent import Independent


def warm_kernels() -> None:
    step = Independent(0, lambda x: -(x[0] ** 2))
    sample(lambda x: -x @ x, [0, 0], steps=step, draws=0, warmup=20, compiled=False)
