"""Metropolis-Hastings for many conditionally independent groups at once.

One call weighs a proposal for every group, and each group accepts or rejects its own. Warm-up fits
a Student's t to each group. A transition proposes a fresh draw from that t (an independence
sampler), and then a random-walk step along each of its axes, which serves where the fit is poor.
If it is good for every group, most transitions leave the walk out.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.errors import InputError
from tadoru.mcmc.chain import ACCEPTED, PROPOSED, Chain
from tadoru.mcmc.constraints import REAL
from tadoru.mcmc.density.functions import WEIGHTS, Function, Role
from tadoru.mcmc.density.steps.group_calls import (
    check_groups,
    log_densities_at,
    put,
    weigh_proposals,
)
from tadoru.mcmc.density.steps.group_fit import GroupFit, no_fit, refitted
from tadoru.mcmc.density.steps.step import Block, PooledStep, Window, memory_reader
from tadoru.mcmc.density.steps.unbounded import from_line, to_line
from tadoru.mcmc.metropolis import adapt_step_size, metropolis_accepts
from tadoru.mcmc.parameters import Layout, Selection

_FRESH = -1  # in place of an axis: the independence proposal
# On a slope half of all steps are accepted, so a target well below that makes them grow quickly.
_ACCEPTANCE = 0.3
_MOST_GAIN, _GAIN_SCALE = 2.0, 50.0  # the gain is the scale over the iteration, up to the most
_FITTED_STEP_SIZE = 4.0  # about what gives that acceptance, in units of a good fit's scale
_FITS_AT = (0.1, 0.3, 0.7)  # shares of warm-up; each uses the later half of the draws so far
_GOOD_FIT, _RARE_WALK = 0.5, 8  # an acceptance of fresh draws; and then the walk's period
_MOST_CARRIED = 1e6  # a larger change would bring its rounding error into the joint log density
_LEAST_DRAWS_EACH, _MOST_DRAWS_EACH = 20, 300  # to fit, for each parameter of a group


class _Memory(NamedTuple):
    members: Ints  # (groups, size): the places of each group's parameters
    step_sizes: Floats  # (groups, size), along the fit's axes
    fresh_counts: Ints  # (groups, 2): fresh draws PROPOSED and ACCEPTED since the last pause
    walk_period: Ints  # (1,), in iterations


class _Points(NamedTuple):
    """A point for each group."""

    values: Floats  # (groups, size)
    white: Floats  # the same, stretched over the line, and then whitened by the fit
    log_jacobians: Floats  # (groups,), of the stretch; NaN if a value is not inside its bounds
    log_densities: Floats  # (groups,)


def _first_memory(members: Ints) -> _Memory:
    counts = np.zeros((len(members), 2), np.int64)
    return _Memory(members, np.ones(members.shape), counts, np.ones(1, np.int64))


_read = memory_reader((_first_memory(np.zeros((1, 1), np.int64)), no_fit(1, 1)))


@kernel
def _empty_points(groups: int, size: int) -> _Points:
    values, white = np.empty((groups, size)), np.empty((groups, size))
    return _Points(values, white, np.empty(groups), np.empty(groups))


@hot_kernel
def _whiten(chain: Chain, members: Ints, fit: GroupFit, now: _Points) -> None:
    """Read the chain's position into `now`."""
    for group in range(len(members)):
        now.log_jacobians[group] = 0.0
        for j in range(members.shape[1]):
            place = members[group, j]
            now.values[group, j] = chain.position[place]
            free = to_line(chain.position[place], chain.lower[place], chain.upper[place])
            now.log_jacobians[group] += from_line(free, chain.lower[place], chain.upper[place])[1]
            rest = free - fit.centre[group, j]
            for i in range(j):
                rest -= fit.factor[group, j, i] * now.white[group, i]
            now.white[group, j] = rest / fit.factor[group, j, j]


@hot_kernel
def _unwhiten(chain: Chain, members: Ints, fit: GroupFit, now: _Points, new: _Points) -> None:
    """Find the values of `new`. A group that rounds onto a bound is left where it is now."""
    size = members.shape[1]
    for group in range(len(members)):
        log_jacobian = 0.0
        for j in range(size):
            low, high = chain.lower[members[group, j]], chain.upper[members[group, j]]
            free = fit.centre[group, j]
            for i in range(j + 1):
                free += fit.factor[group, j, i] * new.white[group, i]
            new.values[group, j], log_slope = from_line(free, low, high)
            log_jacobian += log_slope if low < new.values[group, j] < high else math.nan
        new.log_jacobians[group] = log_jacobian
        for j in range(size * math.isnan(log_jacobian)):
            new.values[group, j] = now.values[group, j]


@hot_kernel
def _propose(
    chain: Chain, memory: _Memory, fit: GroupFit, axis: int, now: _Points, new: _Points
) -> None:
    rng, (groups, size) = chain.rng, memory.members.shape
    for group in range(groups):
        if axis != _FRESH:
            for j in range(size):
                new.white[group, j] = now.white[group, j]
            # Steps of many sizes, as a conditional's width changes with the other parameters.
            step_size = memory.step_sizes[group, axis] * math.exp(rng.standard_normal())
            new.white[group, axis] += step_size * rng.standard_normal()
        else:
            half = fit.df[group] / 2
            spread = math.sqrt(half / rng.standard_gamma(half))
            for j in range(size):
                new.white[group, j] = spread * rng.standard_normal()


