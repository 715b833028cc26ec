"""The state of eight chains, one in each lane, and what follows from it."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import LaneArray, Lanes, filled, lane_array, load, store, where
from tadoru.mcmc.lanes import Stream, add, exp, multiply
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.model import EVERY_TERM, ON_TOTALS, OUTLYING_SD, SLOPE
from tadoru.sums.hierarchy.noise import COMPONENTS

SCORE, INFORMATION, OUTLYING, PER_FACTOR = 0, 1, 2, 3  # rows of Tallies.factors
MEAN, SCALE_SCORE, IS_ORDINARY, PER_TOTAL = 0, 1, 2, 3  # rows of Tallies.totals


class Priors(NamedTuple):
    """What all chains share, and warm-up changes."""

    sds: Floats  # (factors,)
    centres: Floats  # (factors,)
    outlying: Floats  # (factors,): the chance that an effect is
    coefficient_sds: Floats
    components: Floats  # of the noise; see noise.components
    scales: Floats  # (totals,): the noise's
    references: Floats  # (totals,): the means at which those were worked out


class Work(NamedTuple):
    """What follows from a state, and room to work in. Row t * totals + i is term t of total i."""

    stream: Stream
    costs: LaneArray  # (items,)
    sums: LaneArray  # (terms * totals,): of the items' costs
    multipliers: LaneArray  # (terms * totals,): of those sums, from the effects on totals
    # Given the noise's components, each total is normal. Row 2i is its residual, and 2i + 1 its
    # precision: in `errors` on the totals' scale, and in `term_errors` on that of one term's sums.
    errors: LaneArray
    term_errors: LaneArray
    shares: LaneArray  # (totals,): zero between uses
    touched: Ints  # (totals + 1,): room for a list of them
    marks: Ints  # (totals,): zero between uses


class Tallies(NamedTuple):
    """Sums over sweeps, from which warm-up estimates the hyperparameters."""

    factors: LaneArray
    totals: LaneArray
    noise: LaneArray  # see NoiseModel.improved


class State(NamedTuple):
    effects: LaneArray  # (levels,)
    is_outlying: LaneArray  # (levels,): 1 or 0
    coefficients: LaneArray
    work: Work
    tallies: Tallies


def new_state(design: Design, stream: Stream) -> State:
    layout, count = design.layout, len(design.totals)
    levels, by_term = len(layout.factor_of), (len(layout.first_item) - 1) * count
    work = Work(
        stream,
        costs=lane_array(len(design.base)),
        sums=lane_array(by_term),
        multipliers=lane_array(by_term),
        errors=lane_array(2 * count),
        term_errors=lane_array(2 * count),
        shares=lane_array(count),
        touched=np.zeros(count + 1, np.uint32),
        marks=np.zeros(count, np.uint8),
    )
    rows = PER_FACTOR * len(layout.kinds), PER_TOTAL * count, 3 * COMPONENTS
    tallies = Tallies(*map(lane_array, rows))
    return State(
        lane_array(levels), lane_array(levels), lane_array(len(design.offsets)), work, tallies
    )


def forked(design: Design, state: State, stream: Stream) -> State:
    """A state in the same place, which will go its own way."""
    fork = new_state(design, stream)
    fork.effects[:], fork.is_outlying[:], fork.coefficients[:] = state[:3]
    work_out(design, fork)
    return fork


@hot_kernel
def prior_of(priors: Priors, factor: int, is_outlying: Lanes) -> tuple[Lanes, Lanes]:
    """An effect's prior mean and sd."""
    chosen = is_outlying > 0
    centre = where(chosen, -0.5 * OUTLYING_SD**2, priors.centres[factor])
    return centre, where(chosen, OUTLYING_SD, priors.sds[factor])


@hot_kernel
def terms_of(design: Design, factor: int) -> tuple[int, int]:
    """The first term that a factor multiplies, and the one after its last."""
    term = design.layout.terms[factor]
    return (0, len(design.layout.first_item) - 1) if term == EVERY_TERM else (term, term + 1)


@hot_kernel
def mean_of(design: Design, state: State, total: int) -> Lanes:
    mean, count = filled(0.0), len(design.totals)
    for row in range(total, len(state.work.sums), count):
        mean += load(state.work.sums, row) * load(state.work.multipliers, row)
    for k in range(len(design.offsets)):
        mean += design.offsets[k, total] * load(state.coefficients, k)
    return mean


@kernel
def work_out(design: Design, state: State) -> None:
    """Set the costs, sums and multipliers afresh from the effects."""
    layout, members, uses, work = design.layout, design.members, design.uses, state.work
    count = len(design.totals)
    for item in range(len(design.base)):
        store(work.costs, item, design.base[item] * exp(load(state.effects, item)))
    for row in range(len(work.sums)):
        store(work.sums, row, 0.0)
        store(work.multipliers, row, 1.0)
    for level in range(len(design.base), len(layout.factor_of)):
        factor, multiplier = layout.factor_of[level], exp(load(state.effects, level))
        first, last = terms_of(design, factor)
        for k in range(members.offsets[level], members.offsets[level + 1]):
            if layout.kinds[factor] == SLOPE:
                multiplier = exp(design.covariate[members.columns[k]] * load(state.effects, level))
            if layout.kinds[factor] != ON_TOTALS:
                multiply(work.costs, members.columns[k], multiplier)
                continue
            for term in range(first, last):
                multiply(work.multipliers, term * count + members.columns[k], multiplier)
    for term in range(len(layout.first_item) - 1):
        for item in range(layout.first_item[term], layout.first_item[term + 1]):
            cost = load(work.costs, item)
            for k in range(uses.offsets[item], uses.offsets[item + 1]):
                add(work.sums, term * count + uses.columns[k], uses.weights[k] * cost)
