"""What a chain remembers for the default step."""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.mcmc.density.adaptive.climbing import Climb, empty_climb
from tadoru.mcmc.density.adaptive.modes import MOST_MODES, Modes, no_modes
from tadoru.mcmc.density.adaptive.space import Space

MOST_COMPONENTS = 4 * MOST_MODES
LEVELS = np.array([0, 1, 2.5, 5, 10])  # in the spacing of the first two


class Point(NamedTuple):
    free: Floats
    normal: Floats  # what `component` maps to it
    component: Ints  # this and the next two hold one number each
    log_jacobian: Floats
    log_mixture: Floats  # the mixture's log density


class Schedule(NamedTuple):
    """What warm-up has decided at its last pause. Each holds one number."""

    thin: Ints  # in warm-up, the step moves once for each draw
    exploring_until: Ints  # the iteration
    dispersing: Ints  # whether the chain must first move away from the others
    probe_calls: Ints  # that the search for other modes may make without finding one
    moves: Ints  # in a transition; or in warm-up 0, to follow the renewal rate
    jumping: Ints  # whether a move may go to another component
    walking: Ints  # whether every move is a random walk's
    fit_from: Ints  # the first draw that is still of use for fitting
    settled: Ints  # whether the chains mixed well, when that was last seen to
    crowded: Ints  # whether the search may have missed some of many modes
    tuned: Ints  # whether there has been a warm-up


class State(NamedTuple):
    space: Space
    schedule: Schedule
    current: Point
    proposed: Point
    last_seen: Floats  # the block's entries, when `current` was worked out
    work: Floats  # (2, coordinate)
    axis_steps: Floats
    step_size: Floats  # (1,)
    renewal_rate: Floats  # (1,): the share of z that a move draws afresh, on average
    effort: Floats  # (1,): how many times over a transition should renew z
    next_coordinate: Ints  # (1,)
    levels: Floats  # of the log weight, above which there are ever more random walks
    highest_level: Ints  # (1,): that the chain has reached since the last fit
    visits: Ints  # to each component, since warm-up
    climb: Climb
    modes: Modes
    fruitless_calls: Ints  # (1,): since it last found one
    at_a_mode: Ints  # (1,): whether the chain moved to the one that it first climbed to


def _point(size: int) -> Point:
    return Point(np.zeros(size), np.zeros(size), np.zeros(1, np.int64), np.zeros(1), np.zeros(1))


def first_state(space: Space, entries: int) -> State:
    size = len(space.places)
    return State(
        space,
        Schedule(*np.zeros((len(Schedule._fields), 1), np.int64)),
        _point(size),
        _point(size),
        last_seen=np.full(entries, math.nan),
        work=np.zeros((2, size)),
        axis_steps=np.ones(size),
        step_size=np.ones(1),
        renewal_rate=np.ones(1),
        effort=np.ones(1),
        next_coordinate=np.zeros(1, np.int64),
        levels=np.full(len(LEVELS), math.inf),
        highest_level=np.zeros(1, np.int64),
        visits=np.zeros(MOST_COMPONENTS, np.int64),
        climb=empty_climb(size),
        modes=no_modes(size),
        fruitless_calls=np.zeros(1, np.int64),
        at_a_mode=np.zeros(1, np.int64),
    )
