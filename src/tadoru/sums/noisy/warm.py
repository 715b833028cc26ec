"""Compile the kernels of NoisySums ahead of time."""

import numpy as np

from tadoru.sums.noise import Within
from tadoru.sums.noisy.centre import find_centre
from tadoru.sums.noisy.feasible import draw_back
from tadoru.sums.noisy.model import NoisySums
from tadoru.sums.noisy.posterior import MOST_FITTED
from tadoru.sums.noisy.trajectories import Trajectories
from tadoru.sums.priors import Normal


def warm_kernels() -> None:
    for unknowns in (2, MOST_FITTED + 1):
        sums = NoisySums(unknowns, Normal(0, 1), seed=0)
        sums.draws(1)
        sums.observe([0], 3.0, noise=Within(absolute=1))
        sums.bound([1], low=0.0, noise=1.0)
        if unknowns <= MOST_FITTED:
            sums.appraise(sums.suggest_comparisons())
        point = sums.draws(1)[0]
    terms = sums._posterior.terms
    draw_back(terms, point, point)
    if centre := find_centre(terms, point):
        trajectories = Trajectories(terms, centre)
        trajectories.prepare()
        trajectories.move(np.random.default_rng(0), point)
