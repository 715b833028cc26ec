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
from tadoru.mcmc.density.adaptive.exploring import explore, walk_along_axis
from tadoru.mcmc.density.adaptive.space import Space, from_free, to_free
from tadoru.mcmc.density.adaptive.state import Point, State, first_state
from tadoru.mcmc.density.steps.step import memory_reader
from tadoru.mcmc.density.transport.maps import NO_MIXTURE, Mixture, pull, push
from tadoru.mcmc.metropolis import WALK_STEP, adapt_step_size

_LEAST_WALKS, _MOST_WALKS = 0.06, 0.4  # their share of the moves, which grows with the effort
_JUMP_SHARE = 0.5  # of the rest, if there are several components
_ACCEPTANCE = 0.3  # a little over the 0.234 that is best with very many parameters
_GAIN, _SMOOTHING = 0.05, 0.005  # at each move, of the step size and of the renewal rate
# Where one move makes a draw, it leans to the far side of the centre. More would help the means
# further, but hurt the sds.
_ANTITHETIC = -0.5
_WALK_RANGE = 30.0  # a walk's longest step size over its shortest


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
def _settle_proposal(
    chain: Chain, block: Ints, state: State, maps: Mixture, correction: float
) -> bool:
    old, new, space, here = state.current, state.proposed, state.space, current_log_density(chain)
    log_mixture = push(maps, new.component[0], new.normal, state.work[1], new.free)
    if len(maps.weights) > 1:
        log_mixture = _log_mixture(maps, new, log_mixture, state.work)
    log_jacobian = from_free(space, new.free, chain.trial)
    for k in range(len(new.free)):
        if space.kinds[k] == ANGLE:
            beyond = 2 * abs(new.free[k] - space.middles[k]) > space.high[k] - space.low[k]
            log_jacobian = -math.inf if beyond else log_jacobian
    there = proposed_log_density(chain) if log_jacobian > -math.inf else -math.inf
    change = (there - here) + (log_jacobian - old.log_jacobian[0])
    if not settle(chain, block, there, change + old.log_mixture[0] - log_mixture + correction):
        return False
    for k in range(len(new.free)):
        old.free[k], old.normal[k] = new.free[k], new.normal[k]
    old.component[0], old.log_jacobian[0] = new.component[0], log_jacobian
    old.log_mixture[0] = log_mixture
    return True


@inner_kernel
def _move(chain: Chain, block: Ints, state: State, maps: Mixture, only: bool) -> None:
    rng, schedule, walking = chain.rng, state.schedule, state.schedule.walking[0]
    choice, gain = 1.0 if walking else rng.random(), _GAIN * (chain.iteration < chain.warmup)
    walks = min(_LEAST_WALKS * state.effort[0], _MOST_WALKS)
    if choice < walks / 2:
        k = int(rng.random() * len(state.axis_steps))
        if walk_along_axis(chain, block, state, k, _WALK_RANGE ** (rng.random() - 0.5), 10 * gain):
            _draw_component(chain, maps, state.current, state.work)
        return
    component, correction, renewed = state.current.component[0], 0.0, 0.0
    if walking:
        correction = _propose_walk(chain, state, state.step_size[0])
    elif choice < walks:
        correction, gain = _propose_walk(chain, state, _WALK_RANGE ** -(rng.random() ** 2)), 0.0
    else:
        renewed = _propose_refresh(chain, state, _ANTITHETIC * only)
        if schedule.jumping[0] and rng.random() < _JUMP_SHARE:
            component, chance, gain = 0, rng.random(), 0.0
            while component + 1 < len(maps.weights) and chance >= maps.weights[component]:
                component, chance = component + 1, chance - maps.weights[component]
    state.proposed.component[0] = component
    accepted = _settle_proposal(chain, block, state, maps, correction)
    if gain:
        step_size = adapt_step_size(state.step_size[0], accepted, _ACCEPTANCE, gain)
        state.step_size[0] = step_size if walking else min(step_size, 1.0)
        state.renewal_rate[0] += _SMOOTHING * (accepted * renewed - state.renewal_rate[0])


@hot_kernel
def moves_for(effort: float, renewal_rate: float, size: int) -> int:
    """In a transition. The count is held to what a run can afford, even if that is too few."""
    return int(min(max(effort / renewal_rate + 0.4, 1.0), 100 + 10 * size))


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
        for _ in range(moves):
            _move(chain, block, state, maps, moves == 1)
        state.visits[state.current.component[0]] += chain.iteration >= chain.warmup
    for k in range(len(block)):
        state.last_seen[k] = chain.position[block[k]]
    return 0.0
