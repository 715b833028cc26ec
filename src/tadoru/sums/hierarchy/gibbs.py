"""The Gibbs sweep.

The log of an expected total is taken as linear about an *anchor*, its own mean in warm-up. Given
the noise's precisions, the likelihood is then normal in any one level's multiplier, and two sums
over the totals that the level reaches describe it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.metropolis import ONE_DIMENSIONAL_ACCEPTANCE, adapt_step_size, metropolis_accepts
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.model import FIRST_PART, SECOND_PART, WHOLE_TOTAL
from tadoru.sums.hierarchy.noise import LARGEST_STEP, draw_noise

_LEAST_SD = 1e-4
_SD_STEPS = 4  # each costs a few operations, whatever the number of levels
_REBALANCE_EVERY = 2
_MOST_SHRINKS = 100


class State(NamedTuple):
    effects: Floats  # (levels,)
    sds: Floats  # (factors,)
    noise: Floats
    steps: Floats  # for each factor's sd, and then each noise parameter
    anchors: Floats  # (totals,): logs


class Work(NamedTuple):
    """What follows from a state, and room to work in."""

    parts: Floats  # (2, items)
    sums: Floats  # (totals,): of the items, before the effects on whole totals
    expected: Floats  # (totals,)
    residuals: Floats  # (totals,)
    precisions: Floats  # (totals,)
    scratch: Floats  # (totals,): zero between uses
    shares: Floats  # what each level of one factor adds to each total that it reaches
    ratios: Floats  # (levels,): how far each multiplier has moved since `shares` were taken
    stretches: Floats  # (levels,): and how far it is proposed to have moved


@hot_kernel
def _centre(design: Design, state: State, factor: int) -> float:
    return float(-0.5 * state.sds[factor] ** 2 * design.learnt[factor])


@kernel
def work_out(design: Design, effects: Floats) -> Work:
    count, parts = len(design.log_totals), design.base.copy()
    sums, expected, ratios = np.zeros(count), np.ones(count), np.empty(len(effects))
    members, reach, uses, most = design.members, design.reach, design.uses, 0
    for factor in range(len(design.target)):
        first, last = design.first_level[factor], design.first_level[factor + 1]
        most = max(most, int(np.int64(reach.offsets[last] - reach.offsets[first])))
        for level in range(first, last):
            multiplier = math.exp(effects[level])
            for k in range(members.offsets[level], members.offsets[level + 1]):
                parts[design.target[factor], members.columns[k]] *= multiplier
            if design.target[factor] == WHOLE_TOTAL:
                for k in range(reach.offsets[level], reach.offsets[level + 1]):
                    expected[reach.columns[k]] *= multiplier
    for item in range(parts.shape[1]):
        cost = parts[0, item] + parts[1, item]
        for k in range(uses.offsets[item], uses.offsets[item + 1]):
            sums[uses.columns[k]] += cost * uses.weights[k]
    for i in range(count):
        expected[i] *= sums[i]
    spare = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(most)
    return Work(parts, sums, expected, *spare, ratios, ratios.copy())


@hot_kernel
def _draw_effect(
    rng: Generator, effect: float, centre: float, sd: float, pull: float, precision: float
) -> tuple[float, float]:
    """Draw from Normal(centre, sd) times exp(pull * c - precision * c^2 / 2).

    Here c = exp(new - effect) - 1. Elliptical slice sampling (Murray, Adams and MacKay, 2010),
    after one try straight from the prior, which mostly succeeds. Returns the new effect and c.
    """
    floor = -rng.standard_exponential()
    new = centre + sd * rng.standard_normal()
    low, high, other = 0.0, 0.0, 0.0
    for attempt in range(_MOST_SHRINKS):
        change = math.exp(new - effect) - 1
        if change * (pull - 0.5 * precision * change) > floor:
            return new, change
        if attempt == 0:
            other, angle = sd * rng.standard_normal(), 2 * math.pi * rng.random()
            low, high = angle - 2 * math.pi, angle
        else:
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = low + (high - low) * rng.random()
        new = centre + (effect - centre) * math.cos(angle) + other * math.sin(angle)
    return effect, 0.0


@hot_kernel
def _add_to_scratch(design: Design, work: Work, level: int, multiple: float) -> None:
    """Add a multiple of what a level's items add to each total."""
    members, uses, target = design.members, design.uses, design.target[design.factor_of[level]]
    for m in range(members.offsets[level], members.offsets[level + 1]):
        item = members.columns[m]
        cost = multiple * work.parts[target, item]
        for k in range(uses.offsets[item], uses.offsets[item + 1]):
            work.scratch[uses.columns[k]] += cost * uses.weights[k]


