"""What the default step does at the pauses in warm-up, with all the chains' findings.

The chains first explore alone. Each mode that they find becomes a normal component of the mixture.
Then, in ever longer windows, they sample with the mixture, and it is fitted to their draws.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats
from tadoru.mcmc.constraints import ANGLE
from tadoru.mcmc.density.adaptive.moves import moves_for
from tadoru.mcmc.density.adaptive.space import Space, free_rows, place_rows
from tadoru.mcmc.density.adaptive.state import LEVELS, MOST_COMPONENTS, State
from tadoru.mcmc.density.steps.step import Window
from tadoru.mcmc.density.transport.fitting import normal_map, standardised
from tadoru.mcmc.density.transport.maps import LOG_ROOT_TWO_PI, Mixture
from tadoru.mcmc.density.transport.mixtures import (
    NEGLIGIBLE_LOG_MASS,
    Refitting,
    Sample,
    log_weights,
    mixed,
)
from tadoru.mcmc.metropolis import WALK_STEP

# Shares of warm-up. Exploring ends at the first, and after the last only the moves are counted.
_WINDOW_ENDS = (0.1, 0.14, 0.19, 0.26, 0.35, 0.48, 0.65, 0.88)
_LEAST_EXPLORING, _SHORTEST_WINDOW = 30, 8  # draws
_SHORT_UPDATE = 200  # a warm-up of fewer draws keeps the mixture of an earlier one
# Fitting takes longer than sampling an easy posterior. While the renewal rate is good and no chain
# is slow, it is done only when so many windows are left.
_GOOD_RATE, _SLOW, _ALWAYS_FIT = 0.3, 0.75, (5, 1, 0)
_AUTOCORRELATION = 0.5  # between draws, that the effort aims at
_FIRST_LEVEL, _LEAST_SPACING = 0.9, 0.7  # a quantile of the log weights, and a difference
_DRAWS_FOR_LEVELS = 300
_MOST_GROWTH, _MOST_EFFORT = 2.5, 100.0  # the first is at one pause


def window_ends(warmup: int) -> list[int]:
    ends = [max(int(_WINDOW_ENDS[0] * warmup), min(_LEAST_EXPLORING, (warmup + 1) // 2))]
    for end in [int(share * warmup) for share in _WINDOW_ENDS[1:]] + [warmup]:
        if end - ends[-1] >= _SHORTEST_WINDOW:
            ends.append(end)
    return ends


class _Candidate(NamedTuple):
    """A normal approximation."""

    log_mass: float
    centre: Floats
    factor: Floats
    at_the_top: bool = True  # or else its centre is only a draw


def _candidates(state: State, log_density: float) -> list[_Candidate]:
    """A chain's modes; and where it stands, if it has not moved to one."""
    modes, size = state.modes, len(state.axis_steps)
    found = [
        _Candidate(modes.log_masses[m], modes.points[m].copy(), modes.axes[m].T)
        for m in range(modes.count[0])
    ]
    if not state.at_a_mode[0]:
        sds, height = state.axis_steps / WALK_STEP, log_density + state.current.log_jacobian[0]
        log_mass = height + np.log(sds).sum() + size * (LOG_ROOT_TWO_PI + 0.5)
        log_mass -= math.sqrt(2 * size)  # as much as chance may have added
        found.append(_Candidate(log_mass, state.current.free.copy(), np.diag(sds), False))
    return found


def _centre_angles(states: list[State], candidates: list[_Candidate]) -> None:
    """Cut each circle in the widest gap between the candidates."""
    space = states[0].space
    for k in np.flatnonzero(space.kinds == ANGLE):
        period = space.high[k] - space.low[k]
        angles = np.sort([one.centre[k] % period for one in candidates])
        gaps = np.diff(angles, append=angles[0] + period)
        middle = angles[gaps.argmax()] + (gaps.max() + period) / 2
        for one in candidates:
            one.centre[k] -= period * np.rint((one.centre[k] - middle) / period)
        for state in states:
            state.space.middles[k] = middle


def _distinct(candidates: list[_Candidate]) -> list[_Candidate]:
    """Without those that are well inside a larger one."""
    kept: list[tuple[_Candidate, Floats]] = []
    for one in candidates:
        for other, whiten in kept:
            squares = ((whiten @ (one.centre - other.centre)) ** 2).sum()
            if squares < (4 + len(whiten)) * (0.25 if one.at_the_top and other.at_the_top else 4):
                break
        else:
            kept.append((one, np.linalg.pinv(one.factor, rtol=0)))
    return [one for one, _ in kept]


def _to_free(space: Space, positions: Floats, window: Window) -> tuple[Floats, Floats]:
    """The free coordinates of some rows, and their log Jacobians."""
    positions = np.array(positions, order="C")
    free, log_jacobians = np.empty((len(positions), len(space.places))), np.empty(len(positions))
    free_rows(space, positions, window.rng.random(free.shape), free)
    place_rows(space, free, positions, log_jacobians)
    return free, log_jacobians


