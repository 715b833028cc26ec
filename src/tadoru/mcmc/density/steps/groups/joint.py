"""Joint moves of many groups and of the parameters that they share.

Moved in turn, each holds the other back. Here the shared parameters move, and every group keeps
its place within its conditional distribution, whose centre and scale change with them. That is
Kleppe's (2019) rescaling, woven in with the plain moves as Yu and Meng (2011) advise.

A *linear* move takes those changes from warm-up, and costs one call. A *measured* one finds the
conditionals afresh, so that it can also follow a funnel down its neck, if they are about normal.
A *scaling* move is for the necks of other shapes: it is a step in the non-centred form.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.elementary import exp
from tadoru.compiled.kernels import allocating_kernel, kernel, outlined_kernel
from tadoru.mcmc.chain import Chain, current_log_density, proposed_log_density
from tadoru.mcmc.density.steps.groups.calls import put, write
from tadoru.mcmc.density.steps.groups.conditionals import Conditionals, carry, conditionals
from tadoru.mcmc.density.steps.groups.fit import GroupFit, no_fit
from tadoru.mcmc.density.steps.groups.points import (
    Points,
    draw_afresh,
    empty_points,
    log_t_ratio,
    take,
    total,
    unwhiten,
    walk_along,
    whiten,
)
from tadoru.mcmc.density.steps.unbounded import from_line, to_line
from tadoru.mcmc.metropolis import WALK_STEP, metropolis_accepts

_MOST_SHARED, _LARGEST_GROUP = 24, 5  # beyond these, too few are accepted for the calls they take
_FUNNEL_SLOPE = 0.06  # with less in every group, a normal hierarchy's neck has next to no mass
_SCALING_MOVES = 6


class Response(NamedTuple):
    """How the groups' conditionals change with the shared parameters, all in whitened units."""

    fit: GroupFit  # of those, as one group
    centres: Floats  # (group x size,), at the shared parameters' own centre
    centre_slopes: Floats  # (shared parameter, group x size)
    log_scale_slopes: Floats

    @property
    def is_measured(self) -> bool:
        return bool(self.fit.centre.any())

    @property
    def may_be_funnel(self) -> bool:
        return bool((abs(self.log_scale_slopes) > _FUNNEL_SLOPE).any())


class Party(NamedTuple):
    """The groups, or the shared parameters, during a transition."""

    places: Ints
    fit: GroupFit
    now: Points
    new: Points


def no_response(members: Ints, shared: Ints) -> Response:
    slopes = np.zeros((2, shared.size, members.size))
    return Response(no_fit(*shared.shape), np.zeros(members.size), slopes[0], slopes[1])


def affordable(members: Ints, movable: Ints) -> Ints:
    """The shared parameters as one group, which is empty if joint moves would not pay."""
    pays = len(movable) <= _MOST_SHARED and members.shape[1] <= _LARGEST_GROUP
    return movable[None, : len(movable) * pays]


@allocating_kernel
def party(chain: Chain, places: Ints, fit: GroupFit) -> Party:
    """The fit is copied, as one that is reached by reference would be another type to compile."""
    now, plain = empty_points(*places.shape), GroupFit(fit.centre, fit.factor, fit.df)
    whiten(chain, places, plain, now)
    return Party(places, plain, now, empty_points(*places.shape))


@outlined_kernel
def _stretch_of(chain: Chain, shared: Party) -> float:
    """Unwhiten the new point, and return the change in its log Jacobian."""
    unwhiten(chain, shared.places, shared.fit, shared.now, shared.new)
    return float(shared.new.log_jacobians[0] - shared.now.log_jacobians[0])


@outlined_kernel
def _propose(chain: Chain, shared: Party, axis: int) -> float:
    """A step along an axis, or a fresh draw for -1. Returns its part of the log ratio."""
    _, fit, now, new = shared
    if axis >= 0:
        walk_along(chain.rng, 0, axis, WALK_STEP, now, new)
        return _stretch_of(chain, shared)
    draw_afresh(chain.rng, fit, now, new)
    return _stretch_of(chain, shared) + log_t_ratio(fit, 0, now, new)


@outlined_kernel
def _settle(chain: Chain, groups: Party, shared: Party, correction: float) -> bool:
    """The groups' new point is as yet only whitened."""
    here, there = current_log_density(chain), -math.inf
    unwhiten(chain, groups.places, groups.fit, groups.now, groups.new)
    correction += total(groups.new.log_jacobians) - total(groups.now.log_jacobians)
    if not math.isnan(correction):
        write(chain.trial, groups.places, groups.new.values)
        write(chain.trial, shared.places, shared.new.values)
        there = proposed_log_density(chain)
    accepted = metropolis_accepts(chain.rng, there - here + correction)
    for one in (groups, shared):
        for group in range(len(one.places) * accepted):
            take(group, one.new, one.now)
        put(chain, one.places, one.now.values)
    chain.known[0] = there if accepted else here
    return accepted