@hot_kernel
def _draw_levels(rng: Generator, design: Design, state: State, work: Work, factor: int) -> None:
    reach, centre = design.reach, _centre(design, state, factor)
    source = work.expected if design.target[factor] == WHOLE_TOTAL else work.scratch
    origin = reach.offsets[design.first_level[factor]]
    for level in range(design.first_level[factor], design.first_level[factor + 1]):
        _add_to_scratch(design, work, level, 1.0)
        pull, precision = 0.0, 0.0
        for k in range(reach.offsets[level], reach.offsets[level + 1]):
            i = reach.columns[k]
            share = source[i]
            work.shares[k - origin], work.scratch[i] = share, 0.0
            pull += share * work.precisions[i] * work.residuals[i]
            precision += share * work.precisions[i] * share
        state.effects[level], change = _draw_effect(
            rng, state.effects[level], centre, state.sds[factor], pull, precision
        )
        work.ratios[level] = 1 + change
        for k in range(reach.offsets[level], reach.offsets[level + 1]):
            work.residuals[reach.columns[k]] -= change * work.shares[k - origin]


@kernel
def _draw_blocks(rng: Generator, design: Design, state: State, work: Work) -> None:
    """Draw every local level. A block's items share no total, so each has its own two sums."""
    members, uses, levels = design.members, design.uses, design.local_levels
    count = work.parts.shape[1]
    pulls, precisions, moves = np.empty(count), np.empty(count), np.zeros(count)
    for block in range(len(design.first_item) - 1):
        items = range(design.first_item[block], design.first_item[block + 1])
        for item in items:
            pull, precision = 0.0, 0.0
            for k in range(uses.offsets[item], uses.offsets[item + 1]):
                weighted = uses.weights[k] * work.precisions[uses.columns[k]]
                pull += weighted * work.residuals[uses.columns[k]]
                precision += weighted * uses.weights[k]
            pulls[item], precisions[item] = pull, precision
        for place in range(levels.offsets[block], levels.offsets[block + 1]):
            level = levels.columns[place]
            factor = design.factor_of[level]
            target, pull, precision = design.target[factor], 0.0, 0.0
            for m in range(members.offsets[level], members.offsets[level + 1]):
                item = members.columns[m]
                pull += work.parts[target, item] * pulls[item]
                precision += work.parts[target, item] ** 2 * precisions[item]
            centre, sd = _centre(design, state, factor), state.sds[factor]
            state.effects[level], change = _draw_effect(
                rng, state.effects[level], centre, sd, pull, precision
            )
            for m in range(members.offsets[level], members.offsets[level + 1]):
                item = members.columns[m]
                move = change * work.parts[target, item]
                work.parts[target, item] += move
                pulls[item] -= move * precisions[item]
                moves[item] += move
        for item in items:
            for k in range(uses.offsets[item], uses.offsets[item + 1]):
                work.residuals[uses.columns[k]] -= moves[item] * uses.weights[k]


@hot_kernel
def _log_prior_of_log_sd(sd: float, scale: float) -> float:
    return math.log(sd) - 0.5 * (sd / scale) ** 2 if sd > _LEAST_SD else -math.inf


