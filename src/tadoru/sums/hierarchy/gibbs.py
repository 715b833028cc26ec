"""The steps of a Gibbs sweep that draw random effects.

Given the noise's components, the likelihood is normal in any one level's multiplier, and two sums
over the level's totals describe it.
"""

import numpy as np

from tadoru.arrays import Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import LANES, Lanes, filled, load, prefetch, sqrt, store
from tadoru.mcmc.lanes import add, multiply, normal
from tadoru.sums.hierarchy.conditional import draw_effect
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.state import Priors, State, prior_of, terms_of

_INTERCEPT_PASSES = 30  # the terms nearly stand in for each other, and a pass reads no data
_AHEAD = 24  # entries; a large problem would otherwise spend most of its time waiting for memory


@hot_kernel
def _ahead(columns: Ints, entry: int) -> int:
    return int(columns[min(int(entry) + _AHEAD, len(columns) - 1)])


@kernel
def draw_on_totals(design: Design, priors: Priors, state: State, factor: int) -> None:
    members, work, count = design.members, state.work, len(design.totals)
    first, last = terms_of(design, factor)
    for level in range(design.layout.first_level[factor], design.layout.first_level[factor + 1]):
        gradient, curvature = filled(0.0), filled(0.0)
        for k in range(members.offsets[level], members.offsets[level + 1]):
            i, share, later = members.columns[k], filled(0.0), _ahead(members.columns, k)
            prefetch(work.errors, 2 * later)
            for term in range(first, last):
                prefetch(work.sums, term * count + later)
                prefetch(work.multipliers, term * count + later)
                share += load(work.sums, term * count + i) * load(
                    work.multipliers, term * count + i
                )
            store(work.shares, i, share)
            weighted = share * load(work.errors, 2 * i + 1)
            gradient += weighted * load(work.errors, 2 * i)
            curvature += weighted * share
        change = draw_effect(priors, state, factor, level, gradient, curvature)
        for k in range(members.offsets[level], members.offsets[level + 1]):
            i = members.columns[k]
            add(work.errors, 2 * i, (0 - change) * load(work.shares, i))
            store(work.shares, i, 0.0)
            for term in range(first, last):
                multiply(work.multipliers, term * count + i, 1 + change)


@hot_kernel
def _regressor(design: Design, state: State, k: int, total: int) -> Lanes:
    """A term's part of a total's mean; or, past the terms, an offset."""
    terms, row = len(design.layout.first_item) - 1, k * len(design.totals) + total
    if k < terms:
        return load(state.work.sums, row) * load(state.work.multipliers, row)
    return filled(design.offsets[k - terms, total])


@kernel
def draw_intercepts(design: Design, priors: Priors, state: State) -> None:
    """The terms' intercepts and the offsets' coefficients, from their cross-products."""
    work, layout, count = state.work, design.layout, len(design.totals)
    terms = len(layout.first_item) - 1
    size = terms + len(design.offsets)
    products = np.zeros((size * size, LANES), np.float32)
    gradients, moves = np.zeros((size, LANES), np.float32), np.zeros((size, LANES), np.float32)
    for i in range(count):
        for a in range(size):
            weighted = _regressor(design, state, a, i) * load(work.errors, 2 * i + 1)
            add(gradients, a, weighted * load(work.errors, 2 * i))
            for b in range(a + 1):
                add(products, a * size + b, weighted * _regressor(design, state, b, i))
    for _ in range(_INTERCEPT_PASSES if size > 1 else 1):
        for a in range(size):
            gradient, curvature = load(gradients, a), load(products, a * size + a)
            if a < terms:
                now, level = 1 + load(moves, a), layout.first_level[terms + a]
                move = now * draw_effect(
                    priors, state, terms + a, level, now * gradient, now * now * curvature
                )
            else:
                own = 1 / priors.coefficient_sds[a - terms] ** 2
                gradient -= own * load(state.coefficients, a - terms)
                move = (gradient + sqrt(curvature + own) * normal(work.stream)) / (curvature + own)
                add(state.coefficients, a - terms, move)
            add(moves, a, move)
            for b in range(size):
                add(gradients, b, (0 - move) * load(products, max(a, b) * size + min(a, b)))
    for i in range(count):
        for a in range(size):
            add(work.errors, 2 * i, (0 - load(moves, a)) * _regressor(design, state, a, i))
        for term in range(terms):
            multiply(work.sums, term * count + i, 1 + load(moves, term))
    for term in range(terms):
        for item in range(layout.first_item[term], layout.first_item[term + 1]):
            multiply(work.costs, item, 1 + load(moves, term))


@kernel
def enter_term(state: State, term: int) -> None:
    """Put the residuals and precisions on the scale of this term's sums."""
    work, count = state.work, len(state.work.shares)
    for i in range(count):
        multiplier = load(work.multipliers, term * count + i)
        store(work.term_errors, 2 * i, load(work.errors, 2 * i) / multiplier)
        store(work.term_errors, 2 * i + 1, load(work.errors, 2 * i + 1) * multiplier * multiplier)


