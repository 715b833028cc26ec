"""A chain's search for modes: climbs from where it stands, and then from far-out probes."""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, outlined_kernel
from tadoru.compiled.special import LOG_ROOT_TWO_PI
from tadoru.mcmc.chain import CALLS, Chain
from tadoru.mcmc.constraints import ANGLE
from tadoru.mcmc.density.adaptive.climbing import (
    LEAST_GAIN,
    Climb,
    ascend,
    centre_whole_numbers,
    combine,
    conjugate,
    copy,
    height_along,
    height_at,
)
from tadoru.mcmc.density.adaptive.space import Space, nearest
from tadoru.mcmc.density.steps.unbounded import line_unit

MOST_MODES = 32
_VALUES_FOR_MODES = 50_000  # which leaves room for fewer, with many parameters
_IMPLAUSIBLE_LOG_MASS = -25.0  # beside the largest, by a rough approximation
_VALLEY = 1.0  # the dip in log density that parts two modes
_IMPORTANCE_DRAWS = 24
_LEAST_RELATIVE_SD, _LEAST_MOVE = 1e-13, 1e-5
_NEAREST_PROBE, _FURTHEST_PROBE = 3.0, 400.0  # sds
_FAMILIAR = 3.9  # a probe on a normal's slope, from which a climb would only come back
_SCREENING_CALLS = 12  # for each coordinate, to choose a probe; a climb takes about as many
_FURTHEST_IN_LOGS = 4.0  # for a stretched parameter
_DEEPEST_PROBE = 1e12  # in log density, below the first mode


class Modes(NamedTuple):
    found: Ints  # (1,): how many
    points: Floats
    heights: Floats
    axes: Floats
    log_volumes: Floats
    log_masses: Floats


