"""Normal approximations of the distinct modes that the chains found while they explored."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.mcmc.constraints import ANGLE
from tadoru.mcmc.density.adaptive.modes import log_mass_around
from tadoru.mcmc.density.adaptive.space import free_points, nearest
from tadoru.mcmc.density.adaptive.state import State
from tadoru.mcmc.density.steps.step import Window
from tadoru.mcmc.density.transport.mixtures import NEGLIGIBLE_LOG_MASS
from tadoru.mcmc.metropolis import WALK_STEP

# Squared distances within which two candidates are one, over a draw's typical one from the centre.
_SAME_TOP, _SAME_BULK = 0.25, 4.0
_FEW_MISSED = 0.3  # modes, on average
_SPIKE, _NOTABLE_LOG_MASS = 10.0, -6.0  # how many times as far by its own measure; its least mass


class Candidate(NamedTuple):
    log_mass: float
    centre: Floats
    factor: Floats  # of the covariance
    start: Floats  # a point that is known to be possible
    chains: list[int]  # that wandered here. With none, it is from a climb to the top


def _of_chain(window: Window, chain: int) -> list[Candidate]:
    """Its modes; and where it stands, if it has not moved to one."""
    state: State = window.memories[chain]
    modes, size, found = state.modes, len(state.axis_steps), []
    for m in range(modes.found[0]):
        top = modes.points[m].copy()
        found.append(Candidate(modes.log_masses[m], top, modes.axes[m].T, top, []))
    if not state.at_a_mode[0]:
        sds, here = state.axis_steps / WALK_STEP, state.current.free.copy()
        height = window.log_densities[chain, -1] + state.current.log_jacobian[0]
        log_mass = log_mass_around(height, np.log(sds).sum(), size)
        found.append(Candidate(log_mass, here, np.diag(sds), here, [chain]))
    return found


def _centre_angles(states: list[State], candidates: list[Candidate]) -> None:
    """Cut each circle in the widest gap between the candidates."""
    space = states[0].space
    for k in np.flatnonzero(space.kinds == ANGLE).tolist():
        period = space.high[k] - space.low[k]
        angles = np.sort([one.centre[k] % period for one in candidates])
        gaps = np.diff(angles, append=angles[0] + period)
        middle = angles[gaps.argmax()] + (gaps.max() + period) / 2
        for one in candidates:
            one.centre[k] = nearest(space, k, one.centre[k], middle)
        for state in states:
            state.space.middles[k] = middle


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Without those that are well inside an earlier one, unless they are a spike on it."""
    kept: list[tuple[Candidate, Floats]] = []
    inverses = np.linalg.pinv([one.factor for one in candidates], rtol=0)
    for one, own in zip(candidates, inverses, strict=True):
        for other, whiten in kept:
            gap = one.centre - other.centre
            near = (4 + len(gap)) * (_SAME_BULK if one.chains or other.chains else _SAME_TOP)
            spike = one.log_mass > other.log_mass + _NOTABLE_LOG_MASS
            spike &= float(((own @ gap) ** 2).sum()) > _SPIKE * near
            if ((whiten @ gap) ** 2).sum() < near and not spike:
                other.chains.extend(one.chains if other.chains else [])
                break
        else:
            kept.append((one, own))
    return [one for one, _ in kept]


def _from_draws(one: Candidate, window: Window) -> Candidate:
    """Its chains' later draws know the centre better, and the spreads where those are wider."""
    draws = window.draws[one.chains, window.draws.shape[1] // 2 :]
    free, _ = free_points(window.memories[0].space, np.vstack(list(draws)), window.rng)
    sds = np.maximum(free.std(axis=0), np.diagonal(one.factor) / 2)
    return one._replace(centre=free.mean(axis=0), factor=np.diag(sds))


def find_candidates(window: Window, alone: bool) -> list[Candidate]:
    """From the largest down. Beside other steps, only the masses of one chain can be compared."""
    found = []
    for chain in range(len(window.memories)):
        own = _of_chain(window, chain)
        origin = 0.0 if alone else max(one.log_mass for one in own)
        found += [one._replace(log_mass=one.log_mass - origin) for one in own]
    found.sort(key=lambda one: -one.log_mass)
    least = found[0].log_mass + NEGLIGIBLE_LOG_MASS - len(found[0].centre) / 4  # they are rough
    found = found[:1] + [one for one in found[1:] if one.log_mass > least]
    _centre_angles(window.memories, found)
    return [_from_draws(one, window) if one.chains else one for one in _distinct(found)]


def may_have_missed_modes(states: list[State], distinct: int) -> bool:
    """If a chain ran out of room; or if each found so few of them that all could well miss one."""
    counts = [state.modes.found[0] for state in states]
    missed = max(1 - sum(counts) / (len(states) * distinct), 0.0) ** len(states)
    return bool(max(counts) == len(states[0].modes.points) or distinct * missed > _FEW_MISSED)
