"""Learn the spread D, for deviations that are uniform on ±D and so have variance s^2 = D^2 / 3.

Two things speak of D. Every unknown lies within the prior's bounds, so levels are uniform on
[low + D, high - D]. And the totals show how large the deviations are. That second part is expanded
to second order around the s^2 that the likelihood was built with.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.metropolis import metropolis_accepts
from tadoru.sums.lines.gibbs import (
    LevelPrior,
    Lines,
    level_count,
    level_precision,
    level_shifts,
    move_line,
)
from tadoru.sums.lines.running import write_values
from tadoru.sums.vectors import sum_of_squares

_METROPOLIS_STEPS = 4
_CARRIED_SDS = 3.0  # a level moves with a bound if it lies within this many of its own sds
_JOINT_STEP_SIZE = 2.0  # in the sds of D that the levels' precisions suggest
_ROWS_FOR_CURVATURE = 250  # of G; it only scales a step, so a sample is enough


class SpreadModel(NamedTuple):
    least: float  # D's prior is uniform from here to `greatest`; if the two are equal, it is known
    greatest: float
    variance: float  # the s^2 inside G and g
    trace: float  # tr G
    curvature: float  # tr(G^2) / 2, the Fisher information for s^2


@kernel
def trace_and_curvature(precision: Floats, starts: Ints) -> tuple[float, float]:
    count = len(precision)
    spacing = max(count // _ROWS_FOR_CURVATURE, 1)
    running, row = np.empty_like(precision[0]), np.empty_like(precision[0])
    trace = squares = 0.0
    for line in range(len(starts) - 1):
        for i in range(starts[line], starts[line + 1]):
            inner = i > starts[line]
            trace += precision[i, i]
            if inner:
                trace += np.float64(precision[i - 1, i - 1]) - 2.0 * precision[i, i - 1]
            if i % spacing == 0:
                here, above = precision[i], precision[i - inner]
                for j in range(count):
                    running[j] = here[j] - above[j] if inner else here[j]
                write_values(starts, running, row)
                squares += sum_of_squares(row)
    return trace, 0.5 * spacing * squares


@hot_kernel
def _room_for_spread(lines: Lines, bounds: LevelPrior) -> tuple[float, int]:
    """How near the levels come to the bounds, and how many levels there are."""
    room, count = math.inf, 0
    for line in range(len(lines.split)):
        for side in range(level_count(lines, line)):
            level = lines.levels[line, side]
            room, count = min(room, level - bounds.low, bounds.high - level), count + 1
    return room, count


@hot_kernel
def variance_score(model: SpreadModel, gradient: Floats) -> float:
    """The slope of the totals' log likelihood in s^2. `gradient` is g - G base, as values."""
    return 0.5 * (sum_of_squares(gradient) - model.trace)


@hot_kernel
def _log_density(
    model: SpreadModel, score: float, bounds: LevelPrior, levels: int, spread: float
) -> float:
    """Of D given the levels, if they lie within the bounds that it sets."""
    change = spread * spread / 3 - model.variance
    from_totals = change * (score - 0.5 * model.curvature * change)
    return from_totals - levels * math.log(bounds.high - bounds.low - 2 * spread)


@hot_kernel
def draw_spread(
    rng: Generator,
    model: SpreadModel,
    score: float,
    bounds: LevelPrior,
    lines: Lines,
    spread: float,
) -> float:
    """Update D given the levels."""
    room, levels = _room_for_spread(lines, bounds)
    for _ in range(_METROPOLIS_STEPS):
        candidate = spread + (bounds.high - bounds.low) / levels * (2 * rng.random() - 1)
        if model.least <= candidate <= min(model.greatest, room):
            gain = _log_density(model, score, bounds, levels, candidate)
            gain -= _log_density(model, score, bounds, levels, spread)
            spread = candidate if metropolis_accepts(rng, gain) else spread
    return spread


@hot_kernel
def _inverse_sds(precision: Floats, lines: Lines, line: int) -> tuple[float, float]:
    """1 / sd of each of a line's levels, given all others, by the totals alone."""
    cut, last = lines.starts[line] + lines.split[line] - 1, lines.starts[line + 1] - 1
    first, _, second = level_precision(precision, cut, last)
    return math.sqrt(max(first, 0.0)), math.sqrt(max(second, 0.0))


