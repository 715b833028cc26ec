"""Hamiltonian motion in a normal distribution, reflecting off walls (Pakman and Paninski, 2014).

Between bounces, every sum swings about its mean as offset cos t + velocity sin t. A *wall* here is
a bounded sum, measured from that mean in its own sds. Times are held as tan(t / 2), which makes the
time to a bound the root of a quadratic.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel

_CHUNK = 64  # walls that are screened together
_BOUNCES_PER_LOOK = 4.0  # how far ahead a search for the next one goes, as a count of those likely
_MOST_BOUNCES_PER_WALL = 100


class Walls(NamedTuple):
    offsets: Floats
    velocities: Floats
    lows: Floats
    highs: Floats


@hot_kernel
def _time_to_bound(slack: float, offset: float, velocity: float) -> float:
    """The least root of slack + 2 velocity x + (slack - 2 offset) x^2, for a bound below."""
    slack = max(slack, 0.0)
    curvature = slack - 2 * offset
    root = math.sqrt(velocity * velocity - slack * curvature)  # NaN if it never gets there
    time = slack / (root - velocity) if velocity < 0 else (velocity + root) / -curvature
    return time if time >= 0 else math.inf


@hot_kernel
def _may_bounce(walls: Walls, first: int, end: int, time: float) -> bool:
    """A quick test that can only err towards yes."""
    offsets, velocities = walls.offsets[first:end], walls.velocities[first:end]
    lows, highs, count = walls.lows[first:end], walls.highs[first:end], 0
    for i in range(len(offsets)):
        drift, swing = 2 * time * velocities[i], 2 * time * time * abs(offsets[i])
        count += (offsets[i] + drift - swing < lows[i]) | (offsets[i] + drift + swing > highs[i])
    return count > 0


@hot_kernel
def _next_bounce(walls: Walls, time: float) -> tuple[int, float]:
    """The wall and the time; or -1, if there is none before `time`."""
    wall = -1
    for first in range(0, len(walls.offsets), _CHUNK):
        end = min(first + _CHUNK, len(walls.offsets))
        for i in range(first, end if _may_bounce(walls, first, end, time) else first):
            if _may_bounce(walls, i, i + 1, time):
                offset, velocity = walls.offsets[i], walls.velocities[i]
                sooner = min(
                    _time_to_bound(offset - walls.lows[i], offset, velocity),
                    _time_to_bound(walls.highs[i] - offset, -offset, -velocity),
                )
                if sooner < time:
                    wall, time = i, sooner
    return wall, time


@kernel
def bounce(walls: Walls, correlations: Floats, kicks: Floats) -> bool:
    """Move the walls on by a quarter turn, which would end at the mean plus the first velocity.

    False if they get caught in a corner. A bounce at time t that changes a wall's velocity by v
    adds v cos t to its `kicks`, which is how far that shifts the end.
    """
    offsets, velocities, left = walls.offsets, walls.velocities, math.pi / 2
    look_ahead = _BOUNCES_PER_LOOK / (len(offsets) + _BOUNCES_PER_LOOK)
    for _ in range(_MOST_BOUNCES_PER_WALL * (len(offsets) + 1)):
        wall, time = _next_bounce(walls, min(math.tan(left / 2), look_ahead))
        if wall < 0 and time < look_ahead:
            return True
        cos, sin = (1 - time * time) / (1 + time * time), 2 * time / (1 + time * time)
        kick = -2 * (cos * velocities[wall] - sin * offsets[wall]) if wall >= 0 else 0.0
        row, left = correlations[max(wall, 0)], left - 2 * math.atan(time)
        kicks[max(wall, 0)] += kick * math.sin(left)
        for i in range(len(offsets)):
            offset, velocity = offsets[i], velocities[i]
            offsets[i] = cos * offset + sin * velocity
            velocities[i] = cos * velocity - sin * offset + kick * np.float64(row[i])
    return False
