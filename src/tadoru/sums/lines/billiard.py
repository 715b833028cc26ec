"""Move all the levels at once within a uniform prior's bounds, by exact Hamiltonian trajectories.

As in noisy/trajectories.py, each level gets a noisy reading of itself, and the levels are then a
normal distribution cut off by walls.
"""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import kernel
from tadoru.mcmc.bounces import Walls, bounce
from tadoru.sums.lines.collapsed import Collapse
from tadoru.sums.lines.gibbs import Lines, level_count
from tadoru.sums.lines.integrate import covariance_root
from tadoru.sums.lines.mixture import Mixture
from tadoru.sums.lines.posterior import LineState
from tadoru.sums.lines.shortlist import levels_of, shortlist, system_of, write_levels
from tadoru.sums.lines.sweeps import inset

_TRAJECTORIES = 3  # which cost little beside the covariance


@kernel
def _standard_normals(rng: Generator, count: int) -> Floats:
    values = np.empty(count)
    for i in range(count):
        values[i] = rng.standard_normal()
    return values


@kernel
def _trajectories(
    rng: Generator, root: Floats, rooted_shift: Floats, radius: float, values: Floats
) -> Floats:
    """The bounds are at +-radius, which is also a reading's sd. See `covariance_root`."""
    count, covariance = len(values), np.dot(root.T, root)
    sds, correlations = np.empty(count), np.empty((count, count), np.float32)
    for i in range(count):
        sds[i] = math.sqrt(covariance[i, i])
        for j in range(i + 1):
            correlations[i, j] = correlations[j, i] = covariance[i, j] / (sds[i] * sds[j])
    for _ in range(_TRAJECTORIES):
        readings = values + radius * _standard_normals(rng, count)
        means = np.dot(root.T, rooted_shift + np.dot(root, readings / radius**2))
        velocity, kicks = np.dot(root.T, _standard_normals(rng, count)), np.zeros(count)
        lows, highs = (-radius - means) / sds, (radius - means) / sds
        walls = Walls((values - means) / sds, velocity / sds, lows, highs)
        if bounce(walls, correlations, kicks):
            end = means + velocity + np.dot(covariance, kicks / sds)
            inside = True
            for value in end:
                inside &= abs(value) < radius
            values = end if inside else values
    return values


@kernel
def move_levels(rng: Generator, collapse: Collapse, power: float, state: LineState) -> None:
    """Given the splits, under the likelihood raised to this power."""
    posterior, count = collapse.posterior, len(state.split)
    lines, prior = Lines(posterior.starts, state.split, state.levels), posterior.prior
    radius = inset(prior, state.spread[0]).high - prior.mean
    reading = Mixture(np.zeros(1), np.zeros(1), np.full(1, radius**2))
    listed = shortlist(rng, lines, np.zeros((count, 2), np.int64), 2)
    system = system_of(posterior.likelihood.precision, collapse.centred_shift, listed, power)
    root, rooted_shift = covariance_root(system, levels_of(listed, reading, 0, count, 0))
    values, used = np.empty(len(root)), 0
    for line in range(count):
        for side in range(level_count(lines, line)):
            values[used], used = lines.levels[line, side] - prior.mean, used + 1
    write_levels(_trajectories(rng, root, rooted_shift, radius, values), prior.mean, lines)