@outlined_kernel
def _carry_linearly(response: Response, shared: Party, white: Floats, out: Floats) -> float:
    """Returns the log Jacobian, and overwrites `white`."""
    start, end, log_jacobian = shared.now.white[0], shared.new.white[0], 0.0
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(start)):
        for i in range(len(out)):
            out[i] += (end[k] - start[k]) * response.log_scale_slopes[k, i]
            white[i] -= start[k] * response.centre_slopes[k, i]
    for i in range(len(out)):
        log_jacobian += out[i]
        out[i] = response.centres[i] + exp(out[i]) * (white[i] - response.centres[i])
    for k in range(len(start)):
        for i in range(len(out)):
            out[i] += end[k] * response.centre_slopes[k, i]
    return log_jacobian


@allocating_kernel
def move_linearly(chain: Chain, groups: Party, shared: Party, response: Response) -> bool:
    correction, white = _propose(chain, shared, -1), groups.now.white.copy().reshape(-1)
    correction += _carry_linearly(response, shared, white, groups.new.white.reshape(-1))
    return _settle(chain, groups, shared, correction)


@allocating_kernel
def _given(chain: Chain, groups: Party, shared: Party, values: Floats) -> Conditionals:
    put(chain, shared.places, values)
    found = conditionals(chain, groups.places, groups.fit, groups.now)
    put(chain, shared.places, shared.now.values)
    return found


@outlined_kernel
def _draw_slope(chain: Chain, response: Response) -> tuple[int, int]:
    """A shared parameter and an entry of the groups, mostly where one scales the other much."""
    slopes, chosen, most = response.log_scale_slopes, (0, 0), -1.0
    for _ in range(2 * len(slopes)):
        k, i = divmod(int(chain.rng.random() * slopes.size), slopes.shape[1])
        if abs(slopes[k, i]) > most:
            chosen, most = (k, i), abs(slopes[k, i])
    return chosen


@outlined_kernel
def _move_by_scaling(chain: Chain, groups: Party, shared: Party, response: Response) -> None:
    """Scale the groups about their mean. The shared parameter may be an sd, or its square."""
    rng, (k, entry), (count, size) = chain.rng, _draw_slope(chain, response), groups.places.shape
    change, mean, x = rng.standard_normal(), 0.0, chain.position
    power = math.copysign(1 + (rng.random() < 0.5), response.log_scale_slopes[k, entry])
    for place in groups.places[:, entry % size]:
        mean += to_line(x[place], chain.lower[place], chain.upper[place]) / count
    for place in groups.places[:, entry % size]:
        _map_on_line(chain, place, mean * -math.expm1(change), math.exp(change))
    _map_on_line(chain, shared.places[0, k], power * change, 1.0)
    for one in (groups, shared):
        whiten(chain, one.places, one.fit, one.new)
        put(chain, one.places, one.now.values)
    _settle(chain, groups, shared, (count - 1) * change + _stretch_of(chain, shared))


@outlined_kernel
def _map_on_line(chain: Chain, place: int, shift: float, factor: float) -> None:
    low, high = chain.lower[place], chain.upper[place]
    free = shift + factor * to_line(chain.position[place], low, high)
    chain.position[place] = from_line(free, low, high)[0]


def calls_by_measure(size: int) -> int:
    """For groups of this size. Three sets of conditionals take most of them."""
    return _SCALING_MOVES + 2 + 3 * (size + 1) * (size + 2) // 2


@allocating_kernel
def move_by_measure(chain: Chain, groups: Party, shared: Party, response: Response) -> bool:
    """Scaling moves, and then a fresh draw and a walk. Says whether either was accepted."""
    for _ in range(_SCALING_MOVES):
        _move_by_scaling(chain, groups, shared, response)
    start, moved = _given(chain, groups, shared, shared.now.values), False
    for axis in (-1, _draw_slope(chain, response)[0]):
        correction = _propose(chain, shared, axis)
        end = _given(chain, groups, shared, shared.new.values)
        correction += carry(start, end, groups.now.white, groups.new.white)
        if _settle(chain, groups, shared, correction):
            start, moved = end, True
    return moved


@kernel
def _one_sd_away(
    chain: Chain, members: Ints, fit: GroupFit, places: Ints, shared_fit: GroupFit, at: int
) -> Conditionals:
    """Along axis `at // 2` of the shared parameters; downwards if `at` is odd."""
    groups, shared = party(chain, members, fit), party(chain, places, shared_fit)
    for k in range(places.size):
        shared.new.white[0, k] = (1 - 2 * (at % 2)) * (k == at // 2)
    _stretch_of(chain, shared)
    return _given(chain, groups, shared, shared.new.values)


def measured_response(
    chain: Chain, members: Ints, fit: GroupFit, places: Ints, shared_fit: GroupFit
) -> Response:
    """From differences between conditionals, since the draws would be too noisy."""
    count = places.size
    found = [_one_sd_away(chain, members, fit, places, shared_fit, at) for at in range(2 * count)]
    centres, roots = map(np.array, zip(*found, strict=True))
    log_scales = -np.log(np.diagonal(roots, 0, 2, 3))
    slopes = ((one[::2] - one[1::2]).reshape(count, -1) / 2 for one in (centres, log_scales))
    return Response(shared_fit, centres.mean(axis=0).ravel(), *slopes)
