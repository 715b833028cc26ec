"""What the default step does at the pauses in warm-up, with all the chains' findings.

The chains first explore alone. Each mode that they find becomes a normal component of the mixture.
Then, in ever longer windows, they sample with the mixture, and it is fitted to their draws.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags
from tadoru.mcmc.density.adaptive.candidates import find_candidates, may_have_missed_modes
from tadoru.mcmc.density.adaptive.mixing import autocorrelations
from tadoru.mcmc.density.adaptive.moves import moves_for
from tadoru.mcmc.density.adaptive.space import free_points, place_rows
from tadoru.mcmc.density.adaptive.state import LEVELS, MOST_COMPONENTS, State
from tadoru.mcmc.density.steps.step import Window
from tadoru.mcmc.density.transport.fitting import normal_map
from tadoru.mcmc.density.transport.maps import Mixture
from tadoru.mcmc.density.transport.mixtures import (
    Refitting,
    Sample,
    is_bent,
    log_weights,
    mixed,
)

# Shares of warm-up. Exploring ends at the first, and after the last only the moves are counted.
_WINDOW_ENDS = (0.1, 0.14, 0.19, 0.26, 0.35, 0.48, 0.65, 0.88)
_LEAST_EXPLORING, _SHORTEST_WINDOW = 30, 8  # draws
_LEAST_SEARCH = 600  # the search for modes gets as many calls as in a warm-up of so many draws
_SHORT_UPDATE = 60  # a warm-up of fewer draws keeps the mixture of an earlier one
# Fitting takes longer than sampling an easy posterior. While no chain is slow and the renewal
# rate is good, it is done only when so many windows are left.
_GOOD_RATE, _SLOW, _ALWAYS_FIT = 0.3, 0.75, (5, 1, 0)
_AUTOCORRELATION = 0.5  # between draws, that the effort aims at
_FIRST_LEVELS = (0.9, 0.96)  # quantiles of the log weights, for a poor fit and for a good one
_HIGH_LEVEL = 4  # which shows that the mixture is far too thin somewhere
_LEAST_GAP = 0.7  # between those levels, so that an almost exact fit has next to no walks
_DRAWS_FOR_LEVELS = 300
_EFFORT_IF_BENT = 5.0  # the least, since such a fit is seldom right far out, where few draws go
# Beside other steps, an autocorrelation under the first shows that few moves are needed.
_HELPED, _EFFORT_IF_HELPED = 0.3, 0.25
_MOST_GROWTH, _MOST_EFFORT = 2.5, 100.0  # the first is at one pause


def window_ends(warmup: int) -> list[int]:
    ends = [max(int(_WINDOW_ENDS[0] * warmup), min(_LEAST_EXPLORING, (warmup + 1) // 2))]
    for end in [int(share * warmup) for share in _WINDOW_ENDS[1:]] + [warmup]:
        if end - ends[-1] >= _SHORTEST_WINDOW:
            ends.append(end)
    return ends


class Warmup(NamedTuple):
    window: Window
    alone: bool  # whether no other step moves the chain
    walk: bool  # whether it is for a plain random walk

    @property
    def states(self) -> list[State]:
        return self.window.memories

    def _schedule(self, **numbers: int) -> None:
        for state in self.states:
            for name, number in numbers.items():
                getattr(state.schedule, name)[0] = number

    def retuned(self, maps: Mixture) -> Mixture:
        window, schedule = self.window, self.states[0].schedule
        made, ends = window.draws.shape[1], [0, *window_ends(window.warmup)]
        left = len(ends) - 1 - ends.index(made)  # windows
        with np.errstate(all="ignore"):
            if not made:
                maps = self._begin(maps, ends[1])
            elif made * window.thin == schedule.exploring_until[0]:
                maps = self._from_modes()
            elif left in _ALWAYS_FIT or not self._fits_well(_GOOD_RATE):
                maps = self._from_draws(maps, ends[-2 - left])
            else:
                return maps
        if made == ends[-1]:
            self._freeze()
        if self.walk and (made == ends[-1] or (made and left == 1)):
            self._schedule(walking=1, moves=1)
        for state in self.states:
            state.last_seen[:] = math.nan
        return maps

    def _fits_well(self, least_rate: float) -> bool:
        rate = sum(state.renewal_rate[0] for state in self.states) / len(self.states)
        return bool(
            self.states[0].schedule.settled[0] and rate > least_rate and not self._went_high()
        )

    def _went_high(self) -> bool:
        return any(state.highest_level[0] >= _HIGH_LEVEL for state in self.states)

    def _begin(self, maps: Mixture, exploring: int) -> Mixture:
        window, first = self.window, self.states[0]
        size, tuned = len(first.axis_steps), first.schedule.tuned[0]
        self._schedule(thin=window.thin, fit_from=0, settled=0, exploring_until=0, tuned=1, moves=0)
        for state in self.states:
            state.visits[:] = 0
        if tuned and window.warmup < _SHORT_UPDATE:
            return maps
        self._schedule(
            exploring_until=exploring * window.thin,
            probe_calls=(not self.walk) * max(window.warmup, _LEAST_SEARCH) * (8 + size) // 8,
            jumping=0,
            walking=0,
            crowded=0,
        )
        for k, state in enumerate(self.states):
            state.step_size[0], state.renewal_rate[0], state.effort[0] = 1, min(4 / size, 0.6), 1
            state.levels[:], state.fruitless_calls[0] = math.inf, 0
            state.modes.found[0] = state.at_a_mode[0] = 0
            state.schedule.dispersing[0] = k and (window.positions[k] == window.positions[0]).all()
        free = free_points(first.space, np.array(window.positions[:1]), window.rng)[0][0]
        return normal_map(free, np.diag(first.axis_steps))

    def _from_modes(self) -> Mixture:
        window, states = self.window, self.states
        found = find_candidates(window, self.alone)[: 1 if self.walk else MOST_COMPONENTS // 2]
        crowded = may_have_missed_modes(states, len(found))
        self._schedule(crowded=crowded, fit_from=window.draws.shape[1], settled=len(found) == 1)
        self._schedule(exploring_until=0)
        if not self.alone:  # where the other parameters stand, another chain's mode may not do
            self._schedule(jumping=len(found) > 1)
        elif not self.walk:  # the largest modes get a chain each, so that they are all fitted
            starts = np.array([found[k % len(found)].start for k in range(len(states))])
            positions = np.array(window.positions)
            place_rows(states[0].space, starts, positions, np.empty(len(states)))
            for position, new in zip(window.positions, positions, strict=True):
                position[:] = new
        parts = [normal_map(one.centre, one.factor) for one in found]
        maps = mixed(parts, np.array([one.log_mass for one in found]))
        return maps._replace(modes=np.arange(len(found)))

    def _from_draws(self, maps: Mixture, earlier: int) -> Mixture:
        """`earlier` is when the window began."""
        window, first = self.window, self.states[0]
        chains, made, entries = window.draws.shape
        fitting = made < window.warmup
        start = min(max(first.schedule.fit_from[0], made // 3), earlier) if fitting else earlier
        free, heights = free_points(
            first.space, window.draws[:, start:].reshape(-1, entries), window.rng
        )
        heights += window.log_densities[:, start:].ravel()
        series = np.vstack([free.T, heights]) if self.alone else free.T
        correlations = autocorrelations(series, chains, made - earlier)
        chance = math.sqrt(2 * math.log(len(correlations)) / (chains * (made - earlier)))
        slowest = float(correlations.max()) - chance / 2
        if self.alone:  # or other steps may be what holds the chain back, and more moves no help
            self._adapt_effort(slowest, is_bent(maps) or self._went_high())
        else:
            for state in self.states:
                state.effort[0] = _EFFORT_IF_HELPED if slowest < _HELPED else 1.0
        typical = min(max(float(correlations.mean()), 0.0), 1.0)
        sample = Sample(free, heights, (1 - typical) / (1 + typical))
        if not fitting:
            self._set_levels(maps, sample)
            return maps
        self._schedule(settled=slowest < _SLOW and first.effort[0] < _EFFORT_IF_BENT)
        may_split = self.alone and not self.walk and not self._fits_well(_GOOD_RATE)
        may_split &= 2 * len(maps.weights) <= MOST_COMPONENTS
        refitting = Refitting(
            window.rng, bool(first.schedule.jumping[0]), self.alone, may_split, self.walk
        )
        new, kept = refitting.refitted(maps, sample)
        if not kept.all() or (len(maps.weights) > 1 and not first.schedule.jumping[0]):
            self._schedule(fit_from=made, settled=0)  # the draws were out of proportion
            self._leave_dropped_modes(kept.reshape(chains, -1), start)
        self._schedule(jumping=len(new.weights) > 1)
        if self.alone and is_bent(new):
            self._schedule(settled=0)
        self._set_levels(new, sample.where(kept))
        return new

    def _set_levels(self, maps: Mixture, sample: Sample) -> None:
        if not (self.alone and len(sample.points)):
            return
        ordered = np.sort(log_weights(maps, sample.thinned(_DRAWS_FOR_LEVELS)))
        first = _FIRST_LEVELS[self._fits_well(0.5)]
        median, high = (ordered[int(share * len(ordered))] for share in (0.5, first))
        # A chain that is stuck must not lift the levels, which are its way out.
        gap = min(high - median, 1 + math.sqrt(sample.points.shape[1]) / 2)
        for state in self.states:
            state.highest_level[0] = 0
            state.levels[:] = median + max(gap, _LEAST_GAP / 2) + max(gap, _LEAST_GAP) * LEVELS

    def _adapt_effort(self, correlation: float, bent: bool) -> None:
        """The renewal rate does not show where a chain sticks, or is slow to wander."""
        change = math.log(_AUTOCORRELATION) / math.log(min(max(correlation, 0.01), 0.99))
        effort = self.states[0].effort[0] * min(change, _MOST_GROWTH)
        for state in self.states:
            state.effort[0] = min(max(effort, _EFFORT_IF_BENT if bent else 1.0), _MOST_EFFORT)

    def _freeze(self) -> None:
        """Give all the chains one step size, and one number of moves."""
        states, first = self.states, self.states[0]
        step_size, rate = np.mean([[s.step_size[0], s.renewal_rate[0]] for s in states], axis=0)
        self._schedule(moves=moves_for(first.effort[0], rate, len(first.axis_steps)))
        for state in states:
            state.step_size[0] = step_size

    def _leave_dropped_modes(self, kept: Flags, start: int) -> None:
        """A chain that is in one goes to a draw of another."""
        window = self.window
        for chain in np.flatnonzero(~kept[:, -1]) if kept.any() else ():
            window.positions[chain][:] = window.rng.choice(window.draws[:, start:][kept])
