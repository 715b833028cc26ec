"""Gibbs sampling of a discrete parameter, by weighing every value that it can take."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, as_floats
from tadoru.compiled.kernels import hot_kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import Chain, DensityError, accept, call_function, trial_log_density
from tadoru.mcmc.constraints import ANGLE, REAL, WHOLE
from tadoru.mcmc.density.functions import WEIGHTS, Function, Role
from tadoru.mcmc.density.steps.step import Step
from tadoru.mcmc.draws import draw_from_log_weights
from tadoru.mcmc.parameters import Selection

_HELD_APART = 0.05  # of warm-up, in which the other parameters move to suit a chain's first value


@hot_kernel
def _weigh_by_function(chain: Chain, place: int, values: Floats, log_weights: Floats) -> None:
    if call_function(chain, chain.first_function) != len(values):
        raise DensityError("log_weights must return one weight for each value")
    low, high, usable = chain.lower[place], chain.upper[place], True
    for k in range(len(values)):
        usable &= log_weights[k] < math.inf
        log_weights[k] = log_weights[k] if (low <= values[k]) & (values[k] <= high) else -math.inf
    if not usable:
        raise DensityError("log_weights returned NaN or +inf")


@hot_kernel
def _share_of_the_way(log_weights: Floats, share: float) -> int:
    """The index that lies this far through the possible ones, of which there is at least one."""
    left = 0.0
    for weight in log_weights:
        left += share * (weight > -math.inf)
    for k in range(len(log_weights)):
        left -= log_weights[k] > -math.inf
        if left < 0:
            return k
    return 0


@hot_kernel
def _transition(chain: Chain, block: Ints, memory: Floats) -> float:
    values, log_weights = memory[:-1], chain.output[: len(memory) - 1]
    if chain.iteration >= _HELD_APART * chain.warmup:
        memory[-1] = math.nan
    share = memory[-1]  # of the way through the values, at which this chain is held for now
    if chain.iteration and share > 0:
        return 0.0
    for member in range(len(block)):
        one, place = block[member : member + 1], block[member]
        if chain.first_function[0]:
            _weigh_by_function(chain, place, values, log_weights)
        else:
            for k in range(len(values)):
                chain.trial[place] = values[k]
                log_weights[k] = trial_log_density(chain, one)
        possible = False
        for k in range(len(values)):
            possible |= log_weights[k] > -math.inf
        if not possible:
            raise DensityError("every value of an enumerated parameter is impossible")
        if share > 0:
            chain.trial[place] = values[_share_of_the_way(log_weights, share)]
        else:
            chain.trial[place] = values[draw_from_log_weights(chain.rng, log_weights)]
        accept(chain, one, math.nan)
    return 0.0


class Enumerate(Step):
    """Draws each of the parameters in turn from `values`, calling the density once for each.

    For a single parameter, `log_weights(x, data)` may instead return all those log densities at
    once, up to a constant.
    """

    transition = staticmethod(_transition)
    kinds = (REAL, WHOLE, ANGLE)

    def __init__(
        self, parameters: Selection, values: ArrayLike, log_weights: Function | None = None
    ) -> None:
        super().__init__(parameters)
        self._values, self._log_weights = as_floats(values, "the values to enumerate"), log_weights
        if not 0 < len(self._values) == len(np.unique(self._values)):
            raise InputError("give at least one value to enumerate, and none twice")
        self.needs_density = log_weights is None

    def initial_memory(self, size: int, share: float = math.nan) -> Floats:
        """Given a share, the chain starts that far through the values, apart from the others."""
        if self._log_weights is not None and size > 1:
            raise InputError(f"log_weights serves one parameter, not a block of {size}")
        # Many parameters may be labels, which would only swap their meanings if set apart.
        return np.append(self._values, share if size == 1 else math.nan)

    def functions(self) -> list[tuple[Role, Function]]:
        return [] if self._log_weights is None else [(WEIGHTS, self._log_weights)]

    def output_size(self, size: int) -> int:
        return len(self._values)

    def calls(self, size: int, memory: Any) -> float:
        return size * len(self._values) * self.needs_density