@hot_kernel
def _stretch(
    rng: Generator, design: Design, state: State, work: Work, factor: int, tuning: float
) -> None:
    """Move a factor's sd and all its effects together, as if they were not centred.

    With _draw_sd, this is the interweaving of Yu and Meng (2011).
    """
    reach, sd, scale = design.reach, state.sds[factor], design.prior_sd[factor]
    first, last = design.first_level[factor], design.first_level[factor + 1]
    stretch = math.exp(state.steps[factor] * rng.standard_normal())
    shift, origin = 0.5 * sd * sd * stretch * (1 - stretch), reach.offsets[first]
    for level in range(first, last):
        ratio = work.ratios[level] * math.exp((stretch - 1) * state.effects[level] + shift)
        work.stretches[level], change = ratio, ratio - work.ratios[level]
        if design.local[factor]:
            _add_to_scratch(design, work, level, change)
        for k in range(reach.offsets[level], reach.offsets[level + 1]):
            work.scratch[reach.columns[k]] += change * work.shares[k - origin]
    gain = _log_prior_of_log_sd(sd * stretch, scale) - _log_prior_of_log_sd(sd, scale)
    for i in range(len(work.scratch)):
        gain += work.precisions[i] * work.scratch[i] * (work.residuals[i] - 0.5 * work.scratch[i])
    accepted = metropolis_accepts(rng, gain)
    step_size = adapt_step_size(state.steps[factor], accepted, ONE_DIMENSIONAL_ACCEPTANCE, tuning)
    state.steps[factor] = min(step_size, LARGEST_STEP)
    if accepted:
        state.sds[factor] *= stretch
        for level in range(first, last):
            state.effects[level] = stretch * state.effects[level] + shift
            work.ratios[level] = work.stretches[level]
        for i in range(len(work.scratch)):
            work.residuals[i] -= work.scratch[i]
    for i in range(len(work.scratch)):
        work.scratch[i] = 0.0


@kernel
def _visit(
    rng: Generator, design: Design, state: State, work: Work, factor: int, tuning: float
) -> None:
    """Draw one factor given the data, and bring what it multiplies up to date."""
    for level in range(design.first_level[factor], design.first_level[factor + 1]):
        work.ratios[level] = 1.0
    if not design.local[factor]:
        _draw_levels(rng, design, state, work, factor)
    if design.learnt[factor]:
        _stretch(rng, design, state, work, factor, tuning)
    target = design.target[factor]
    rows = design.reach if target == WHOLE_TOTAL else design.members
    multiplied = work.expected if target == WHOLE_TOTAL else work.parts[target]
    for level in range(design.first_level[factor], design.first_level[factor + 1]):
        for k in range(rows.offsets[level], rows.offsets[level + 1]):
            multiplied[rows.columns[k]] *= work.ratios[level]


@kernel
def _rebalance(rng: Generator, design: Design, state: State, work: Work) -> None:
    """Scale up one part of every item and scale down the other, as the data can hardly tell.

    The likelihood is normal along this line, so it is the proposal, and the prior decides.
    """
    second, first, cross = work.scratch, 0.0, 0.0
    _add_to_scratch(design, work, design.first_level[SECOND_PART], 1.0)
    for i in range(len(second)):
        own = work.sums[i] - work.residuals[i] - second[i]
        first += work.precisions[i] * own * own
        cross += work.precisions[i] * own * second[i]
    pull, precision = 0.0, 0.0
    for i in range(len(second)):
        second[i] -= cross / first * (work.sums[i] - work.residuals[i] - second[i])
        pull += work.precisions[i] * second[i] * work.residuals[i]
        precision += work.precisions[i] * second[i] ** 2
    move = pull / precision + rng.standard_normal() / math.sqrt(precision)
    ratios, gain = (1 - move * cross / first, 1 + move), 0.0
    for part in (FIRST_PART, SECOND_PART):
        effect, step = state.effects[design.first_level[part]], math.log(ratios[part])
        gain -= step * (1 + (effect + step / 2) / state.sds[part] ** 2)
    accepted = metropolis_accepts(rng, gain)  # never if a ratio is negative, and gain NaN
    for i in range(len(second)):
        work.residuals[i] -= move * second[i] if accepted else 0.0
        second[i] = 0.0
    for part in range(2 * accepted):
        state.effects[design.first_level[part]] += math.log(ratios[part])
        for item in range(work.parts.shape[1]):
            work.parts[part, item] *= ratios[part]


@hot_kernel
def _draw_sd(rng: Generator, design: Design, state: State, factor: int) -> None:
    """Draw a factor's sd given its effects."""
    first, last = design.first_level[factor], design.first_level[factor + 1]
    count, squares, density = last - first, 0.0, -math.inf
    for level in range(first, last):
        squares += state.effects[level] ** 2
    for step in range(_SD_STEPS + 1):  # the first only finds the present density
        move = min(step, 1) * 1.7 / math.sqrt(count + 1) * rng.standard_normal()
        sd = state.sds[factor] * math.exp(move)
        proposed = _log_prior_of_log_sd(sd, design.prior_sd[factor])
        proposed -= count * (math.log(sd) + sd * sd / 8) + squares / (2 * sd * sd)
        if metropolis_accepts(rng, proposed - density):
            state.sds[factor], density = sd, proposed


