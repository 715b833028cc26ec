"""The default step: Metropolis-Hastings with proposals that are fitted to the posterior in warm-up.

Most moves are t-preconditioned Crank-Nicolson proposals (Grumitt, Karamanis and Seljak, 2024),
which leave a fitted Student's t unchanged. Where the fit is poor they shrink to a random walk.
Where it is good their stride grows past 2, at which each is an independent draw, and they lean to
the far side of the centre. Some are shorter, with a much heavier tail, and some go along one axis,
to keep the chain moving where the fit is bad.
"""

import math

from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import Chain, DensityError, checked_log_density, current_log_density, settle
from tadoru.mcmc.density.steps.shape import (
    COUNT,
    EFFORT,
    MOVES,
    REPEATS,
    STRIDE,
    TAIL,
    Shape,
    add_axis,
    clear_window,
    colour,
    ease_bounds,
    initial_shape,
    move_bounds,
    moves_per_independent_draw,
    note_position,
    refit,
    refit_tail,
    view_shape,
    whiten,
)
from tadoru.mcmc.density.steps.step import Step
from tadoru.mcmc.density.steps.unbounded import from_line, to_line
from tadoru.mcmc.metropolis import ONE_DIMENSIONAL_ACCEPTANCE, adapt_step_size

MOST_IN_A_BLOCK = 500  # memory and the time for a move both grow as the square

# The shape is refitted when these shares of the warm-up have passed. Early windows are short, since
# each can only stretch an axis so far. After the last, only the stride and the repeats are tuned.
_WINDOW_ENDS = (0.04, 0.07, 0.1, 0.13, 0.16, 0.2, 0.25, 0.32, 0.48, 0.85)
_AXES_ONLY_UNTIL, _EASE_BOUNDS_AT = 0.25, 0.48
_SHORTEST_WINDOW = 4

_WHOLE_ACCEPTANCE = 0.25
_FITTED, _WIDE = -1, -2  # kinds of move; any other is the number of an axis
_AXIS_MOVE_CHANCE, _WIDE_MOVE_CHANCE = 0.08, 0.15
_WIDE_TAIL = 3.0
# A proposal then has a correlation of -0.4 with its start. More would help means, but hurt sds.
_LONGEST_STRIDE = 3.06
_PARAMETERS_FITTED_BY_ONE_DRAW = 13  # a fresh one in each iteration of warm-up
_LEAST_DRAWS_WANTED = 0.5
_MOST_REPEATS_PER_PARAMETER = 25
_FURTHEST = 1e100


