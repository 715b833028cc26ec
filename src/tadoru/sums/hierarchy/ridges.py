"""Moves along the ridges of a posterior, where precise totals fix sums of items but not the items.

One item at a time would crawl there. Within a block of such *stiff* items, the moves follow
conjugate directions: in each, one item changes and the others make up for it as best they can.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import reverse_cuthill_mckee

from tadoru.arrays import Floats, Ints, Rows, offsets_of
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.compiled.lanes import Lanes, filled, load, store, uniform, where
from tadoru.mcmc.lanes import accepts, add, at_least, exp, log, normal
from tadoru.sums.hierarchy.conditional import log_prior
from tadoru.sums.hierarchy.design import Design, as_matrix, joined, weighted
from tadoru.sums.hierarchy.state import Priors, State, prior_of

_STIFF = 10.0  # an item's precision from the data over that from its prior
_BLOCK = 400  # items; the work of finding directions grows as its square
_LEAST_GAIN = 4.0  # in variance along a direction, over that of its item alone
_NEGLIGIBLE = 0.01  # share of a direction's curvature, for an item that is then left out of it
_MOST_ENTRIES, _MOST_ENTRIES_PER_USE = 2_000_000, 4
_TRIES = 3
_WIDEST_STEP, _STEP_RANGE = 3.0, 1.5  # in sds; and on the log scale, below that


class Ridges(NamedTuple):
    """Each direction has a row in both, and is about one posterior sd long."""

    first: Ints  # (terms + 1,)
    items: Rows  # the changes in the items' costs
    totals: Rows  # and so in the totals' sums


def no_ridges(design: Design) -> Ridges:
    return Ridges(np.zeros_like(design.layout.first_item), joined([]), joined([]))


def find_ridges(design: Design, priors: Priors, state: State) -> Ridges:
    count, first_item = len(design.totals), design.layout.first_item
    uses, room = (
        as_matrix(design.uses, count),
        _MOST_ENTRIES + _MOST_ENTRIES_PER_USE * len(design.uses.columns),
    )
    precisions = state.work.errors[1::2].mean(axis=1, dtype=np.float64)
    multipliers = state.work.multipliers.mean(axis=1).reshape(-1, count)
    counts, items, totals = np.zeros(len(multipliers), np.int64), [], []
    for term, multiplier in enumerate(multipliers):
        own = slice(first_item[term], first_item[term + 1])
        spreads = state.work.costs[own].mean(axis=1, dtype=np.float64) * priors.sds[term]
        whitened = (
            sparse.diags_array(spreads)
            @ uses[own]
            @ sparse.diags_array(multiplier * np.sqrt(precisions))
        )
        for block in _blocks(whitened.tocsr(), spreads):
            if room > 0:
                changes = sparse.csr_array(_directions(whitened[block]) * spreads[block])
                changes = sparse.csr_array(
                    (changes.data, block[changes.indices], changes.indptr),
                    (changes.shape[0], len(spreads)),
                )
                items.append(weighted(changes, first_item[term]))
                totals.append(weighted(as_matrix(weighted(changes), len(spreads)) @ uses[own]))
                counts[term] += changes.shape[0]
                room -= len(totals[-1].columns) + 20 * changes.nnz
    return Ridges(offsets_of(counts), joined(items), joined(totals))


def _blocks(whitened: Any, spreads: Floats) -> list[Ints]:
    """Of stiff items that share totals. In each, those with the most room come first."""
    stiff = np.flatnonzero(whitened.multiply(whitened).sum(axis=1) > _STIFF)
    if len(stiff) > _BLOCK:
        stiff = stiff[
            reverse_cuthill_mckee(whitened[stiff] @ whitened[stiff].T, symmetric_mode=True)
        ]
    blocks = np.array_split(stiff, len(stiff) // _BLOCK + 1)
    return [block[np.argsort(-spreads[block], kind="stable")] for block in blocks if len(block) > 1]


def _directions(whitened: Any) -> Floats:
    """The rows of the inverse of the precision's Cholesky factor that are worth following."""
    precision = (whitened @ whitened.T).toarray() + np.eye(whitened.shape[0])
    factor, alone = np.linalg.cholesky(precision), np.diag(precision)
    worthwhile = alone > _LEAST_GAIN * np.diag(factor) ** 2
    directions: Floats = solve_triangular(factor, np.eye(len(factor)), lower=True)[worthwhile]
    directions[directions**2 * alone < _NEGLIGIBLE] = 0
    return directions


@hot_kernel
def _prior_gain(
    ridges: Ridges, priors: Priors, state: State, term: int, ridge: int, step: Lanes
) -> Lanes:
    """In the log density of the costs, which is their effects' less the Jacobian."""
    gain = filled(0.0)
    for k in range(ridges.items.offsets[ridge], ridges.items.offsets[ridge + 1]):
        item = ridges.items.columns[k]
        ratio = 1 + step * ridges.items.weights[k] / load(state.work.costs, item)
        effect, change = load(state.effects, item), log(at_least(ratio, 1e-30))
        centre, sd = prior_of(priors, term, load(state.is_outlying, item))
        gain += log_prior(effect + change, centre, sd) - log_prior(effect, centre, sd) - change
        gain = where(ratio > 0, gain, -np.inf)
    return gain


@kernel
def follow_ridges(ridges: Ridges, priors: Priors, state: State, term: int) -> None:
    """By random-walk Metropolis. The likelihood is normal along a direction, so tries are cheap."""
    items, totals, errors, stream = (
        ridges.items,
        ridges.totals,
        state.work.term_errors,
        state.work.stream,
    )
    for ridge in range(ridges.first[term], ridges.first[term + 1]):
        gradient, curvature, moved, density = filled(0.0), filled(0.0), filled(0.0), filled(0.0)
        for k in range(totals.offsets[ridge], totals.offsets[ridge + 1]):
            scaled = totals.weights[k] * load(errors, 2 * totals.columns[k] + 1)
            gradient += scaled * load(errors, 2 * totals.columns[k])
            curvature += scaled * totals.weights[k]
        for _ in range(_TRIES):
            trial = moved + _WIDEST_STEP * exp(-_STEP_RANGE * uniform(stream)) * normal(stream)
            proposed = trial * (gradient - 0.5 * curvature * trial)
            proposed += _prior_gain(ridges, priors, state, term, ridge, trial)
            accepted = accepts(stream, proposed - density)
            moved, density = where(accepted, trial, moved), where(accepted, proposed, density)
        for k in range(items.offsets[ridge], items.offsets[ridge + 1]):
            item = items.columns[k]
            ratio = 1 + moved * items.weights[k] / load(state.work.costs, item)
            add(state.effects, item, log(ratio))
            store(state.work.costs, item, load(state.work.costs, item) * ratio)
        for k in range(totals.offsets[ridge], totals.offsets[ridge + 1]):
            add(errors, 2 * totals.columns[k], -totals.weights[k] * moved)
