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
from tadoru.sums.lines.gibbs import LevelPrior, Lines, level_count
from tadoru.sums.lines.running import write_values
from tadoru.sums.vectors import sum_of_squares

_METROPOLIS_STEPS = 4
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
def draw_spread(
    rng: Generator,
    model: SpreadModel,
    bounds: LevelPrior,
    lines: Lines,
    gradient: Floats,
    spread: float,
) -> float:
    """Update D given the levels. `gradient` is g - G base, as values."""
    room, levels = _room_for_spread(lines, bounds)
    width = bounds.high - bounds.low
    score = 0.5 * (sum_of_squares(gradient) - model.trace)  # of s^2

    def log_density(candidate: float) -> float:
        change = candidate * candidate / 3 - model.variance
        from_totals = change * (score - 0.5 * model.curvature * change)
        return from_totals - levels * math.log(width - 2 * candidate)

    for _ in range(_METROPOLIS_STEPS):
        candidate = spread + width / levels * (2 * rng.random() - 1)
        if model.least <= candidate <= min(model.greatest, room):
            gain = log_density(candidate) - log_density(spread)
            spread = candidate if metropolis_accepts(rng, gain) else spread
    return spread
