"""What a step sees of a chain, and the loop that applies the steps."""

import math
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, inner_kernel, outlined_kernel
from tadoru.compiled.native import attempt, call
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
    spare: Floats  # as long as `position`; for this module's own use
    counts: Ints  # of the density's CALLS, and of its FAILURES that were taken for rejections
    tally: Ints  # this step's proposals since warm-up: PROPOSED and ACCEPTED
    density: tuple[int, int]  # each function is its address, and that of its arguments
    first_function: tuple[int, int]
    second_function: tuple[int, int]


class Plan(NamedTuple):
    """A chain's steps, with a row for each."""

    table: Ints  # the columns below
    tallies: Ints
    blocks: Ints
    memory: Floats


TRANSITION, BLOCK_START, BLOCK_END, MEMORY_START, MEMORY_END, FUNCTIONS = range(6)
PLAN_COLUMNS = FUNCTIONS + 4
CALLS, FAILURES = range(2)
PROPOSED, ACCEPTED = range(2)

# A fall in log density beyond which there is no mass to speak of: 5 sds, for a normal.
NEGLIGIBLE_FALL = 12.0
MOST_BISECTIONS = 60

# Spelt out because Numba takes longer to work them out at each call than a short run takes.
RNG_TYPE = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
VECTOR_TYPE, BLOCK_TYPE = types.float64[::1], types.uint32[::1]
CHAIN_TYPE = types.NamedTuple(
    [
        RNG_TYPE,
        *[VECTOR_TYPE] * 4,
        *[types.int64] * 2,
        *[VECTOR_TYPE] * 3,
        *[types.int64[::1]] * 2,
        *[types.UniTuple(types.int64, 2)] * 3,
    ],
    Chain,
)
_PLAN_TYPE = types.NamedTuple([*[types.int64[:, ::1]] * 2, BLOCK_TYPE, VECTOR_TYPE], Plan)
ADVANCE_TYPES = (CHAIN_TYPE, _PLAN_TYPE, types.int64, types.float64[:, ::1], types.int64[::1])


@hot_kernel
def call_function(chain: Chain, function: tuple[int, int]) -> float:
    return call(function[0], (chain.rng, function[1]))


@hot_kernel
def checked_log_density(chain: Chain) -> float:
    """The user's log density at `trial`, which is within the bounds. A failure is an error."""
    chain.counts[CALLS] += 1
    value = call_function(chain, chain.density)
    if not value < math.inf:
        if math.isnan(value):
            raise DensityError(
                "the log density is NaN. Give bounds, or return -inf where a position is impossible"
            )
        raise DensityError("the log density is +inf, so it cannot be normalised")
    return value


@inner_kernel
def _attempted_log_density(chain: Chain) -> float:
    """At `trial`; NaN for a failure, which is NaN, +inf or an exception."""
    chain.counts[CALLS] += 1
    value = attempt(chain.density[0], (chain.rng, chain.density[1]))
    return value if value < math.inf else math.nan


@inner_kernel
def probed_log_density(chain: Chain) -> float:
    """At a `trial` that may be absurd, so that a failure there only counts as impossible."""
    value = _attempted_log_density(chain)
    if math.isnan(value):
        chain.counts[FAILURES] += 1
        return -math.inf
    return value


@outlined_kernel
def _insist_failure_is_far_out(chain: Chain) -> None:
    """Bisect from `position` towards `trial`, for a sign that the mass ends before the failures.

    Without one, the density is called again at `trial`, to raise its error.
    """
    for i in range(len(chain.trial)):
        chain.spare[i], chain.trial[i] = chain.trial[i], chain.position[i]
    least, works, fails, far_out = current_log_density(chain) - NEGLIGIBLE_FALL, 0.0, 1.0, False
    for _ in range(MOST_BISECTIONS):
        share = (works + fails) / 2
        for i in range(len(chain.trial)):
            start, end = chain.position[i], chain.spare[i]
            between = start + share * (end - start)
            chain.trial[i] = np.rint(between) if start % 1 == 0 and end % 1 == 0 else between
        value = _attempted_log_density(chain)
        if value < least:
            far_out = True
            break
        works, fails = (works, share) if math.isnan(value) else (share, fails)
    for i in range(len(chain.trial)):
        chain.trial[i] = chain.spare[i]
    if not far_out:
        checked_log_density(chain)


@inner_kernel
def proposed_log_density(chain: Chain) -> float:
    """At a `trial` within the bounds. A failure is an error only where the posterior has mass.

    In the first half of warm-up that cannot be told, since the chain may itself be far out.
    """
    failures, value = chain.counts[FAILURES], probed_log_density(chain)
    if chain.counts[FAILURES] > failures and 2 * chain.iteration >= chain.warmup:
        _insist_failure_is_far_out(chain)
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
    return proposed_log_density(chain) if within_bounds(chain, block) else -math.inf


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
    chain.tally[PROPOSED] += 1
    if metropolis_accepts(chain.rng, log_ratio):
        chain.tally[ACCEPTED] += 1
        accept(chain, block, log_density)
        return True
    reject(chain, block)
    return False


@hot_kernel
def advance(chain: Chain, plan: Plan, thin: int, out: Floats, done: Ints) -> None:
    """Fill each row of `out` with a draw, and then its log density.

    `done` counts the rows, in case a function raises.
    """
    size, first = len(chain.position), chain.iteration
    place, rest = chain[:5], chain[6:11]  # the fields on each side of `iteration`
    for i in range(size):  # the driver may have put the chain back to an earlier position
        chain.trial[i] = chain.position[i]
    for draw in range(len(out)):
        for iteration in range(first + draw * thin, first + (draw + 1) * thin):
            for k in range(len(plan.table)):
                row, tally = plan.table[k], plan.tallies[k]
                if iteration == chain.warmup:
                    tally[PROPOSED] = tally[ACCEPTED] = 0
                block = plan.blocks[row[BLOCK_START] : row[BLOCK_END]]
                memory = plan.memory[row[MEMORY_START] : row[MEMORY_END]]
                one = (row[FUNCTIONS], row[FUNCTIONS + 1])
                two = (row[FUNCTIONS + 2], row[FUNCTIONS + 3])
                now = Chain(*place, iteration, *rest, tally, chain.density, one, two)
                call(row[TRANSITION], (now, block, memory))
        for i in range(size):
            out[draw, i] = chain.position[i]
        out[draw, size] = chain.known[0]
        if chain.density[0] and math.isnan(chain.known[0]):
            out[draw, size] = value = _attempted_log_density(chain)
            chain.known[0] = value if value > -math.inf else math.nan
        done[0] = draw + 1
