"""Free coordinates for a block: any point in them meets the bounds and the constraints.

An ordered vector is its first entry and its gaps. A simplex is broken off a stick, so it has one
coordinate fewer than it has entries. A whole number is a real one, rounded. An angle is itself,
within half a turn of a middle that warm-up chooses.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, inner_kernel, outlined_kernel
from tadoru.mcmc.constraints import ABOVE_PREVIOUS, ANGLE, LAST_SHARE, REAL, SHARE, WHOLE
from tadoru.mcmc.density.steps.step import Block
from tadoru.mcmc.density.steps.unbounded import from_line, to_line

_LARGEST_WHOLE = 2.0**52  # beyond which floats cannot be rounded


class Space(NamedTuple):
    """An entry for each coordinate."""

    places: Ints  # in the chain's position
    kinds: Ints  # here LAST_SHARE is the last break of a stick, which sets two entries
    low: Floats
    high: Floats
    middles: Floats  # of angles


def space_of(block: Block) -> Space:
    order = np.argsort(block.places)
    kinds = block.kinds[order]
    kept, kinds = kinds != LAST_SHARE, np.where(np.roll(kinds, -1) == LAST_SHARE, LAST_SHARE, kinds)
    order, kinds = order[kept], kinds[kept]
    margins = 0.5 * (kinds == WHOLE)
    low, high = block.low[order] - margins, block.high[order] + margins
    return Space(block.places[order].astype(np.int64), kinds, low, high, np.zeros(len(low)))


@hot_kernel
def nearest(space: Space, k: int, value: float, other: float) -> float:
    """The same value of coordinate k; if it is an angle, within half a turn of the other."""
    if space.kinds[k] != ANGLE:
        return value
    period = space.high[k] - space.low[k]
    return float(value - period * np.rint((value - other) / period))


@inner_kernel
def wrapped(space: Space, k: int, value: float) -> float:
    return nearest(space, k, value, space.middles[k])


@outlined_kernel
def to_free(space: Space, position: Floats, fractions: Floats, free: Floats) -> None:
    """`fractions`, in (0, 1), say where in its rounding interval each whole number is to be."""
    rest = 0.0
    for k in range(len(free) - 1, -1, -1):
        place, kind, low, high = space.places[k], space.kinds[k], space.low[k], space.high[k]
        value = position[place]
        if kind == ANGLE:
            free[k] = wrapped(space, k, value)
        elif kind in (SHARE, LAST_SHARE):
            rest = position[place + 1] + (rest if kind == SHARE else 0.0)
            free[k] = math.log(value) - math.log(rest)
        elif kind == ABOVE_PREVIOUS:
            free[k] = to_line(value - position[place - 1], 0.0, high - position[place - 1])
        else:
            free[k] = to_line(value + (fractions[k] - 0.5) * (kind == WHOLE), low, high)


@outlined_kernel
def _place_constrained(
    space: Space, k: int, free: float, rest: float, position: Floats
) -> tuple[float, float]:
    """Returns the log Jacobian, and what is left of a simplex's stick."""
    place, kind, low, high = space.places[k], space.kinds[k], space.low[k], space.high[k]
    if kind == ANGLE:
        position[place] = low + (free - low) % (high - low)
        return 0.0 * free, rest
    if kind == WHOLE:
        value, log_slope = from_line(free, low, high)
        position[place] = np.floor(value + 0.5)
        inside = low < value < high and abs(value) < _LARGEST_WHOLE
        return log_slope if inside else -math.inf, rest
    if kind == ABOVE_PREVIOUS:
        low = position[place - 1]
        gap, log_slope = from_line(free, 0.0, high - low)
        position[place] = low + gap
        log_slope += math.log(high - low) if high < math.inf else 0.0
        return log_slope if low < position[place] < high else -math.inf, rest
    position[place], left = rest / (1 + math.exp(-free)), rest / (1 + math.exp(free))
    log_slope = math.log(position[place]) + math.log(left / rest)
    if kind == LAST_SHARE:
        position[place + 1], left = left, 1.0
    return log_slope, left


@inner_kernel
def from_free(space: Space, free: Floats, position: Floats) -> float:
    """Write the block's entries. Returns the log Jacobian; -inf if rounding reached a bound."""
    log_jacobian, rest = 0.0, 1.0
    for k in range(len(free)):
        if space.kinds[k] == REAL:
            value, log_slope = from_line(free[k], space.low[k], space.high[k])
            position[np.uint64(space.places[k])] = value
            log_jacobian += log_slope if space.low[k] < value < space.high[k] else -math.inf
        else:
            log_slope, rest = _place_constrained(space, k, free[k], rest, position)
            log_jacobian += log_slope
    return log_jacobian if log_jacobian < math.inf else -math.inf


@hot_kernel
def place_rows(space: Space, free: Floats, positions: Floats, log_jacobians: Floats) -> None:
    for row in range(len(free)):
        log_jacobians[row] = from_free(space, free[row], positions[row])


@hot_kernel
def _free_rows(space: Space, positions: Floats, fractions: Floats, free: Floats) -> None:
    for row in range(len(free)):
        to_free(space, positions[row], fractions[row], free[row])


def free_points(space: Space, positions: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """The free coordinates of some rows, and their log Jacobians."""
    positions = np.array(positions, order="C")
    free, log_jacobians = np.empty((len(positions), len(space.places))), np.empty(len(positions))
    _free_rows(space, positions, rng.random(free.shape), free)
    place_rows(space, free, positions, log_jacobians)
    return free, log_jacobians