@hot_kernel
def _most_effort(size: int) -> int:
    """Moves in one iteration of warm-up, while the fit is poor. A larger shape takes more."""
    return size * max(2, 1 + size // 8)


@hot_kernel
def _begin(chain: Chain, block: Ints, shape: Shape) -> None:
    """Start a warm-up from the true bounds, and from whatever an earlier one learnt."""
    for k, i in enumerate(block):
        if math.isnan(shape.last_seen[k]):
            shape.low[k], shape.high[k] = chain.lower[i], chain.upper[i]
            shape.centre[k] = to_line(chain.position[i], chain.lower[i], chain.upper[i])
        elif chain.warmup > 0:
            move_bounds(shape, k, chain.lower[i], chain.upper[i])
    shape.last_seen[:] = math.nan
    shape.numbers[EFFORT] = _most_effort(len(block))
    clear_window(shape)


@hot_kernel
def _catch_up(chain: Chain, block: Ints, shape: Shape) -> None:
    """Work out u and z, if another step has moved the block."""
    moved = False
    for k, i in enumerate(block):
        if shape.last_seen[k] != chain.position[i]:
            shape.free[k], moved = to_line(chain.position[i], shape.low[k], shape.high[k]), True
    if moved:
        whiten(shape)


@hot_kernel
def _place_trial(chain: Chain, block: Ints, shape: Shape) -> float:
    """Set `trial` from u, and return the log Jacobian; -inf if it is not inside the bounds."""
    log_jacobian = 0.0
    for k in range(len(block)):
        i = block[k]
        value, log_slope = from_line(shape.new_free[k], shape.low[k], shape.high[k])
        chain.trial[i] = value
        log_jacobian += log_slope if chain.lower[i] < value < chain.upper[i] else -math.inf
    return log_jacobian


@hot_kernel
def _propose_along_axis(chain: Chain, shape: Shape, axis: int) -> None:
    for k in range(len(shape.free)):
        shape.new_free[k], shape.new_white[k] = shape.free[k], shape.white[k]
    amount = shape.strides[axis] * chain.rng.standard_normal()
    shape.new_white[axis] += amount
    add_axis(shape, axis, amount, shape.new_free)


@hot_kernel
def _correlation(stride: float) -> float:
    """Between a Crank-Nicolson proposal and its start."""
    return (4 - stride * stride) / (4 + stride * stride)


@hot_kernel
def _propose_whole(chain: Chain, shape: Shape, walk: bool, wide: bool) -> float:
    """A move of every parameter. Returns log q(back) - log q(forth)."""
    size, stride, tail = len(shape.free), shape.numbers[STRIDE], shape.numbers[TAIL]
    keep, spread, radius, new_radius = 1.0, stride, 0.0, 0.0
    # The wide t has unit scale. The fitted one has a variance of 1 + 1 / size, since a chain sticks
    # where its proposal is too narrow, and only loses a few moves where it is too broad.
    tail, softening = (_WIDE_TAIL, _WIDE_TAIL) if wide else (tail, (tail - 2) * (1 + 1 / size))
    if wide:  # only a short move gets out of a corner that the fit all but misses
        stride *= chain.rng.random() ** 2
    if not walk:
        for k in range(size):
            radius += shape.white[k] ** 2
        keep, precision = _correlation(stride), chain.rng.standard_gamma(0.5 * (tail + size))
        spread = math.sqrt(0.5 * (1 - keep * keep) * (softening + radius) / precision)
    for k in range(size):
        shape.new_white[k] = white = keep * shape.white[k] + spread * chain.rng.standard_normal()
        new_radius += white * white
    colour(shape)
    return (
        0.0
        if walk
        else 0.5 * (tail + size) * math.log((softening + new_radius) / (softening + radius))
    )


@hot_kernel
def _move(
    chain: Chain, block: Ints, shape: Shape, walk: bool, axis: int, log_jacobian: float
) -> float:
    """One move along an axis, or else a _FITTED or _WIDE one. Returns the log Jacobian after it."""
    current, correction = current_log_density(chain), 0.0
    if axis >= 0:
        _propose_along_axis(chain, shape, axis)
    else:
        correction = _propose_whole(chain, shape, walk, axis == _WIDE)
    new_jacobian = _place_trial(chain, block, shape)
    proposed = checked_log_density(chain) if new_jacobian > -math.inf else -math.inf
    log_ratio = proposed - current + new_jacobian - log_jacobian + correction
    accepted = settle(chain, block, proposed, log_ratio)
    if chain.iteration < chain.warmup:
        _tune(chain, block, shape, walk, axis, accepted)
    if not accepted:
        return log_jacobian
    for k in range(len(block)):
        shape.free[k], shape.white[k] = shape.new_free[k], shape.new_white[k]
    return new_jacobian


@hot_kernel
def _tune(chain: Chain, block: Ints, shape: Shape, walk: bool, axis: int, accepted: bool) -> None:
    """Robbins-Monro: lengthen a stride that was accepted and shorten one that was not."""
    shape.numbers[MOVES] += 1
    if accepted:
        # A jump past the centre is long, but does less to renew the spread.
        worth = (
            1.0 if walk or axis != _FITTED else min(1 + _correlation(shape.numbers[STRIDE]), 1.0)
        )
        for k in range(len(shape.free)):
            shape.jumps[k] += worth * (shape.new_white[k] - shape.white[k]) ** 2
            if abs(chain.position[block[k]]) > _FURTHEST:
                raise DensityError("the chain ran off to infinity: the posterior seems improper")
    gain = 1 / math.sqrt(1 + 0.1 * shape.numbers[COUNT])
    if axis >= 0:
        shape.strides[axis] = adapt_step_size(
            shape.strides[axis], accepted, ONE_DIMENSIONAL_ACCEPTANCE, 1.5 * gain
        )
    elif axis == _FITTED:
        stride = adapt_step_size(shape.numbers[STRIDE], accepted, _WHOLE_ACCEPTANCE, 0.2 * gain)
        shape.numbers[STRIDE] = stride if walk else min(stride, _LONGEST_STRIDE)


@hot_kernel
def _end_iteration(chain: Chain, shape: Shape, walk: bool) -> None:
    done = chain.iteration + 1
    if done == chain.warmup:
        if shape.numbers[COUNT] >= _SHORTEST_WINDOW and not walk:
            most = _MOST_REPEATS_PER_PARAMETER * len(shape.free)
            shape.numbers[REPEATS] = max(int(min(moves_per_independent_draw(shape), most)), 2)
        clear_window(shape)
    for share in _WINDOW_ENDS:
        if done == int(share * chain.warmup) and shape.numbers[COUNT] >= _SHORTEST_WINDOW:
            size, effort = len(shape.free), math.inf
            if share > _AXES_ONLY_UNTIL:
                refit_tail(shape)
                wanted = max((size / _PARAMETERS_FITTED_BY_ONE_DRAW) ** 2, _LEAST_DRAWS_WANTED)
                effort = wanted * moves_per_independent_draw(shape)
            settled = refit(shape)
            if share == _EASE_BOUNDS_AT:
                for k in range(size):
                    ease_bounds(shape, k)
                shape.last_seen[:] = math.nan
            effort = size if settled and share <= _AXES_ONLY_UNTIL else effort
            shape.numbers[EFFORT] = math.ceil(min(effort, _most_effort(size)))
            clear_window(shape)


@hot_kernel
def _choose_move(chain: Chain, shape: Shape) -> int:
    choice, size = chain.rng.random(), len(shape.free)
    if shape.numbers[STRIDE] > 2:  # the fit is good, so the moves that make up for it can be fewer
        choice *= 2
    if choice < _AXIS_MOVE_CHANCE:
        return min(int(choice / _AXIS_MOVE_CHANCE * size), size - 1)
    return _WIDE if choice < _AXIS_MOVE_CHANCE + _WIDE_MOVE_CHANCE else _FITTED


@hot_kernel
def adaptive_moves(chain: Chain, block: Ints, memory: Floats, walk: bool) -> None:
    """One transition. With `walk`, it is a single random-walk move once warm-up is over."""
    size = len(block)
    shape = view_shape(memory, size)
    if chain.iteration == 0:
        _begin(chain, block, shape)
    _catch_up(chain, block, shape)
    log_jacobian = 0.0
    for k in range(size):
        log_jacobian += from_line(shape.free[k], shape.low[k], shape.high[k])[1]

    tuning = chain.iteration < chain.warmup
    axes_only = chain.iteration < _AXES_ONLY_UNTIL * chain.warmup
    left = int(shape.numbers[EFFORT] if tuning else 1 if walk else shape.numbers[REPEATS])
    while left > 0:
        moves = min(left, size) if tuning else left
        left -= moves
        for move in range(moves):
            axis = move if axes_only else _FITTED
            if not (axes_only or walk):
                axis = _choose_move(chain, shape)
            log_jacobian = _move(chain, block, shape, walk, axis, log_jacobian)
        if tuning:
            note_position(shape)
    for k, i in enumerate(block):
        shape.last_seen[k] = chain.position[i]
    if tuning:
        _end_iteration(chain, shape, walk)


@hot_kernel
def _transition(chain: Chain, block: Ints, memory: Floats) -> float:
    adaptive_moves(chain, block, memory, False)
    return 0.0


class Adaptive(Step):
    """The default. Learns scales and correlations, and how many moves make a fresh draw."""

    transition = staticmethod(_transition)
    needs_interior_start = True

    def initial_memory(self, size: int) -> ArrayLike:
        if size > MOST_IN_A_BLOCK:
            raise InputError(
                f"an adaptive step takes at most {MOST_IN_A_BLOCK} parameters, not {size}. Split "
                "them over several steps, or use a gradient-based sampler such as NUTS"
            )
        return initial_shape(size)
