"""The default step's transition: Metropolis-Hastings through a mixture of transport maps.

The chain's state is a point and one of the mixture's components, which sees the point as a vector z
of standard normals. Most moves draw some of z afresh, or all of it, and may change the component.
That leaves the mixture unchanged, so it is accepted by the ratio of the posterior to the mixture.
The rest are random walks on many scales, which keep the chain moving where the mixture is wrong.
"""

import math

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, inner_kernel, outlined_kernel
from tadoru.mcmc.chain import Chain, current_log_density, proposed_log_density, settle
from tadoru.mcmc.constraints import ANGLE
from tadoru.mcmc.density.adaptive.climbing import copy
from tadoru.mcmc.density.adaptive.exploring import adapt_axis_step, along_axis, explore
from tadoru.mcmc.density.adaptive.space import Space, from_free, to_free
from tadoru.mcmc.density.adaptive.state import Point, State, first_state
from tadoru.mcmc.density.steps.step import memory_reader
from tadoru.mcmc.density.transport.maps import NO_MIXTURE, Mixture, pull, push
from tadoru.mcmc.metropolis import WALK_STEP, adapt_step_size

_LEAST_WALKS, _MOST_WALKS = 0.06, 0.4  # their share of the moves, which grows with the effort
_AXIS_SHARE = 0.3  # of the walks
_LONGEST_AXIS_STEP = 3.0  # times the one that is tuned
_LEVEL_GROWTH = 3  # of the number of walks, from one level to the next
_JUMP_SHARE = 0.75  # of the rest, if there are several components
_ACCEPTANCE = 0.3  # a little over the 0.234 that is best with very many parameters
_GAIN, _SMOOTHING = 0.05, 0.005  # at each move, of the step size and of the renewal rate
# A transition's first move leans to the far side of the centre. More would help the means
# further, but hurt the sds.
_ANTITHETIC = -0.5
_WALK_RANGE = 50.0  # a walk's longest step size over its shortest


_SPACE = Space(*np.zeros((2, 1), np.int64), *np.zeros((3, 1)))
_read = memory_reader((first_state(_SPACE, 1), NO_MIXTURE))


@inner_kernel
def _log_add(a: float, b: float) -> float:
    if not b > a - 40:  # too small to count, or NaN
        return a
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@outlined_kernel
def _log_mixture(maps: Mixture, point: Point, own: float, work: Floats) -> float:
    """Given the log density of the point's own component."""
    total = own + math.log(maps.weights[point.component[0]])
    for c in range(len(maps.weights)):
        if c != point.component[0]:
            density = pull(maps, c, work[0], work[1], point.free)
            total = _log_add(total, density + math.log(maps.weights[c]))
    return total


@outlined_kernel
def _draw_component(chain: Chain, maps: Mixture, point: Point, work: Floats) -> None:
    """Given the free coordinates, and work out the rest of the point."""
    total = -math.inf
    for c in range(len(maps.weights)):
        density = pull(maps, c, work[0], work[1], point.free) + math.log(maps.weights[c])
        total = _log_add(total, density)
        if not c or chain.rng.random() < math.exp(density - total):
            point.component[0] = c
            for k in range(len(point.free)):
                point.normal[k] = work[0, k]
    point.log_mixture[0] = total


@inner_kernel
def _catch_up(chain: Chain, block: Ints, state: State, maps: Mixture) -> None:
    """Work the point out again, if anything else has moved the block or changed the mixture."""
    moved = False
    for k in range(len(block)):
        moved |= state.last_seen[k] != chain.position[block[k]]
    if moved:
        fractions, current = state.work[0], state.current
        for k in range(len(fractions)):
            fractions[k] = chain.rng.random()
        to_free(state.space, chain.position, fractions, current.free)
        current.log_jacobian[0] = from_free(state.space, current.free, chain.spare)
        _draw_component(chain, maps, current, state.work)


