"""The first stage of warm-up, in which each chain finds the scales and the modes by itself."""

import math

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import outlined_kernel
from tadoru.mcmc.chain import (
    CALLS,
    Chain,
    DensityError,
    accept,
    current_log_density,
    proposed_log_density,
    reject,
    settle,
)
from tadoru.mcmc.constraints import ANGLE, WHOLE
from tadoru.mcmc.density.adaptive.climbing import copy, height_along, height_at
from tadoru.mcmc.density.adaptive.modes import (
    find_mode,
    log_mass_around,
    measure_again,
    place_probe,
)
from tadoru.mcmc.density.adaptive.space import from_free, wrapped
from tadoru.mcmc.density.adaptive.state import State
from tadoru.mcmc.metropolis import (
    ONE_DIMENSIONAL_ACCEPTANCE,
    WALK_STEP,
    adapt_step_size,
)

_FURTHEST = 1e100
_CLIMB_ITERATIONS = 200  # and 10 more for each coordinate


@outlined_kernel
def along_axis(chain: Chain, state: State, k: int, factor: float) -> float:
    """A proposal for free coordinate k, by this multiple of its step size."""
    value = state.current.free[k] + factor * state.axis_steps[k] * chain.rng.standard_normal()
    return wrapped(state.space, k, value)


@outlined_kernel
def adapt_axis_step(state: State, k: int, accepted: bool, gain: float) -> None:
    step = adapt_step_size(state.axis_steps[k], accepted, ONE_DIMENSIONAL_ACCEPTANCE, gain)
    turn = state.space.high[k] - state.space.low[k]
    state.axis_steps[k] = min(step, turn) if state.space.kinds[k] == ANGLE else step


@outlined_kernel
def _sweep_axes(chain: Chain, block: Ints, state: State, gain: float) -> None:
    """A Metropolis move of each free coordinate in turn."""
    current, free = state.current, state.current.free
    for k in range(len(free)):
        here, before = current_log_density(chain), free[k]
        free[k] = along_axis(chain, state, k, 1.0)
        log_jacobian = from_free(state.space, free, chain.trial)
        there = proposed_log_density(chain) if log_jacobian > -math.inf else -math.inf
        accepted = settle(
            chain, block, there, there - here + log_jacobian - current.log_jacobian[0]
        )
        adapt_axis_step(state, k, accepted, gain)
        if accepted:
            current.log_jacobian[0] = log_jacobian
        else:
            free[k] = before


@outlined_kernel
def _move_to(chain: Chain, block: Ints, state: State, free: Floats) -> None:
    for k in range(len(free)):
        state.current.free[k] = wrapped(state.space, k, free[k])
    state.current.log_jacobian[0] = from_free(state.space, state.current.free, chain.trial)
    accept(chain, block, math.nan)


@outlined_kernel
def _start_climb(chain: Chain, block: Ints, state: State) -> None:
    """Where the chain stands, with its step sizes for axes."""
    climb = state.climb
    reject(chain, block)
    copy(state.current.free, climb.point)
    climb.height[0] = current_log_density(chain) + state.current.log_jacobian[0]
    climb.log_volume[0] = 0.0
    for k in range(len(climb.point)):
        for i in range(len(climb.point)):
            climb.axes[k, i] = (i == k) * state.axis_steps[k] / WALK_STEP
        climb.log_volume[0] += math.log(climb.axes[k, k])


@outlined_kernel
def _disperse(chain: Chain, block: Ints, state: State) -> None:
    """Start up to one step away along each axis, or as much less as makes that possible."""
    climb = state.climb
    _start_climb(chain, block, state)
    for k in range(len(climb.point)):
        climb.direction[k] = state.axis_steps[k] * (2 * chain.rng.random() - 1)
    for halvings in range(20):
        if height_along(chain, state.space, climb, 0.5**halvings) > -_FURTHEST:
            _move_to(chain, block, state, climb.trial)
            return


@outlined_kernel
def _refuse_improper(chain: Chain, state: State) -> None:
    """If the density does not fall along some axis, all the way out."""
    climb, space = state.climb, state.space
    for k in range(len(climb.point)):
        for sign in (-1.0, 1.0):
            copy(climb.point, climb.trial)
            length, top = sign * state.axis_steps[k], climb.height[0]
            while space.kinds[k] != ANGLE and abs(length) < math.inf:
                climb.trial[k], length = climb.point[k] + length, 2 * length
                height = height_at(chain, space, climb.trial)
                if not height > top - 1:
                    break
                top = max(top, height)
                if abs(chain.trial[space.places[k]]) > _FURTHEST:
                    raise DensityError("the density does not fall, so the posterior seems improper")


@outlined_kernel
def _first_climb(chain: Chain, block: Ints, state: State) -> None:
    """The chain moves to the top, unless there is more mass where it is, as in a funnel."""
    climb, size = state.climb, len(state.climb.point)
    _start_climb(chain, block, state)
    _refuse_improper(chain, state)
    log_mass = log_mass_around(climb.height[0], climb.log_volume[0], size)
    calls = (_CLIMB_ITERATIONS + 10 * size) * (2 * size + 2)
    if find_mode(chain, state.space, climb, state.modes, calls, False):
        state.at_a_mode[0] = state.modes.log_masses[0] > log_mass
    if state.at_a_mode[0]:
        _move_to(chain, block, state, climb.point)


@outlined_kernel
def _probe(chain: Chain, block: Ints, state: State, turn: int) -> None:
    """Climb from a point far from one of the modes that are known.

    Other values of whole numbers may look impossible until the real ones have moved to suit them.
    So where there are both, some climbs are made with the whole numbers held still.
    """
    climb, modes, space, before = state.climb, state.modes, state.space, chain.counts[CALLS]
    wholes = 0
    for kind in space.kinds:
        wholes += kind == WHOLE
    held = turn % 2 == 1 and 0 < wholes < len(climb.point)
    _start_climb(chain, block, state)
    measure_again(chain, space, modes)
    if state.at_a_mode[0] and not held:
        m = int(chain.rng.random() * modes.found[0])
        copy(modes.points[m], climb.point)
        for k in range(len(climb.point)):
            copy(modes.axes[m, k], climb.axes[k])
        climb.height[0], climb.log_volume[0] = modes.heights[m], modes.log_volumes[m]
    calls = min(state.schedule.probe_calls[0], _CLIMB_ITERATIONS * (len(climb.point) + 1))
    placed = place_probe(chain, space, climb, modes, held or turn % 3 == 1, not held)
    if placed and find_mode(chain, space, climb, modes, calls, held):
        state.fruitless_calls[0] = 0
    else:
        state.fruitless_calls[0] += chain.counts[CALLS] - before


@outlined_kernel
def explore(chain: Chain, block: Ints, state: State) -> None:
    """A sweep of moves along each axis; and after a third of those, a climb with each."""
    schedule, modes = state.schedule, state.modes
    sweep = chain.iteration // schedule.thin[0]
    first_climb = schedule.exploring_until[0] // schedule.thin[0] // 3
    if not sweep and schedule.dispersing[0]:
        _disperse(chain, block, state)
    if sweep == first_climb:
        _first_climb(chain, block, state)
    room = state.fruitless_calls[0] < schedule.probe_calls[0] and modes.found[0] < len(modes.points)
    if sweep > first_climb and room:
        _probe(chain, block, state, sweep)
    elif sweep + 1 == schedule.exploring_until[0] // schedule.thin[0]:
        measure_again(chain, state.space, modes)
    reject(chain, block)
    _sweep_axes(chain, block, state, 1.5 if sweep < 2 * first_climb else 0.5)