def no_modes(size: int) -> Modes:
    room = min(max(_VALUES_FOR_MODES // size**2, 2), MOST_MODES)
    arrays = (np.zeros((room, *shape)) for shape in [(size,), (), (size, size), (), ()])
    return Modes(np.zeros(1, np.int64), *arrays)


@hot_kernel
def log_mass_around(height: float, log_volume: float, size: int) -> float:
    """Of a normal, from a draw's height and the sds, less as much as chance may have added."""
    return height + log_volume + size * (LOG_ROOT_TWO_PI + 0.5) - math.sqrt(2 * size)


@outlined_kernel
def _is_known(chain: Chain, space: Space, climb: Climb, modes: Modes) -> bool:
    """Whether the point is near the top of a known mode, with no valley between them."""
    here = climb.height[0]
    for m in range(modes.found[0]):
        if abs(here - modes.heights[m]) < _VALLEY + len(climb.point) / 2:
            for k in range(len(climb.point)):
                top = nearest(space, k, modes.points[m, k], climb.point[k])
                climb.direction[k] = top - climb.point[k]
            floor = min(here, modes.heights[m]) - _VALLEY
            for share in (0.45, 0.19, 0.77):  # not evenly spaced, as modes may be
                if not height_along(chain, space, climb, share) > floor:
                    break
            else:
                return True
    return False


@outlined_kernel
def _log_mass(chain: Chain, space: Space, climb: Climb) -> float:
    """By importance sampling from the normal approximation, and no more than that implies."""
    size, total = len(climb.point), 0.0
    for _ in range(_IMPORTANCE_DRAWS):
        squares = 0.0
        for k in range(size):
            climb.gradient[k] = chain.rng.standard_normal()
            squares += climb.gradient[k] ** 2
        combine(climb.axes, climb.gradient, climb.direction)
        total += math.exp(height_along(chain, space, climb, 1.0) - climb.height[0] + squares / 2)
    share = min(max(total / _IMPORTANCE_DRAWS, 1e-10), 1.0)
    return float(climb.height[0] + climb.log_volume[0] + size * LOG_ROOT_TWO_PI + math.log(share))


@outlined_kernel
def _is_rounding(chain: Chain, space: Space, climb: Climb) -> bool:
    """Whether the top is only rounding error, as it can be far out, or at the end of a funnel.

    Then the least of moves changes the height, or an axis is too short to move the point.
    """
    if not abs(height_along(chain, space, climb, _LEAST_MOVE) - climb.height[0]) < _VALLEY:
        return True
    for k in range(len(climb.point)):
        lost = True
        for i in range(len(climb.point)):
            lost &= abs(climb.axes[k, i]) <= _LEAST_RELATIVE_SD * abs(climb.point[i])
        if lost:
            return True
    return False


@outlined_kernel
def find_mode(
    chain: Chain, space: Space, climb: Climb, modes: Modes, calls: int, held: bool
) -> bool:
    """Climb, for about so many calls at most. Says whether that added a mode.

    The whole numbers may be `held` still, as `ascend` says.
    """
    if held:
        centre_whole_numbers(chain, space, climb)
    size, count, last_call = len(climb.point), modes.found[0], chain.counts[CALLS] + calls
    least = -math.inf
    for m in range(count):
        least = max(least, modes.log_masses[m] + _IMPLAUSIBLE_LOG_MASS)
    for k in range(size):
        climb.last_step[k] = 0.0
    checked = False  # whether the axes were made conjugate since the last real gain
    while True:
        gain = ascend(chain, space, climb, held)
        if _is_known(chain, space, climb, modes):
            return False
        spent = chain.counts[CALLS] > last_call
        if gain > LEAST_GAIN and not spent:
            checked &= gain < _VALLEY
        elif climb.height[0] + climb.log_volume[0] + size * LOG_ROOT_TWO_PI < least:
            return False
        elif checked:
            break
        else:  # a climb can stall on a ridge that its axes do not follow
            conjugate(chain, space, climb, held)
            checked = True
    log_mass = _log_mass(chain, space, climb)
    if not (log_mass > least and math.isfinite(log_mass)) or _is_rounding(chain, space, climb):
        return False
    copy(climb.point, modes.points[count])
    for k in range(size):
        copy(climb.axes[k], modes.axes[count, k])
    modes.heights[count], modes.log_masses[count] = climb.height[0], log_mass
    modes.log_volumes[count] = climb.log_volume[0]
    modes.found[0] += 1
    return True


@outlined_kernel
def measure_again(chain: Chain, space: Space, modes: Modes) -> None:
    """Measure the known modes' heights again, since other steps may have changed them."""
    for m in range(modes.found[0]):
        height = max(height_at(chain, space, modes.points[m]), modes.heights[m] - _DEEPEST_PROBE)
        modes.log_masses[m] += height - modes.heights[m]
        modes.heights[m] = height


@outlined_kernel
def _draw_shift(chain: Chain, space: Space, climb: Climb, reach: float) -> None:
    """Set `direction` at random: to some multiple of the axes, given a `reach`.

    Without one, it leads to a point of about the coordinates' own sizes, which finds a change of
    sign or a swap of labels however narrow the mode is.
    """
    rng, size = chain.rng, len(climb.point)
    for k in range(size):
        climb.gradient[k] = rng.standard_normal()
    combine(climb.axes, climb.gradient, climb.direction)
    for k in range(size):
        shift, like = (
            reach * climb.direction[k],
            k if rng.random() < 0.5 else int(rng.random() * size),
        )
        if not reach:
            shift = 1.5 * max(abs(climb.point[like]), 1.0) * climb.gradient[k] - climb.point[k]
        limit = _FURTHEST_IN_LOGS * line_unit(space.low[k], space.high[k])
        bounded = limit < math.inf and space.kinds[k] != ANGLE
        climb.direction[k] = limit * math.tanh(shift / limit) if bounded else shift


@outlined_kernel
def _familiarity(chain: Chain, space: Space, climb: Climb, modes: Modes, height: float) -> float:
    """For a probe at `last_step`: its fall from a known mode, over the fall halfway there.

    That is 4 on a normal's slope, and less where the density has begun to rise to another mode.
    """
    most = 0.0
    for m in range(modes.found[0]):
        for k in range(len(climb.point)):
            climb.trial[k] = (climb.last_step[k] + modes.points[m, k]) / 2
        halfway = modes.heights[m] - height_at(chain, space, climb.trial)
        most = max(most, (modes.heights[m] - height) / halfway)
    return most


@outlined_kernel
def place_probe(
    chain: Chain, space: Space, climb: Climb, modes: Modes, by_size: bool, screened: bool
) -> bool:
    """Move the point far out, to the least familiar of some. Says if it is worth a climb."""
    spread = (_FURTHEST_PROBE / _NEAREST_PROBE) ** (chain.rng.random() ** 3)  # mostly near
    best, top, chosen = math.inf, -math.inf, climb.last_gradient
    for _ in range(1 + _SCREENING_CALLS * len(climb.point) // (1 + modes.found[0])):
        _draw_shift(chain, space, climb, 0.0 if by_size else _NEAREST_PROBE * spread)
        for halvings in range(8):
            height = height_along(chain, space, climb, 0.5**halvings)
            if height > climb.height[0] - _DEEPEST_PROBE:
                copy(climb.trial, climb.last_step)
                familiarity = _familiarity(chain, space, climb, modes, height) if screened else 0.0
                if familiarity < best:
                    best, top = familiarity, height
                    copy(climb.last_step, chosen)
                break
        if best == 0:  # as it is if no mode is known
            break
    copy(chosen, climb.point)
    climb.height[0] = top
    return best < _FAMILIAR
