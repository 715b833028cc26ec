"""A point for each of many groups, in their own units and in those of a fitted t."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import allocating_kernel, hot_kernel, inner_kernel, outlined_kernel
from tadoru.mcmc.chain import Chain
from tadoru.mcmc.density.steps.groups.fit import GroupFit
from tadoru.mcmc.density.steps.unbounded import from_line, to_line

_FAR_SIDE = 0.8  # this chance helps the means, and leaves the distances from the centre independent


class Points(NamedTuple):
    values: Floats  # (groups, size)
    white: Floats  # the same, stretched over the line, and then whitened by the fit
    log_jacobians: Floats  # (groups,), of the stretch; NaN if a value is not inside its bounds
    log_densities: Floats  # (groups,)


@allocating_kernel
def empty_points(groups: int, size: int) -> Points:
    values, white = np.empty((groups, size)), np.empty((groups, size))
    return Points(values, white, np.empty(groups), np.empty(groups))


@outlined_kernel
def whiten(chain: Chain, members: Ints, fit: GroupFit, now: Points) -> None:
    """Read the chain's position into `now`."""
    for group in range(len(members)):
        now.log_jacobians[group] = 0.0
        for j in range(members.shape[1]):
            place = np.uint64(members[group, j])
            now.values[group, j] = chain.position[place]
            free = to_line(chain.position[place], chain.lower[place], chain.upper[place])
            now.log_jacobians[group] += from_line(free, chain.lower[place], chain.upper[place])[1]
            rest = free - fit.centre[group, j]
            for i in range(j):
                rest -= fit.factor[group, j, i] * now.white[group, i]
            now.white[group, j] = rest / fit.factor[group, j, j]


@outlined_kernel
def unwhiten(chain: Chain, members: Ints, fit: GroupFit, now: Points, new: Points) -> None:
    """Find the values of `new`. A group that rounds onto a bound is left where it is now."""
    size = members.shape[1]
    for group in range(len(members)):
        log_jacobian = 0.0
        for j in range(size):
            place, free = np.uint64(members[group, j]), fit.centre[group, j]
            for i in range(j + 1):
                free += fit.factor[group, j, i] * new.white[group, i]
            low, high = chain.lower[place], chain.upper[place]
            new.values[group, j], log_slope = from_line(free, low, high)
            log_jacobian += log_slope if low < new.values[group, j] < high else math.nan
        new.log_jacobians[group] = log_jacobian
        for j in range(size * math.isnan(log_jacobian)):
            new.values[group, j] = now.values[group, j]


@outlined_kernel
def draw_afresh(rng: Generator, fit: GroupFit, now: Points, new: Points) -> None:
    """From the fitted t, but mostly on the far side of its centre, which is a symmetric choice."""
    for group in range(len(new.white)):
        half, overlap = fit.df[group] / 2, 0.0
        for j in range(new.white.shape[1]):
            new.white[group, j] = rng.standard_normal()
            overlap += new.white[group, j] * now.white[group, j]
        spread = math.sqrt(half / rng.standard_gamma(half))
        spread = math.copysign(spread, overlap * (rng.random() - _FAR_SIDE))
        for j in range(new.white.shape[1]):
            new.white[group, j] *= spread


@inner_kernel
def walk_along(
    rng: Generator, group: int, axis: int, step_size: float, now: Points, new: Points
) -> None:
    for j in range(now.white.shape[1]):
        new.white[group, j] = now.white[group, j]
    # Steps of many sizes, as a conditional's width changes with the other parameters.
    new.white[group, axis] += step_size * math.exp(rng.standard_normal()) * rng.standard_normal()


@inner_kernel
def take(group: int, new: Points, now: Points) -> None:
    now.log_densities[group] = new.log_densities[group]
    now.log_jacobians[group] = new.log_jacobians[group]
    for j in range(now.white.shape[1]):
        now.values[group, j], now.white[group, j] = new.values[group, j], new.white[group, j]


@inner_kernel
def log_t_ratio(fit: GroupFit, group: int, now: Points, new: Points) -> float:
    """The log of the fitted t's density now, over that at the new point."""
    size, squares, new_squares = now.white.shape[1], fit.df[group], fit.df[group]
    for j in range(size):
        squares += now.white[group, j] ** 2
        new_squares += new.white[group, j] ** 2
    return float((fit.df[group] + size) / 2 * math.log(new_squares / squares))


@inner_kernel
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@hot_kernel
def stretch(draws: Floats, low: Floats, high: Floats) -> None:
    """In place, with a row for each parameter."""
    for i in range(len(draws)):
        for n in range(draws.shape[1]):
            draws[i, n] = to_line(draws[i, n], low[i], high[i])
