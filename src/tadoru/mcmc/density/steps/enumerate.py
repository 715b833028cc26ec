"""Gibbs sampling of a discrete parameter, by weighing every value that it can take."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints, as_floats
from tadoru.compiled.kernels import hot_kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import (
    NEGLIGIBLE_FALL,
    Chain,
    DensityError,
    accept,
    call_function,
    trial_log_density,
)
from tadoru.mcmc.constraints import ANGLE, REAL, WHOLE
from tadoru.mcmc.density.functions import WEIGHTS, Function, Role
from tadoru.mcmc.density.steps.step import Block, PooledStep, Window, memory_reader
from tadoru.mcmc.draws import draw_from_log_weights
from tadoru.mcmc.parameters import Selection

# Shares of warm-up. Until the first, the other parameters move to suit a chain's starting value.
# At the second, a chain that has been left in a negligible mode is recalled.
_HELD_UNTIL, _RECALL_AT = 0.05, 0.09
_LEAST_WARMUP = 100  # in which there is time for that


class _Memory(NamedTuple):
    share: Floats  # (1,): of the way through the values, where the chain starts; or else 0


class _Choices(NamedTuple):
    values: Floats


_read = memory_reader((_Memory(np.zeros(1)), _Choices(np.zeros(1))))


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
def _transition(chain: Chain, block: Ints, words: Floats) -> float:
    memory, choices = _read(words.ctypes.data)
    values, log_weights = choices.values, chain.output[: len(choices.values)]
    share = memory.share[0] * (chain.iteration < _HELD_UNTIL * chain.warmup)
    if share and chain.iteration:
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
        if share:
            chain.trial[place] = values[_share_of_the_way(log_weights, share)]
        else:
            chain.trial[place] = values[draw_from_log_weights(chain.rng, log_weights)]
        accept(chain, one, math.nan)
    return 0.0


def _set_apart(places: Ints, window: Window) -> None:
    """If all the chains have one value. Many parameters may be labels, which would only swap."""
    alike = len({position[places[0]] for position in window.positions}) == 1
    wanted = alike and len(places) == 1 and window.warmup >= _LEAST_WARMUP
    for k, memory in enumerate(window.memories):
        memory.share[0] = (k - 0.5) / (len(window.memories) - 1) if k and wanted else 0.0


def _recall(window: Window) -> None:
    """A lower mode may be the wider, so each parameter makes room for a further fall."""
    made, size = window.draws.shape[1:]
    heights = window.log_densities[:, 3 * made // 4 :].mean(axis=1)
    for chain in np.flatnonzero(heights < heights.max() - NEGLIGIBLE_FALL - size):
        window.positions[chain][:] = window.positions[heights.argmax()]


class Enumerate(PooledStep):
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

    def named_memory(self, block: Block) -> _Memory:
        if self._log_weights is not None and (size := len(block.places)) > 1:
            raise InputError(f"log_weights serves one parameter, not a block of {size}")
        return _Memory(np.zeros(1))

    def first_tuning(self, block: Block) -> _Choices:
        return _Choices(np.array(self._values))

    def pauses(self, warmup: int) -> list[int]:
        return [int(_RECALL_AT * warmup)] * (warmup >= _LEAST_WARMUP)

    def retuned(self, block: Block, tuning: _Choices, window: Window) -> _Choices:
        if not window.draws.shape[1]:
            _set_apart(block.places, window)
        elif window.chain.density[0] and window.memories[-1].share[0]:
            _recall(window)
        return tuning

    def problems(self, tuning: _Choices, memories: list[_Memory]) -> list[str]:
        return []

    def functions(self) -> list[tuple[Role, Function]]:
        return [] if self._log_weights is None else [(WEIGHTS, self._log_weights)]

    def output_size(self, size: int) -> int:
        return len(self._values)

    def calls(self, size: int, memory: Any) -> float:
        return size * len(self._values) * self.needs_density