@inner_kernel
def _propose_walk(chain: Chain, state: State, step_size: float) -> float:
    """Returns the change in the log density of z."""
    old, new, change = state.current.normal, state.proposed.normal, 0.0
    step_size *= WALK_STEP / math.sqrt(len(old))
    for k in range(len(old)):
        new[k] = old[k] + step_size * chain.rng.standard_normal()
        change += 0.5 * (old[k] ** 2 - new[k] ** 2)
    return change


@inner_kernel
def _propose_refresh(chain: Chain, state: State, correlation: float) -> float:
    """Draw the next coordinates of z afresh, and return their share, which is the step size.

    If that is less than one coordinate, it is a Crank-Nicolson step (Cotter and others, 2013).
    """
    old, new, size = state.current.normal, state.proposed.normal, len(state.current.normal)
    amount, k = state.step_size[0] * size, state.next_coordinate[0]
    kept, count = math.sqrt(1 - amount**2) if amount < 1 else correlation, max(int(amount + 0.5), 1)
    fresh = math.sqrt(1 - kept**2)
    for i in range(size):
        new[i] = old[i]
    for _ in range(count):
        new[k] = kept * old[k] + fresh * chain.rng.standard_normal()
        k = k + 1 if k + 1 < size else 0
    state.next_coordinate[0] = k
    return count / size * min(1 - kept, 1.0)


@inner_kernel
def _log_weight(point: Point, log_density: float) -> float:
    """Of the posterior over the mixture."""
    return float(log_density + point.log_jacobian[0] - point.log_mixture[0])


@inner_kernel
def _settle_proposal(
    chain: Chain, block: Ints, state: State, correction: float, floor: float
) -> bool:
    """A proposal whose log weight is not above `floor` is rejected."""
    old, new, space, here = state.current, state.proposed, state.space, current_log_density(chain)
    log_jacobian = from_free(space, new.free, chain.trial)
    for k in range(len(new.free)):
        if space.kinds[k] == ANGLE:
            beyond = 2 * abs(new.free[k] - space.middles[k]) > space.high[k] - space.low[k]
            log_jacobian = -math.inf if beyond else log_jacobian
    new.log_jacobian[0] = log_jacobian
    there = proposed_log_density(chain) if log_jacobian > -math.inf else -math.inf
    change = (there - here) + (log_jacobian - old.log_jacobian[0]) + correction
    if not settle(chain, block, there, change if _log_weight(new, there) > floor else -math.inf):
        return False
    for k in range(len(new.free)):
        old.free[k], old.normal[k] = new.free[k], new.normal[k]
    old.component[0], old.log_jacobian[0] = new.component[0], log_jacobian
    old.log_mixture[0] = new.log_mixture[0]
    return True


@inner_kernel
def _map_proposal(state: State, maps: Mixture, component: int) -> float:
    """Work the rest of the proposed point out from z. Returns the fall in the mixture's density."""
    new = state.proposed
    new.component[0] = component
    own = push(maps, component, new.normal, state.work[1], new.free)
    new.log_mixture[0] = _log_mixture(maps, new, own, state.work) if len(maps.weights) > 1 else own
    return float(state.current.log_mixture[0] - new.log_mixture[0])


@outlined_kernel
def _walk(chain: Chain, block: Ints, state: State, maps: Mixture, level: int) -> None:
    """A step of a random length: along one of the free coordinates, or in z.

    It must stay above the level, unless that is -1. The higher that is, the shorter it may be.
    """
    rng, old, new = chain.rng, state.current, state.proposed
    floor = state.levels[level] if level >= 0 else -math.inf
    factor = _WALK_RANGE ** -(rng.random() ** 2 * (1 + max(level, 0) / 4))
    axial, k = rng.random() < _AXIS_SHARE, int(rng.random() * len(old.free))
    if axial:
        copy(old.free, new.free)
        new.free[k] = along_axis(chain, state, k, _LONGEST_AXIS_STEP * factor)
        _draw_component(chain, maps, new, state.work)
        correction = 0.0
    else:
        correction = _propose_walk(chain, state, factor)
        correction += _map_proposal(state, maps, old.component[0])
    accepted = _settle_proposal(chain, block, state, correction, floor)
    if axial and chain.iteration < chain.warmup and level < 0:
        adapt_axis_step(state, k, accepted, 10 * _GAIN)