@kernel
def leave_term(state: State, term: int) -> None:
    """What has left the residuals since `enter_term` has gone into the term's sums."""
    work, count = state.work, len(state.work.shares)
    for i in range(count):
        multiplier, residual = (
            load(work.multipliers, term * count + i),
            load(work.term_errors, 2 * i),
        )
        add(work.sums, term * count + i, load(work.errors, 2 * i) / multiplier - residual)
        store(work.errors, 2 * i, residual * multiplier)


@kernel
def draw_items(design: Design, priors: Priors, state: State, term: int) -> None:
    """Each item's own effect."""
    uses, errors, costs = design.uses, state.work.term_errors, state.work.costs
    for item in range(design.layout.first_item[term], design.layout.first_item[term + 1]):
        gradient, curvature, cost = filled(0.0), filled(0.0), load(costs, item)
        for k in range(uses.offsets[item], uses.offsets[item + 1]):
            prefetch(errors, 2 * _ahead(uses.columns, k))
            weighted = uses.weights[k] * load(errors, 2 * uses.columns[k] + 1)
            gradient += weighted * load(errors, 2 * uses.columns[k])
            curvature += weighted * uses.weights[k]
        change = draw_effect(priors, state, term, item, cost * gradient, cost * cost * curvature)
        store(costs, item, cost * (1 + change))
        fall = (0 - cost) * change
        for k in range(uses.offsets[item], uses.offsets[item + 1]):
            add(errors, 2 * uses.columns[k], uses.weights[k] * fall)


@kernel
def draw_on_items(design: Design, priors: Priors, state: State, factor: int) -> None:
    members, uses, work, errors = design.members, design.uses, state.work, state.work.term_errors
    for level in range(design.layout.first_level[factor], design.layout.first_level[factor + 1]):
        touched = 0
        for m in range(members.offsets[level], members.offsets[level + 1]):
            item = members.columns[m]
            cost = load(work.costs, item)
            for k in range(uses.offsets[item], uses.offsets[item + 1]):
                i = uses.columns[k]
                add(work.shares, i, uses.weights[k] * cost)
                work.touched[touched] = i  # and kept only if new, with no branch to mispredict
                touched += 1 - work.marks[i]
                work.marks[i] = 1
        gradient, curvature = filled(0.0), filled(0.0)
        for k in range(touched):
            i = work.touched[k]
            weighted = load(work.shares, i) * load(errors, 2 * i + 1)
            gradient += weighted * load(errors, 2 * i)
            curvature += weighted * load(work.shares, i)
        change = draw_effect(priors, state, factor, level, gradient, curvature)
        for k in range(touched):
            i = work.touched[k]
            add(errors, 2 * i, (0 - change) * load(work.shares, i))
            store(work.shares, i, 0.0)
            work.marks[i] = 0
        for m in range(members.offsets[level], members.offsets[level + 1]):
            multiply(work.costs, members.columns[m], 1 + change)


@kernel
def move_in_null_space(design: Design, priors: Priors, state: State) -> None:
    """Draw the position along each direction that only the prior can see."""
    offsets, levels, _ = design.null_moves
    for move in range(0, len(offsets) - 1, 2):
        gradient, curvature = filled(0.0), filled(0.0)
        for side in range(2):
            for k in range(offsets[move + side], offsets[move + side + 1]):
                level = levels[k]
                prefetch(state.effects, _ahead(levels, k))
                prefetch(state.is_outlying, _ahead(levels, k))
                centre, sd = prior_of(
                    priors, design.layout.factor_of[level], load(state.is_outlying, level)
                )
                precision = 1 / (sd * sd)
                gradient += (1 - 2 * side) * precision * (centre - load(state.effects, level))
                curvature += precision
        step = (gradient + sqrt(curvature) * normal(state.work.stream)) / curvature
        for side in range(2):
            for k in range(offsets[move + side], offsets[move + side + 1]):
                add(state.effects, levels[k], (1 - 2 * side) * step)


@kernel
def draw_slope(design: Design, priors: Priors, state: State, factor: int) -> None:
    """Given the items' costs, so that their own effects make up for it."""
    layout, term = design.layout, design.layout.terms[factor]
    level, items = (
        layout.first_level[factor],
        range(layout.first_item[term], layout.first_item[term + 1]),
    )
    curvature = filled(1 / priors.sds[factor] ** 2)
    gradient = curvature * (priors.centres[factor] - load(state.effects, level))
    for item in items:
        centre, sd = prior_of(priors, term, load(state.is_outlying, item))
        weighted = design.covariate[item] / (sd * sd)
        gradient += weighted * (load(state.effects, item) - centre)
        curvature += weighted * design.covariate[item]
    step = (gradient + sqrt(curvature) * normal(state.work.stream)) / curvature
    add(state.effects, level, step)
    for item in items:
        add(state.effects, item, -design.covariate[item] * step)
