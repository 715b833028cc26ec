"""A level's prior as a mixture of normals, so that levels can be integrated out given components.

A normal prior is its own one component. A uniform one takes many, which narrow towards its ends.
They match it only nearly, and a Metropolis test makes up the difference.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.draws import draw_from_log_weights
from tadoru.sums.lines.gibbs import LevelPrior

_LEVELS_OUTSIDE = 0.15  # expected in one draw of them all, which is then rejected
_SPACING = 1.0  # between components, in their own sds
_FITTING_ROUNDS = 300


class Mixture(NamedTuple):
    """Its components, measured from the prior's mean."""

    log_heights: Floats  # of each one's weighted density at its peak
    means: Floats
    variances: Floats


def mixture_for(prior: LevelPrior, levels: int) -> Mixture:
    """For a uniform prior, it is of one of width 1. More levels need a closer match."""
    if prior.low == -math.inf:
        return Mixture(np.zeros(1), np.zeros(1), np.full(1, prior.variance))
    return _unit_uniform(_LEVELS_OUTSIDE / max(levels, 10))


@cache
def _unit_uniform(outside: float) -> Mixture:
    """Each component keeps far enough from the nearer bound for this share to fall outside."""
    depth = -2 * math.log(outside)
    clearance = math.sqrt(depth - math.log(math.tau * depth))  # sds beyond which that share lies
    ratio = 1 + _SPACING / clearance
    count = math.ceil(math.log(1 / outside) / math.log(ratio))

    def ladder(steps: int) -> tuple[Floats, Floats]:
        gaps = 0.5 * ratio ** -(np.arange(steps * count) / steps)
        return np.concatenate([gaps - 0.5, 0.5 - gaps[1:]]), np.concatenate([gaps, gaps[1:]])

    (means, gaps), (points, masses) = ladder(1), ladder(4)
    sds = gaps / clearance
    densities = np.exp(-0.5 * ((points[:, None] - means) / sds) ** 2) / (sds * math.tau**0.5)
    weights, masses = gaps / gaps.sum(), masses / masses.sum()
    for _ in range(_FITTING_ROUNDS):  # expectation-maximisation, of the weights alone
        weights *= (masses / (densities @ weights)) @ densities
    return Mixture(np.log(weights / (sds * math.tau**0.5)), means, sds**2)


@kernel
def stretched(mixture: Mixture, prior: LevelPrior) -> Mixture:
    """To the prior's width, if it has bounds."""
    width = prior.high - prior.low if prior.low > -math.inf else 1.0
    log_heights, means, variances = mixture
    return Mixture(log_heights - math.log(width), means * width, variances * width**2)


@hot_kernel
def _component_log_density(mixture: Mixture, k: int, level: float) -> float:
    return float(
        mixture.log_heights[k] - 0.5 * (level - mixture.means[k]) ** 2 / mixture.variances[k]
    )


@hot_kernel
def mixture_log_density(mixture: Mixture, level: float) -> float:
    density = 0.0
    for k in range(len(mixture.means)):
        log_density = _component_log_density(mixture, k, level)
        density += math.exp(log_density) if log_density > -200 else 0.0
    return math.log(density)


@kernel
def draw_component(rng: Generator, mixture: Mixture, level: float) -> int:
    log_weights = np.empty(len(mixture.means))
    for k in range(len(log_weights)):
        log_weights[k] = _component_log_density(mixture, k, level)
    return draw_from_log_weights(rng, log_weights)
