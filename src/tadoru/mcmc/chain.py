"""What a step sees of a chain, and the loop that applies the steps."""

import math
from typing import NamedTuple

from numba import types
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.native import call
from tadoru.mcmc.metropolis import metropolis_accepts


class DensityError(Exception):
    """A user's function gave a value that no chain can go on from."""


class Chain(NamedTuple):
    """One chain, during one transition. Between transitions, `trial` equals `position`."""

    rng: Generator
    position: Floats
    trial: Floats  # where a step builds its proposal
    lower: Floats
    upper: Floats
    iteration: int  # counted from 0, warm-up included
    warmup: int  # a step may tune itself only while iteration < warmup
    known: Floats  # (1,): the log density at `position`, or NaN if that is not known
    output: Floats  # where a step's own function leaves its values
    density: tuple[int, int]  # each function is its address, and that of its arguments
    first_function: tuple[int, int]
    second_function: tuple[int, int]


class Plan(NamedTuple):
    """A chain's steps. Row k holds step k's entries, and a last row closes the offsets."""

    table: Ints  # the columns below
    blocks: Ints
    memory: Floats


TRANSITION, BLOCK_OFFSET, MEMORY_OFFSET, FUNCTIONS = range(4)
PLAN_COLUMNS = FUNCTIONS + 4

# Spelt out because Numba takes longer to work them out at each call than a short run takes.
RNG_TYPE = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
VECTOR_TYPE, BLOCK_TYPE = types.float64[::1], types.uint32[::1]
CHAIN_TYPE = types.NamedTuple(
    [
        RNG_TYPE,
        *[VECTOR_TYPE] * 4,
        *[types.int64] * 2,
        *[VECTOR_TYPE] * 2,
        *[types.UniTuple(types.int64, 2)] * 3,
    ],
    Chain,
)
_PLAN_TYPE = types.NamedTuple([types.int64[:, ::1], BLOCK_TYPE, VECTOR_TYPE], Plan)
ADVANCE_TYPES = (CHAIN_TYPE, _PLAN_TYPE, types.int64, types.float64[:, ::1], types.int64[::1])


@hot_kernel
def call_function(chain: Chain, function: tuple[int, int]) -> float:
    return call(function[0], (chain.rng, function[1]))


@hot_kernel
def checked_log_density(chain: Chain) -> float:
    """The user's log density at `trial`, which the caller knows to be within the bounds."""
    value = call_function(chain, chain.density)
    if not value < math.inf:
        if math.isnan(value):
            raise DensityError(
                "the log density is NaN. Give bounds, or return -inf where a position is impossible"
            )
        raise DensityError("the log density is +inf, so it cannot be normalised")
    return value


@hot_kernel
def within_bounds(chain: Chain, block: Ints) -> bool:
    inside = True
    for i in block:
        inside &= (
            chain.lower[i] <= chain.trial[i] <= chain.upper[i] and abs(chain.trial[i]) < math.inf
        )
    return inside


@hot_kernel
def trial_log_density(chain: Chain, block: Ints) -> float:
    """The log density at `trial`; -inf, with no call, if the block has left its bounds."""
    return checked_log_density(chain) if within_bounds(chain, block) else -math.inf


@hot_kernel
def current_log_density(chain: Chain) -> float:
    """The log density at `position`. Ask before changing `trial`."""
    if math.isnan(chain.known[0]):
        chain.known[0] = checked_log_density(chain)
        if chain.known[0] == -math.inf:
            raise DensityError("a step moved to a position where the log density is -inf")
    return float(chain.known[0])


@hot_kernel
def accept(chain: Chain, block: Ints, log_density: float) -> None:
    """Move to `trial`, whose log density is given, or else is NaN."""
    for i in block:
        chain.position[i] = chain.trial[i]
    chain.known[0] = log_density


@hot_kernel
def reject(chain: Chain, block: Ints) -> None:
    for i in block:
        chain.trial[i] = chain.position[i]


@hot_kernel
def settle(chain: Chain, block: Ints, log_density: float, log_ratio: float) -> bool:
    """Accept `trial` with probability exp(log_ratio), and say whether that happened."""
    if metropolis_accepts(chain.rng, log_ratio):
        accept(chain, block, log_density)
        return True
    reject(chain, block)
    return False


@hot_kernel
def advance(start: Chain, plan: Plan, thin: int, out: Floats, done: Ints) -> None:
    """Fill each row of `out` with a draw. `done` counts them, in case a function raises."""
    rng, position, trial, lower, upper, first, warmup, known, output, density, _, _ = start
    known[0] = math.nan  # the driver may have put the chain back to an earlier position
    for i in range(len(position)):
        trial[i] = position[i]
    for draw in range(len(out)):
        for iteration in range(first + draw * thin, first + (draw + 1) * thin):
            for k in range(len(plan.table) - 1):
                row, end = plan.table[k], plan.table[k + 1]
                one = (row[FUNCTIONS], row[FUNCTIONS + 1])
                two = (row[FUNCTIONS + 2], row[FUNCTIONS + 3])
                chain = Chain(
                    rng,
                    position,
                    trial,
                    lower,
                    upper,
                    iteration,
                    warmup,
                    known,
                    output,
                    density,
                    one,
                    two,
                )
                block = plan.blocks[row[BLOCK_OFFSET] : end[BLOCK_OFFSET]]
                memory = plan.memory[row[MEMORY_OFFSET] : end[MEMORY_OFFSET]]
                call(row[TRANSITION], (chain, block, memory))
        for i in range(len(position)):
            out[draw, i] = position[i]
        done[0] = draw + 1
