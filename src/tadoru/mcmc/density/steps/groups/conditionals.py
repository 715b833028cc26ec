"""A normal approximation of each group's conditional distribution, in whitened units.

It comes from differences of the log density between fixed points. So it depends on the other
parameters alone, and is exact for a normal however narrow that is.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import allocating_kernel, outlined_kernel
from tadoru.mcmc.chain import Chain
from tadoru.mcmc.density.steps.groups.calls import probe, put
from tadoru.mcmc.density.steps.groups.fit import GroupFit
from tadoru.mcmc.density.steps.groups.points import Points, empty_points, unwhiten

_MOST_RESOLUTION = 1e12  # a value over its conditional sd
_LEAST_MAGNITUDE = 1e5  # of a value, in marginal sds, since a bound may hide its size


class Conditionals(NamedTuple):
    centres: Floats  # (groups, size)
    roots: Floats  # (groups, size, size): the lower Cholesky factor of the precision


@outlined_kernel
def _measure(
    chain: Chain, members: Ints, fit: GroupFit, now: Points, new: Points, offset: Floats
) -> None:
    """Leave each group's height at this offset in `new.log_densities`, and set the offset to 0."""
    for j in range(len(offset)):
        for group in range(len(members)):
            new.white[group, j] = offset[j]
        offset[j] = 0.0
    unwhiten(chain, members, fit, now, new)
    probe(chain, members, new.values, new.log_densities)
    for group in range(len(members)):
        new.log_densities[group] += new.log_jacobians[group]


@outlined_kernel
def _solve_transposed(root: Floats, values: Floats) -> None:
    for j in range(len(values) - 1, -1, -1):
        for i in range(j + 1, len(values)):
            values[j] -= root[i, j] * values[i]
        values[j] /= root[j, j]


@outlined_kernel
def _factorise(root: Floats, centre: Floats, fit: GroupFit, group: int) -> None:
    """From the precision and the gradient. Where those make no normal, give the standard one.

    So too where it is narrow enough to be lost in rounding, which would trap the chain.
    """
    usable = True
    for j in range(len(centre)):
        for i in range(j + 1):
            for k in range(i):
                root[j, i] -= root[j, k] * root[i, k]
            root[j, i] = root[j, i] / root[i, i] if i < j else math.sqrt(root[j, j])
        for i in range(j):
            centre[j] -= root[j, i] * centre[i]
        centre[j] /= root[j, j]
        magnitude = _LEAST_MAGNITUDE + abs(fit.centre[group, j]) / fit.factor[group, j, j]
        usable &= math.isfinite(centre[j]) and root[j, j] * magnitude < _MOST_RESOLUTION
    _solve_transposed(root, centre)
    for j in range(0 if usable else len(centre)):
        centre[j] = 0.0
        for i in range(j + 1):
            root[j, i] = i == j


@allocating_kernel
def conditionals(chain: Chain, members: Ints, fit: GroupFit, now: Points) -> Conditionals:
    """Given the rest of the chain's position. `now` holds the groups as they stand."""
    groups, size = members.shape
    new, offset = empty_points(groups, size), np.empty(size)
    found = Conditionals(np.empty((groups, size)), np.empty((groups, size, size)))
    (gradients, precisions), rises = found, np.empty((size, groups))
    for j in range(size):
        offset[j] = 0.0
    _measure(chain, members, fit, now, new, offset)
    middle, heights = new.log_densities.copy(), new.log_densities
    for j in range(size):
        for i in range(j, -1, -1):  # up axis j, and then up it and each earlier one
            offset[j] = offset[i] = 1.0
            _measure(chain, members, fit, now, new, offset)
            for group in range(groups):
                rise = heights[group] - middle[group]
                rises[j, group] = rise if i == j else rises[j, group]
                precisions[group, j, i] = rises[j, group] + rises[i, group] - rise
        offset[j] = -1.0
        _measure(chain, members, fit, now, new, offset)
        for group in range(groups):
            gradients[group, j] = (rises[j, group] + middle[group] - heights[group]) / 2
            precisions[group, j, j] = 2 * (gradients[group, j] - rises[j, group])
    for group in range(groups):
        _factorise(precisions[group], gradients[group], fit, group)
    put(chain, members, now.values)
    return found


@outlined_kernel
def carry(start: Conditionals, end: Conditionals, white: Floats, out: Floats) -> float:
    """To the same place in other conditionals. Returns the log Jacobian."""
    log_jacobian, (groups, size) = 0.0, white.shape
    for group in range(groups):
        for j in range(size):
            out[group, j] = 0.0
            for i in range(j, size):
                gap = white[group, i] - start.centres[group, i]
                out[group, j] += start.roots[group, i, j] * gap
            log_jacobian += math.log(start.roots[group, j, j] / end.roots[group, j, j])
        _solve_transposed(end.roots[group], out[group])
        for j in range(size):
            out[group, j] += end.centres[group, j]
    return log_jacobian