@hot_kernel
def _log_t_ratio(df: float, white: Floats, other: Floats) -> float:
    """The log of the fitted t's density at one point over that at the other."""
    squares, other_squares = df, df
    for j in range(len(white)):
        squares += white[j] ** 2
        other_squares += other[j] ** 2
    return (df + len(white)) / 2 * math.log(other_squares / squares)


@hot_kernel
def _settle(
    chain: Chain, memory: _Memory, fit: GroupFit, axis: int, now: _Points, new: _Points
) -> None:
    groups, size = memory.members.shape
    gain = min(_GAIN_SCALE / (chain.iteration + 1), _MOST_GAIN)
    chain.tally[PROPOSED] += groups
    for group in range(groups):
        log_ratio = new.log_densities[group] - now.log_densities[group]
        log_ratio += new.log_jacobians[group] - now.log_jacobians[group]
        if axis == _FRESH:
            log_ratio += _log_t_ratio(fit.df[group], now.white[group], new.white[group])
        accepted = metropolis_accepts(chain.rng, log_ratio)
        if accepted:
            chain.tally[ACCEPTED] += 1
            now.log_densities[group] = new.log_densities[group]
            now.log_jacobians[group] = new.log_jacobians[group]
            for j in range(size):
                now.values[group, j], now.white[group, j] = (
                    new.values[group, j],
                    new.white[group, j],
                )
        if axis == _FRESH:
            memory.fresh_counts[group, PROPOSED] += 1
            memory.fresh_counts[group, ACCEPTED] += accepted
        elif chain.iteration < chain.warmup:
            step_size = memory.step_sizes[group, axis]
            memory.step_sizes[group, axis] = adapt_step_size(step_size, accepted, _ACCEPTANCE, gain)


@hot_kernel
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@kernel
def _transition(chain: Chain, block: Ints, words: Floats) -> float:
    memory, fit = _read(words.ctypes.data)
    members = memory.members
    now, new = _empty_points(*members.shape), _empty_points(*members.shape)
    _whiten(chain, members, fit, now)
    before = now.values.copy()
    now = _Points(
        now.values, now.white, now.log_jacobians, log_densities_at(chain, members, before)
    )
    change = -_total(now.log_densities)
    walks = chain.iteration % memory.walk_period[0] == 0
    for axis in range(_FRESH, members.shape[1] * walks):
        _propose(chain, memory, fit, axis, now, new)
        _unwhiten(chain, members, fit, now, new)
        weigh_proposals(
            chain, members, now.values, now.log_densities, new.values, new.log_densities
        )
        _settle(chain, memory, fit, axis, now, new)
    # At iterations 0, 1, 2, 4 and so on, since a start such as sd = 1 can hide a mistake.
    if chain.iteration & (chain.iteration - 1) == 0:
        check_groups(chain, members, before, now.values)
    put(chain, members, now.values)
    # The joint log density changes by just as much, which spares the next step a call.
    change += _total(now.log_densities)
    chain.known[0] += change if abs(change) < _MOST_CARRIED else math.nan
    return 0.0


@kernel
def _stretch(draws: Floats, low: Floats, high: Floats) -> None:
    """In place, with a row for each parameter."""
    for i in range(len(draws)):
        for n in range(draws.shape[1]):
            draws[i, n] = to_line(draws[i, n], low[i], high[i])


def _choose_walk_period(memories: list[_Memory], is_start: bool) -> None:
    """At the start, any counts are of another posterior's, from before an update."""
    counts = np.sum([memory.fresh_counts for memory in memories], axis=0)
    is_good = not is_start and (counts[:, ACCEPTED] > _GOOD_FIT * counts[:, PROPOSED]).all()
    for memory in memories:
        memory.walk_period[0], memory.fresh_counts[:] = _RARE_WALK if is_good else 1, 0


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
        return _first_memory(_members(block.layout, self.parameters))

    def calls(self, size: int, memory: _Memory) -> float:
        return float(2 + memory.members.shape[1] / memory.walk_period[0])

    def first_tuning(self, block: Block) -> GroupFit:
        return no_fit(*_members(block.layout, self.parameters).shape)

    def pauses(self, warmup: int) -> list[int]:
        return sorted({int(share * warmup) for share in _FITS_AT} - {0})

    def retuned(self, block: Block, tuning: GroupFit, window: Window) -> GroupFit:
        members = window.memories[0].members
        (chains, made, _), size = window.draws.shape, members.shape[1]
        _choose_walk_period(window.memories, is_start=not made)
        if chains * (made // 2) < _LEAST_DRAWS_EACH * size:
            return tuning
        spacing = math.ceil(chains * (made // 2) / (_MOST_DRAWS_EACH * size))
        recent = window.draws[:, made // 2 :: spacing, members.ravel()]
        draws = np.ascontiguousarray(recent.reshape(-1, members.size).T)
        order = np.argsort(block.places)
        within = order[np.searchsorted(block.places, members.ravel(), sorter=order)]
        _stretch(draws, block.low[within], block.high[within])
        fit = refitted(tuning, draws.reshape(*members.shape, -1))
        for memory in window.memories:
            memory.step_sizes[(fit.centre != tuning.centre).any(axis=1)] = _FITTED_STEP_SIZE
        return fit

    def problems(self, tuning: GroupFit, memories: list[Any]) -> list[str]:
        return []
