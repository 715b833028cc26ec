"""Climb to a mode without gradients, and find the normal approximation there (Laplace's).

The method is BFGS on conjugate directions (Coope, 1987). Central differences along each axis give
both the gradient and the curvature, and the axis is rescaled to be one sd long. So the method
takes no notice of units, and differences of half an sd see past roughness in the density.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import inner_kernel, outlined_kernel
from tadoru.mcmc.chain import Chain, probed_log_density
from tadoru.mcmc.constraints import WHOLE
from tadoru.mcmc.density.adaptive.space import Space, from_free
from tadoru.mcmc.density.steps.unbounded import to_line

_DIFFERENCE = 0.5  # sds
_ROUNDING = 1e-4  # times the root of the log density: the least difference that rounding spares
_MOST_SHRINKAGE, _MOST_GROWTH = 0.1, 4.0  # of an axis, at one measurement
_MOST_MEASUREMENTS = 20
_SHORTEST_STEP = 1e-3  # sds
_UNIFORM_SD = 12**-0.5
LEAST_GAIN = 0.01  # in log density


class Climb(NamedTuple):
    point: Floats
    height: Floats  # (1,): the log density of the free coordinates there
    axes: Floats  # by rows
    log_volume: Floats  # (1,): of their determinant
    gradient: Floats  # along the axes, as are the next two
    last_gradient: Floats
    last_step: Floats
    direction: Floats
    trial: Floats


def empty_climb(size: int) -> Climb:
    shapes = [size, 1, (size, size), 1, *[size] * 5]
    return Climb(*(np.zeros(shape) for shape in shapes))


@outlined_kernel
def height_at(chain: Chain, space: Space, free: Floats) -> float:
    log_jacobian = from_free(space, free, chain.trial)
    return log_jacobian + probed_log_density(chain) if log_jacobian > -math.inf else -math.inf


@inner_kernel
def height_along(chain: Chain, space: Space, climb: Climb, length: float) -> float:
    """So far from the point, in `direction`."""
    for i in range(len(climb.trial)):
        climb.trial[i] = climb.point[i] + length * climb.direction[i]
    return height_at(chain, space, climb.trial)


@inner_kernel
def copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@outlined_kernel
def combine(axes: Floats, amounts: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(amounts)):
        for i in range(len(out)):
            out[i] += amounts[k] * axes[k, i]


@outlined_kernel
def _differences(chain: Chain, space: Space, climb: Climb) -> tuple[float, float]:
    """The gradient in `direction`, and the curvature, which is positive at a maximum."""
    here = climb.height[0]
    step = max(_DIFFERENCE, _ROUNDING * math.sqrt(abs(here)))
    up, down = height_along(chain, space, climb, step), height_along(chain, space, climb, -step)
    return (up - down) / (2 * step), (2 * here - up - down) / step**2


@outlined_kernel
def _measure(chain: Chain, space: Space, climb: Climb, k: int, thorough: bool) -> None:
    """Rescale axis k to a curvature of 1, and find the gradient along it."""
    for _ in range(_MOST_MEASUREMENTS):
        copy(climb.axes[k], climb.direction)
        gradient, curvature = _differences(chain, space, climb)
        factor = max(max(curvature, _MOST_GROWTH**-2) ** -0.5, _MOST_SHRINKAGE)
        for i in range(len(climb.point)):
            climb.axes[k, i] *= factor
        climb.log_volume[0] += math.log(factor)
        climb.gradient[k] = gradient * factor if math.isfinite(gradient) else 0.0
        climb.last_gradient[k] *= factor
        climb.last_step[k] /= factor
        if factor > _MOST_SHRINKAGE and not (thorough and factor > _MOST_GROWTH / 2):
            return


@outlined_kernel
def _update_axes(climb: Climb) -> None:
    """BFGS in product form: axes += v (last step)', with the gradient carried over."""
    step, change = climb.last_step, climb.last_gradient
    squares = product = along = 0.0
    for k in range(len(step)):
        change[k] -= climb.gradient[k]
        squares, product = squares + step[k] ** 2, product + step[k] * change[k]
        along += step[k] * climb.gradient[k]
    if 0 < product < math.inf and squares / product < math.inf:
        combine(climb.axes, step, climb.direction)
        for k in range(len(step)):
            amount = step[k] / math.sqrt(squares * product) - change[k] / product
            climb.gradient[k] += amount * along
            for i in range(len(step)):
                climb.axes[k, i] += amount * climb.direction[i]
        climb.log_volume[0] += 0.5 * math.log(squares / product)