def _autocorrelations(series: Floats, chains: int, length: int) -> Floats:
    """At lag 1 over each chain's last draws, of each row and of its distance from the centre."""
    recent = series.reshape(len(series), chains, -1)[..., -length:].reshape(len(series), -1)
    standard = np.tanh(standardised(recent)[0] / 4)
    both = np.vstack([standard, standard**2]).reshape(2 * len(series), chains, -1)
    jumps = np.diff(both, axis=2)
    variances = both.reshape(len(both), -1).var(axis=1)
    return np.nan_to_num(1 - (jumps**2).mean(axis=(1, 2)) / (2 * variances), nan=0.0)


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
            elif left in _ALWAYS_FIT or not self._fits_well():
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

    def _fits_well(self) -> bool:
        rate = sum(state.renewal_rate[0] for state in self.states) / len(self.states)
        return bool(self.states[0].schedule.settled[0] and rate > _GOOD_RATE)

    def _begin(self, maps: Mixture, exploring: int) -> Mixture:
        window, first = self.window, self.states[0]
        size, tuned = len(first.axis_steps), first.schedule.tuned[0]
        self._schedule(thin=window.thin, fit_from=0, settled=0, exploring_until=0, tuned=1, moves=0)
        for state in self.states:
            state.visits[:] = 0
        if tuned and window.warmup < _SHORT_UPDATE:
            return maps
        searching = self.alone and not self.walk
        self._schedule(
            exploring_until=exploring * window.thin,
            probe_calls=searching * window.warmup * (2 + size // 6),
            jumping=0,
            walking=0,
            crowded=0,
        )
        for k, state in enumerate(self.states):
            state.step_size[0], state.renewal_rate[0], state.effort[0] = 1, min(4 / size, 0.6), 1
            state.levels[:], state.fruitless_calls[0] = math.inf, 0
            state.modes.count[0] = state.at_a_mode[0] = state.fruitless_probes[0] = 0
            state.schedule.dispersing[0] = k and (window.positions[k] == window.positions[0]).all()
        free = _to_free(first.space, np.array(window.positions[:1]), window)[0][0]
        return normal_map(free, np.diag(first.axis_steps))

    def _from_modes(self) -> Mixture:
        window, states = self.window, self.states
        size, pairs = (
            len(states[0].axis_steps),
            zip(states, window.log_densities[:, -1], strict=True),
        )
        found = [one for pair in pairs for one in _candidates(*pair)]
        found.sort(key=lambda one: -one.log_mass)
        least = found[0].log_mass + NEGLIGIBLE_LOG_MASS - size / 4  # these masses are rough
        several = self.alone and not self.walk
        found = found[:1] + [one for one in found[1:] if several and one.log_mass > least]
        _centre_angles(states, found)
        found = _distinct(found)
        full = any(state.modes.count[0] == len(state.modes.points) for state in states)
        self._schedule(crowded=full, fit_from=window.draws.shape[1], settled=len(found) == 1)
        if several:  # the largest modes get a chain each, so that they are all fitted
            centres = np.array([found[k % len(found)].centre for k in range(len(states))])
            positions = np.array(window.positions)
            place_rows(states[0].space, centres, positions, np.empty(len(states)))
            for position, new in zip(window.positions, positions, strict=True):
                position[:] = new
        found = found[: MOST_COMPONENTS // 2]
        parts = [normal_map(one.centre, one.factor) for one in found]
        maps = mixed(parts, np.array([one.log_mass for one in found]))
        return maps._replace(modes=np.arange(len(found)))

    def _from_draws(self, maps: Mixture, earlier: int) -> Mixture:
        """`earlier` is when the window began."""
        window, first = self.window, self.states[0]
        chains, made, entries = window.draws.shape
        fitting = made < window.warmup
        start = min(max(first.schedule.fit_from[0], made // 2), earlier) if fitting else earlier
        free, heights = _to_free(first.space, window.draws[:, start:].reshape(-1, entries), window)
        heights += window.log_densities[:, start:].ravel()
        series = np.vstack([free.T, heights]) if self.alone else free.T
        correlations = _autocorrelations(series, chains, made - earlier)
        chance = math.sqrt(2 * math.log(len(correlations)) / (chains * (made - earlier)))
        slowest = float(correlations.max()) - chance / 2
        if self.alone:  # or other steps may be what holds the chain back, and more moves no help
            self._adapt_effort(slowest)
        typical = min(max(float(correlations.mean()), 0.0), 1.0)
        sample = Sample(free, heights, (1 - typical) / (1 + typical))
        if not fitting:
            self._set_levels(maps, sample)
            return maps
        self._schedule(settled=slowest < _SLOW and first.effort[0] < 2 * _MOST_GROWTH)
        may_split = self.alone and not self.walk and not self._fits_well()
        may_split &= 2 * len(maps.weights) <= MOST_COMPONENTS
        refitting = Refitting(window.rng, bool(first.schedule.jumping[0]), may_split, self.walk)
        new, kept = refitting.refitted(maps, sample)
        if not kept.all() or (len(maps.weights) > 1 and not first.schedule.jumping[0]):
            self._schedule(fit_from=made, settled=0)  # the draws were out of proportion
            self._leave_dropped_modes(kept.reshape(chains, -1), start)
        self._schedule(jumping=len(new.weights) > 1)
        self._set_levels(new, sample.where(kept))
        return new

    def _set_levels(self, maps: Mixture, sample: Sample) -> None:
        if not (self.alone and len(sample.points)):
            return
        ordered = np.sort(log_weights(maps, sample.thinned(_DRAWS_FOR_LEVELS)))
        median, high = (ordered[int(share * len(ordered))] for share in (0.5, _FIRST_LEVEL))
        spacing = max(high - median, _LEAST_SPACING)
        for state in self.states:
            state.levels[:] = max(high, median + _LEAST_SPACING / 2) + spacing * LEVELS

    def _adapt_effort(self, correlation: float) -> None:
        """The renewal rate does not show where a chain sticks, or is slow to wander."""
        change = math.log(_AUTOCORRELATION) / math.log(min(max(correlation, 0.01), 0.99))
        for state in self.states:
            state.effort[0] = min(max(state.effort[0] * min(change, _MOST_GROWTH), 1), _MOST_EFFORT)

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
