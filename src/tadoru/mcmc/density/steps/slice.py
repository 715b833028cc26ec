"""Slice sampling, one parameter at a time, with stepping out and shrinkage (Neal, 2003)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.chain import Chain, accept, current_log_density, reject, trial_log_density
from tadoru.mcmc.constraints import REAL
from tadoru.mcmc.density.steps.step import Step

_MOST_STEPS_OUT = 50
_WIDTH_PER_JUMP = 3.0  # a jump within a slice averages a third of the slice's length


@hot_kernel
def _log_density_at(chain: Chain, one: Ints, value: float) -> float:
    chain.trial[one[0]] = value
    return trial_log_density(chain, one)


@hot_kernel
def _step_out(chain: Chain, one: Ints, end: float, step: float, most: int, height: float) -> float:
    while most > 0 and _log_density_at(chain, one, end) > height:
        end, most = end + step, most - 1
    return min(max(end, chain.lower[one[0]]), chain.upper[one[0]])


@hot_kernel
def _slice_one(chain: Chain, one: Ints, width: float) -> None:
    rng, start = chain.rng, chain.position[one[0]]
    height = current_log_density(chain) - rng.standard_exponential()
    left, steps_left = start - width * rng.random(), int(_MOST_STEPS_OUT * rng.random())
    right = _step_out(chain, one, left + width, width, _MOST_STEPS_OUT - 1 - steps_left, height)
    left = _step_out(chain, one, left, -width, steps_left, height)
    while True:
        value = left + (right - left) * rng.random()
        if value == start or not math.isfinite(value):  # the interval has shrunk to nothing
            reject(chain, one)
            return
        log_density = _log_density_at(chain, one, value)
        if log_density > height:
            accept(chain, one, log_density)
            return
        left, right = (value, right) if value < start else (left, value)


@hot_kernel
def _transition(chain: Chain, block: Ints, widths: Floats) -> float:
    for k in range(len(block)):
        start = chain.position[block[k]]
        _slice_one(chain, block[k : k + 1], widths[k])
        if chain.iteration < chain.warmup:
            jump = _WIDTH_PER_JUMP * abs(chain.position[block[k]] - start)
            widths[k] += (jump - widths[k]) / math.sqrt(chain.iteration + 2)
    return 0.0


class Slice(Step):
    """Needs no scale, and suits awkward shapes; but is slow along strong correlations."""

    transition = staticmethod(_transition)
    kinds = (REAL,)

    def initial_memory(self, size: int) -> ArrayLike:
        return np.ones(size)