@outlined_kernel
def _search_line(chain: Chain, space: Space, climb: Climb) -> float:
    """Move along the gradient, to near the highest point. Returns the gain."""
    here, slope = climb.height[0], 0.0
    for gradient in climb.gradient:
        slope += gradient**2
    combine(climb.axes, climb.gradient, climb.direction)
    length, best, top = 1.0, 0.0, here
    while length * math.sqrt(slope) > _SHORTEST_STEP and slope < math.inf:
        height = height_along(chain, space, climb, length)
        if height > top:
            best, top = length, height
        elif best:
            break
        # The top of the parabola that has this slope at 0, as a multiple of the length.
        factor = 0.5 / max(1 - (height - here) / (slope * length), 0.5 / _MOST_GROWTH)
        if abs(factor - 1) < 0.2:
            break
        length *= max(factor, _MOST_SHRINKAGE)
    for k in range(len(climb.point)):
        climb.point[k] += best * climb.direction[k] if best else 0.0
        climb.last_step[k], climb.last_gradient[k] = best * climb.gradient[k], climb.gradient[k]
    climb.height[0] = top
    return float(top - here)


@outlined_kernel
def centre_whole_numbers(chain: Chain, space: Space, climb: Climb) -> None:
    """Give each the mean and sd of the interval that rounds to it."""
    from_free(space, climb.point, chain.trial)
    for k in range(len(climb.point)):
        if space.kinds[k] == WHOLE:
            value, low, high = chain.trial[space.places[k]], space.low[k], space.high[k]
            climb.point[k] = to_line(value, low, high)
            sd = (
                to_line(value + _UNIFORM_SD, low, high) - to_line(value - _UNIFORM_SD, low, high)
            ) / 2
            climb.log_volume[0] += math.log(sd / climb.axes[k, k])
            climb.axes[k, k] = sd
    climb.height[0] = height_at(chain, space, climb.point)


@outlined_kernel
def ascend(chain: Chain, space: Space, climb: Climb, held: bool) -> float:
    """One iteration, which returns its gain. Before the first, `last_step` must be 0.

    If the whole numbers are `held` still, the axes must have begun as the coordinates' own.
    """
    for k in range(len(climb.point)):
        if held and space.kinds[k] == WHOLE:
            climb.gradient[k] = climb.last_gradient[k] = 0.0
        else:
            _measure(chain, space, climb, k, False)
    _update_axes(climb)
    return _search_line(chain, space, climb)


@outlined_kernel
def conjugate(chain: Chain, space: Space, climb: Climb, held: bool) -> None:
    """Make the axes conjugate by Gram and Schmidt's method, measuring every pair's curvature."""
    overlaps = climb.last_gradient
    for k in range(len(climb.point)):
        climb.last_step[k] = 0.0
        if held and space.kinds[k] == WHOLE:
            continue
        _measure(chain, space, climb, k, True)
        for j in range(k):
            overlaps[j] = 0.0
            if held and space.kinds[j] == WHOLE:
                continue
            for i in range(len(climb.point)):
                climb.direction[i] = (climb.axes[k, i] + climb.axes[j, i]) / math.sqrt(2)
            overlap = _differences(chain, space, climb)[1] - 1
            overlaps[j] = overlap if abs(overlap) < 2 else 0.0  # or it is far from quadratic
        combine(climb.axes, overlaps[:k], climb.direction)
        for i in range(len(climb.point)):
            climb.axes[k, i] -= climb.direction[i]
        _measure(chain, space, climb, k, True)