@hot_kernel
def _joint_step_size(
    model: SpreadModel, bounds: LevelPrior, precision: Floats, lines: Lines
) -> float:
    """A level lies within an sd of a bound with chance sd / width, and then pins D to that sd."""
    information = (model.greatest - model.least) ** -2
    for line in range(len(lines.split)):
        first, second = _inverse_sds(precision, lines, line)
        information += (first + second) / (bounds.high - bounds.low)
    return _JOINT_STEP_SIZE / math.sqrt(information)


@hot_kernel
def _carried(
    bounds: LevelPrior, old: float, new: float, level: float, inverse_sd: float
) -> tuple[float, float]:
    """Where a level goes as D moves from `old` to `new`, and the Jacobian of that.

    The stretch from the nearer bound to a knot is scaled. The move back has the same knot.
    """
    middle, half_width = (bounds.low + bounds.high) / 2, (bounds.high - bounds.low) / 2
    depth = _CARRIED_SDS / inverse_sd if inverse_sd else half_width
    knot = max(half_width - max(old, new) - depth, 0.0)  # from the middle
    beyond = abs(level - middle) - knot
    if beyond <= 0:
        return level, 1.0
    scale = (half_width - new - knot) / (half_width - old - knot)
    return middle + math.copysign(knot + scale * beyond, level - middle), scale


@kernel
def draw_spread_with_levels(
    rng: Generator,
    model: SpreadModel,
    score: float,
    bounds: LevelPrior,
    precision: Floats,
    gradient: Floats,
    lines: Lines,
    spread: float,
) -> float:
    """A Metropolis-Hastings move of D that carries the levels near its bounds along.

    Given n levels, D can move by only about 1 / n of their range, however little the totals say.
    This is a partly non-centred parameterisation, and wholly so for a level with no data.
    `gradient` is g - G base as running sums, and is kept in step.
    """
    candidate = spread + _joint_step_size(model, bounds, precision, lines) * rng.standard_normal()
    if not model.least <= candidate <= model.greatest:
        return spread
    moved, new_gradient = Lines(lines.starts, lines.split, lines.levels.copy()), gradient.copy()
    levels = _room_for_spread(lines, bounds)[1]
    gain = _log_density(model, score, bounds, levels, candidate)
    gain -= _log_density(model, score, bounds, levels, spread)
    gain += _carry_levels(bounds, spread, candidate, precision, new_gradient, moved)
    if not metropolis_accepts(rng, gain):
        return spread
    for line in range(len(lines.split)):
        for side in range(2):
            lines.levels[line, side] = moved.levels[line, side]
    for i in range(len(gradient)):
        gradient[i] = new_gradient[i]
    return candidate


@hot_kernel
def _carry_levels(
    bounds: LevelPrior, old: float, new: float, precision: Floats, gradient: Floats, lines: Lines
) -> float:
    """Move every level. Returns the change in log likelihood, plus the log of the Jacobian."""
    gain = 0.0
    for line in range(len(lines.split)):
        split, was = lines.split[line], (lines.levels[line, 0], lines.levels[line, 1])
        inverse_sds = _inverse_sds(precision, lines, line)
        first, jacobian = _carried(bounds, old, new, was[0], inverse_sds[0])
        second = was[1]
        if level_count(lines, line) == 2:
            second, scale = _carried(bounds, old, new, second, inverse_sds[1])
            jacobian *= scale
        if first != was[0] or second != was[1]:
            own = gradient[lines.starts[line] : lines.starts[line + 1]]
            before = level_shifts(own, split)
            move_line(precision, gradient, lines, line, (split, first, second))
            after = level_shifts(own, split)
            # The trapezium rule, which is exact for a quadratic.
            gain += 0.5 * (first - was[0]) * (before[0] + after[0])
            gain += 0.5 * (second - was[1]) * (before[1] + after[1]) + math.log(jacobian)
    return gain