@kernel
def _trade(rng: Generator, design: Design, state: State) -> None:
    """Move along each direction that only the prior can see."""
    effects = state.effects
    centres, precisions = np.empty(len(effects)), np.empty(len(effects))
    for factor in range(len(design.target)):
        for level in range(design.first_level[factor], design.first_level[factor + 1]):
            centres[level] = _centre(design, state, factor)
            precisions[level] = 1 / state.sds[factor] ** 2
    up, down = design.raised, design.lowered  # each array in `sides` costs a reference count
    sides = (1.0, up.offsets, up.columns), (-1.0, down.offsets, down.columns)
    for trade in range(len(up.offsets) - 1):
        pull, precision = 0.0, 0.0
        for sign, offsets, levels in sides:
            for k in range(offsets[trade], offsets[trade + 1]):
                level = levels[k]
                pull += sign * precisions[level] * (centres[level] - effects[level])
                precision += precisions[level]
        move = pull / precision + rng.standard_normal() / math.sqrt(precision)
        for sign, offsets, levels in sides:
            for k in range(offsets[trade], offsets[trade + 1]):
                effects[levels[k]] += sign * move


@kernel
def _aim(
    rng: Generator, design: Design, state: State, work: Work, following: float, tuning: float
) -> None:
    """Draw the noise, and set each total's residual and precision on the totals' own scale."""
    count = len(design.log_totals)
    errors, log_sizes, anchors = np.empty(count), np.empty(count), np.empty(count)
    for i in range(count):
        if following:
            state.anchors[i] += following * (math.log(work.expected[i]) - state.anchors[i])
        anchors[i], log_sizes[i] = math.exp(state.anchors[i]), state.anchors[i] - design.log_typical
        errors[i] = design.log_totals[i] - state.anchors[i] + 1 - work.expected[i] / anchors[i]
    steps = state.steps[len(state.sds) :]
    precisions = draw_noise(
        rng, state.noise, design.noise_directions, steps, tuning, errors, log_sizes, design.traits
    )
    for i in range(count):
        work.residuals[i] = errors[i] * anchors[i]
        work.precisions[i] = precisions[i] / anchors[i] ** 2


@hot_kernel
def _enter_items(work: Work) -> None:
    """Divide out the effects on whole totals, which `expected` holds until _leave_items."""
    for i in range(len(work.sums)):
        work.expected[i] /= work.sums[i]
        work.residuals[i] /= work.expected[i]
        work.precisions[i] *= work.expected[i] ** 2
        work.sums[i] += work.residuals[i]


@hot_kernel
def _leave_items(work: Work) -> None:
    for i in range(len(work.sums)):
        work.sums[i] -= work.residuals[i]
        work.expected[i] *= work.sums[i]


@kernel
def run_sweeps(
    rng: Generator,
    design: Design,
    state: State,
    first: int,
    count: int,
    following: float,
    tuning: float,
) -> Floats:
    """Advance `state` by the sweeps numbered from `first`, and return the expected totals.

    In a sweep the anchors move by the share `following` of the way to the expected totals, and
    the steps' sizes adapt at the rate `tuning`. Both are zero once warm-up is over.
    """
    work = work_out(design, state.effects)
    for sweep in range(first, first + count):
        _aim(rng, design, state, work, following, tuning)
        for on_totals in (True, False):
            for factor in range(len(design.target)):
                due = (sweep + factor) % design.every[factor] == 0
                if due and (design.target[factor] == WHOLE_TOTAL) == on_totals:
                    _visit(rng, design, state, work, factor, tuning)
            if on_totals:
                _enter_items(work)
                _draw_blocks(rng, design, state, work)
        if design.two_parts and sweep % _REBALANCE_EVERY == 0:
            _rebalance(rng, design, state, work)
        _leave_items(work)
        _trade(rng, design, state)
        for factor in range(len(design.target)):
            if design.learnt[factor]:
                _draw_sd(rng, design, state, factor)
    return work.expected
