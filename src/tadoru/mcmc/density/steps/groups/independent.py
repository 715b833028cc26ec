"""Metropolis-Hastings for many conditionally independent groups at once.

One call weighs a proposal for every group, and each group accepts or rejects its own. Warm-up fits
a Student's t to each group. A transition proposes a fresh draw from that t (an independence
sampler), and then a random-walk step along each of its axes, which serves where the fit is poor.
If it is good for every group, most transitions leave the walk out. Joint moves with the shared
parameters come first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import allocating_kernel, kernel, outlined_kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import ACCEPTED, PROPOSED, Chain
from tadoru.mcmc.constraints import REAL
from tadoru.mcmc.density.functions import WEIGHTS, Function, Role
from tadoru.mcmc.density.steps.groups.calls import (
    check_groups,
    log_densities_at,
    put,
    weigh_proposals,
)
from tadoru.mcmc.density.steps.groups.fit import GroupFit, no_fit, refitted
from tadoru.mcmc.density.steps.groups.joint import (
    Party,
    Response,
    affordable,
    calls_by_measure,
    measured_response,
    move_by_measure,
    move_linearly,
    no_response,
    party,
)
from tadoru.mcmc.density.steps.groups.points import (
    Points,
    draw_afresh,
    log_t_ratio,
    stretch,
    take,
    total,
    unwhiten,
    walk_along,
)
from tadoru.mcmc.density.steps.step import Block, PooledStep, Window, memory_reader
from tadoru.mcmc.metropolis import adapt_step_size, metropolis_accepts
from tadoru.mcmc.parameters import Layout, Selection

_FRESH = -1  # in place of an axis: the independence proposal
_LINEAR, _MEASURED = range(2)
# On a slope half of all steps are accepted, so a target well below that makes them grow quickly.
_ACCEPTANCE = 0.3
_MOST_GAIN, _GAIN_SCALE = 2.0, 50.0  # the gain is the scale over the iteration, up to the most
_FITTED_STEP_SIZE = 4.0  # about what gives that acceptance, in units of a good fit's scale
_FITS_AT = (0.1, 0.3, 0.7)  # shares of warm-up; each uses the later half of the draws so far
_GOOD_FIT, _RARE_WALK = 0.5, 8  # an acceptance of fresh draws; and then the walk's period
_WORTHWHILE, _RARE_JOINT_MOVE = 0.1, 32  # likewise, but the period is for one that falls short
_MOST_CARRIED = 1e6  # a larger change would bring its rounding error into the joint log density
_LEAST_DRAWS_EACH, _MOST_DRAWS_EACH = 20, 300  # to fit, for each parameter of a group


class _Memory(NamedTuple):
    members: Ints  # (groups, size): the places of each group's parameters
    shared: Ints  # (1, size): the places of those that a joint move takes as well
    step_sizes: Floats  # (groups, size), along the fit's axes
    fresh_counts: Ints  # (groups, 2): fresh draws PROPOSED and ACCEPTED since the last pause
    joint_counts: Ints  # (_LINEAR or _MEASURED, 2), likewise
    walk_period: Ints  # (1,), in iterations
    joint_periods: Ints  # (_LINEAR or _MEASURED,); 0 for never


class _Tuning(NamedTuple):
    fit: GroupFit
    response: Response


def _first_memory(members: Ints, shared: Ints) -> _Memory:
    counts = np.zeros((len(members), 2), np.int64), np.zeros((2, 2), np.int64)
    periods = np.ones(1, np.int64), np.zeros(2, np.int64)
    return _Memory(members, shared, np.ones(members.shape), *counts, *periods)


def _first_tuning(memory: _Memory) -> _Tuning:
    return _Tuning(no_fit(*memory.members.shape), no_response(memory.members, memory.shared))


_EXAMPLE = _first_memory(*np.zeros((2, 1, 1), np.int64))
_read = memory_reader((_EXAMPLE, _first_tuning(_EXAMPLE)))


@outlined_kernel
def _settle(
    chain: Chain, memory: _Memory, fit: GroupFit, axis: int, now: Points, new: Points
) -> None:
    groups = len(memory.members)
    gain = min(_GAIN_SCALE / (chain.iteration + 1), _MOST_GAIN)
    chain.tally[PROPOSED] += groups
    for group in range(groups):
        log_ratio = new.log_densities[group] - now.log_densities[group]
        log_ratio += new.log_jacobians[group] - now.log_jacobians[group]
        if axis == _FRESH:
            log_ratio += log_t_ratio(fit, group, now, new)
        accepted = metropolis_accepts(chain.rng, log_ratio)
        if accepted:
            chain.tally[ACCEPTED] += 1
            take(group, new, now)
        if axis == _FRESH:
            memory.fresh_counts[group, PROPOSED] += 1
            memory.fresh_counts[group, ACCEPTED] += accepted
        elif chain.iteration < chain.warmup:
            step_size = memory.step_sizes[group, axis]
            memory.step_sizes[group, axis] = adapt_step_size(step_size, accepted, _ACCEPTANCE, gain)


@allocating_kernel
def _move_jointly(chain: Chain, memory: _Memory, response: Response, groups: Party) -> None:
    shared = party(chain, memory.shared, response.fit)
    for kind in (_LINEAR, _MEASURED):
        if memory.joint_periods[kind] and chain.iteration % memory.joint_periods[kind] == 0:
            memory.joint_counts[kind, PROPOSED] += 1
            memory.joint_counts[kind, ACCEPTED] += (
                move_linearly(chain, groups, shared, response)
                if kind == _LINEAR
                else move_by_measure(chain, groups, shared, response)
            )


@kernel
def _transition(chain: Chain, block: Ints, words: Floats) -> float:
    memory, tuning = _read(words.ctypes.data)
    members, fit, now, new = groups = party(chain, memory.members, tuning.fit)
    _move_jointly(chain, memory, tuning.response, groups)
    before = now.values.copy()
    now = Points(now.values, now.white, now.log_jacobians, log_densities_at(chain, members, before))
    change = -total(now.log_densities)
    walks = chain.iteration % memory.walk_period[0] == 0
    for axis in range(_FRESH, members.shape[1] * walks):
        if axis == _FRESH:
            draw_afresh(chain.rng, fit, now, new)
        else:
            for group in range(len(members)):
                walk_along(chain.rng, group, axis, memory.step_sizes[group, axis], now, new)
        unwhiten(chain, members, fit, now, new)
        weigh_proposals(
            chain, members, now.values, now.log_densities, new.values, new.log_densities
        )
        _settle(chain, memory, fit, axis, now, new)
    # At iterations 0, 1, 2, 4 and so on, since a start such as sd = 1 can hide a mistake.
    if chain.iteration & (chain.iteration - 1) == 0:
        check_groups(chain, members, before, now.values)
    put(chain, members, now.values)
    # The joint log density changes by just as much, which spares the next step a call.
    change += total(now.log_densities)
    chain.known[0] += change if abs(change) < _MOST_CARRIED else math.nan
    return 0.0


def _acceptance(counts: list[Ints]) -> Floats:
    """Of the chains together; NaN for a move that they have not made."""
    proposed, accepted = np.sum(counts, axis=0).T
    return np.asarray(accepted / proposed)


def _joint_periods(acceptance: Floats, response: Response) -> Ints:
    rare = acceptance < _WORTHWHILE
    rare[_MEASURED] |= not response.may_be_funnel
    return np.where(rare, _RARE_JOINT_MOVE, 1) * response.is_measured


def _refitted(earlier: GroupFit, places: Ints, window: Window) -> GroupFit:
    """To the later half of the draws, if there are enough."""
    (chains, made, _), size = window.draws.shape, places.shape[1]
    if not size or chains * (made // 2) < _LEAST_DRAWS_EACH * size:
        return earlier
    spacing = math.ceil(chains * (made // 2) / (_MOST_DRAWS_EACH * size))
    recent = window.draws[:, made // 2 :: spacing, places.ravel()]
    draws = np.ascontiguousarray(recent.reshape(-1, places.size).T)
    stretch(draws, window.chain.lower[places.ravel()], window.chain.upper[places.ravel()])
    return refitted(earlier, draws.reshape(*places.shape, -1))


def _members(layout: Layout, selection: Selection | None) -> Ints:
    if isinstance(selection, str | int | np.integer):
        selection = [selection]
    parts = {key: layout.places(key) for key in (layout.shapes if selection is None else selection)}
    if not any(places.ndim for places in parts.values()):
        return np.array(list(parts.values()), np.int64).reshape(-1, 1)
    if len({places.shape[:1] for places in parts.values()}) > 1:
        shapes = ", ".join(f"{key} has shape {places.shape}" for key, places in parts.items())
        raise InputError(f"Independent needs an entry or a row for each group, but {shapes}")
    return np.hstack([places.reshape(len(places), -1) for places in parts.values()])


class Independent(PooledStep):
    """Updates groups that are independent given the other parameters, all from the same calls.

    The first axis of each parameter runs over the groups. `log_densities(x, data)` returns, for
    each group, the sum of the log density's terms that involve it: its prior and its likelihood.
    """

    transition = staticmethod(_transition)
    needs_density = False
    needs_interior_start = True
    kinds = (REAL,)

    def __init__(self, parameters: Selection | None, log_densities: Function) -> None:
        super().__init__(parameters)
        self._log_densities = log_densities

    def functions(self) -> list[tuple[Role, Function]]:
        return [(WEIGHTS, self._log_densities)]

    def named_memory(self, block: Block) -> _Memory:
        members = _members(block.layout, self.parameters)
        return _first_memory(members, affordable(members, block.movable))

    def calls(self, size: int, memory: _Memory) -> float:
        size, periods = memory.members.shape[1], memory.joint_periods
        jointly = 1 / periods @ [1, calls_by_measure(size)] if periods.all() else 0
        return float(2 + size / memory.walk_period[0] + jointly)

    def first_tuning(self, block: Block) -> _Tuning:
        return _first_tuning(self.named_memory(block))

    def pauses(self, warmup: int) -> list[int]:
        return sorted({int(share * warmup) for share in (*_FITS_AT, 1)} - {0})

    def retuned(self, block: Block, tuning: _Tuning, window: Window) -> _Tuning:
        memories: list[_Memory] = window.memories
        members, shared, made = memories[0].members, memories[0].shared, window.draws.shape[1]
        fit, response = tuning
        with np.errstate(all="ignore"):
            fresh = _acceptance([memory.fresh_counts for memory in memories])
            joint = _acceptance([memory.joint_counts for memory in memories])
            if made < window.warmup:
                fit = _refitted(fit, members, window)
                if (shared_fit := _refitted(response.fit, shared, window)) is not response.fit:
                    response = measured_response(window.chain, members, fit, shared, shared_fit)
        for memory in memories:  # at the start, any counts are from before an update
            memory.walk_period[0] = _RARE_WALK if made and fresh.min() > _GOOD_FIT else 1
            memory.joint_periods[:] = _joint_periods(joint if made else np.ones(2), response)
            memory.fresh_counts[:] = memory.joint_counts[:] = 0
            memory.step_sizes[(fit.centre != tuning.fit.centre).any(axis=1)] = _FITTED_STEP_SIZE
        return _Tuning(fit, response)

    def problems(self, tuning: _Tuning, memories: list[Any]) -> list[str]:
        return []