@inner_kernel
def _move(chain: Chain, block: Ints, state: State, maps: Mixture, first: bool) -> None:
    rng, schedule, walking = chain.rng, state.schedule, state.schedule.walking[0]
    component, gain = state.current.component[0], _GAIN * (chain.iteration < chain.warmup)
    if walking:
        correction, renewed = _propose_walk(chain, state, state.step_size[0]), 0.0
    elif rng.random() < min(_LEAST_WALKS * state.effort[0], _MOST_WALKS):
        _walk(chain, block, state, maps, -1)
        return
    else:
        correction, renewed = 0.0, _propose_refresh(chain, state, _ANTITHETIC * first)
        if schedule.jumping[0] and rng.random() < _JUMP_SHARE:
            component, chance = 0, rng.random()
            while component + 1 < len(maps.weights) and chance >= maps.weights[component]:
                component, chance = component + 1, chance - maps.weights[component]
    gain *= component == state.current.component[0]
    correction += _map_proposal(state, maps, component)
    accepted = _settle_proposal(chain, block, state, correction, -math.inf)
    if gain:
        step_size = adapt_step_size(state.step_size[0], accepted, _ACCEPTANCE, gain)
        state.step_size[0] = step_size if walking else min(step_size, 1.0)
        state.renewal_rate[0] += _SMOOTHING * (accepted * renewed - state.renewal_rate[0])


@inner_kernel
def _cross_thin_regions(chain: Chain, block: Ints, state: State, maps: Mixture, moves: int) -> None:
    """More random walks where the mixture is too thin, which a chain is slow to enter and to leave.

    Each level of the log weight bounds a region, and a walk that is held inside a region leaves
    the posterior unchanged. The higher regions are small, so they can afford many more steps.
    """
    last = len(state.levels) - 1
    for turn in range(2 * last + 1):  # up, and down again
        level = min(turn, 2 * last - turn)
        excess = _log_weight(state.current, chain.known[0]) - state.levels[level]
        if not (level or excess > 0):
            return
        if excess > 0:
            for _ in range(moves // 2 + (1 + len(state.axis_steps) // 8) * _LEVEL_GROWTH**level):
                _walk(chain, block, state, maps, level)
            if level and chain.iteration < chain.warmup:  # in case the region is not so small
                state.levels[level] += _GAIN * excess
                state.highest_level[0] = max(state.highest_level[0], level)


@hot_kernel
def moves_for(effort: float, renewal_rate: float, size: int) -> int:
    """In a transition. The count is held to what a run can afford, even if that is too few."""
    return int(min(max(effort / renewal_rate + 0.75, 1.0), 100 + 10 * size))


@hot_kernel
def transition(chain: Chain, block: Ints, memory: Floats) -> float:
    state, maps = _read(memory.ctypes.data)
    schedule = state.schedule
    if chain.iteration < chain.warmup and chain.iteration % schedule.thin[0]:
        return 0.0
    _catch_up(chain, block, state, maps)
    if chain.iteration < schedule.exploring_until[0]:
        explore(chain, block, state)
    else:
        size = len(state.axis_steps)
        moves = schedule.moves[0] or moves_for(state.effort[0], state.renewal_rate[0], size)
        for move in range(moves):
            _move(chain, block, state, maps, move == 0)
        if not schedule.walking[0]:
            _cross_thin_regions(chain, block, state, maps, moves)
        state.visits[state.current.component[0]] += chain.iteration >= chain.warmup
    for k in range(len(block)):
        state.last_seen[k] = chain.position[block[k]]
    return 0.0
