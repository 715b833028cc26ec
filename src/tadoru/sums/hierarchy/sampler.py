"""The sweep, as the driver sees it. Each of the driver's chains is eight, in a vector's lanes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import kernel
from tadoru.compiled.lanes import LANES, LaneArray, filled, load, store
from tadoru.mcmc.lanes import add
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.gibbs import (
    draw_intercepts,
    draw_items,
    draw_on_items,
    draw_on_totals,
    draw_slope,
    enter_term,
    leave_term,
    move_in_null_space,
)
from tadoru.sums.hierarchy.mixture import draw_components, jump
from tadoru.sums.hierarchy.model import ON_ITEMS, ON_TOTALS, SLOPE
from tadoru.sums.hierarchy.ridges import Ridges, follow_ridges, no_ridges
from tadoru.sums.hierarchy.state import Priors, State, mean_of, work_out

# A factor on items reads all their totals, and moves little that their own effects do not. So it
# is drawn once in this many sweeps, and null-space moves keep it in step between times.
CYCLE = 4
_FEW_USES = 6  # an item in more totals than this seldom passes for their long stops
_REFRESH_EVERY = 32  # sweeps, before rounding errors add up


class Watched(NamedTuple):
    """What a draw records, so that the chains can be judged."""

    totals: Ints  # the means of these
    sums: Rows  # and these sums of items' costs, at those totals' average multipliers; term by term


class Sweeps:
    """Warm-up sets its priors, its ridges and `is_thorough` between runs."""

    dtype: Any = np.float32

    def __init__(self, design: Design, priors: Priors, watched: Watched) -> None:
        self.design, self.priors = design, priors
        self.follow(no_ridges(design))
        self.watched, self.is_thorough = watched, True  # whether every first-term item jumps
        self.size = LANES * (len(watched.totals) + len(watched.sums.offsets) - 1)

    def follow(self, ridges: Ridges) -> None:
        self.ridges = ridges
        entries = len(self.design.uses.columns) + len(self.ridges.totals.columns) / 2
        draws = len(self.design.layout.factor_of) + len(self.ridges.items.columns) / 2
        self.sweep_s = 2e-5 + 4e-9 * entries + 6e-8 * draws + 2e-7 * len(self.design.totals)

    def advance(self, rng: Generator, state: State, first: int, thin: int, out: Floats, /) -> None:
        """The lanes' own streams were seeded from `rng` when the state was made."""
        most_uses = len(self.design.totals) if self.is_thorough else _FEW_USES
        for row in range(len(out)):
            _sweep(
                self.design, self.priors, self.ridges, state, first + row * thin, thin, most_uses
            )
            _record(self.design, self.watched, state, out[row].reshape(-1, LANES))


@kernel
def _sweep(
    design: Design,
    priors: Priors,
    ridges: Ridges,
    state: State,
    first: int,
    count: int,
    most_uses: int,
) -> None:
    kinds, terms = design.layout.kinds, len(design.layout.first_item) - 1
    for sweep in range(first, first + count):
        if sweep % _REFRESH_EVERY == 0:
            work_out(design, state)
        if sweep % (CYCLE if most_uses > _FEW_USES else 2 * CYCLE) < terms:
            term = sweep % CYCLE
            jump(
                design, priors, state, term, sweep // (2 * CYCLE), _FEW_USES if term else most_uses
            )
        draw_components(design, priors, state)
        for factor in range(len(kinds)):
            if kinds[factor] == ON_TOTALS:
                draw_on_totals(design, priors, state, factor)
        draw_intercepts(design, priors, state)
        for term in range(terms):
            enter_term(state, term)
            draw_items(design, priors, state, term)
            follow_ridges(ridges, priors, state, term)
            for factor in range(len(kinds)):
                if design.layout.terms[factor] == term and kinds[factor] == SLOPE:
                    draw_slope(design, priors, state, factor)
                if (
                    design.layout.terms[factor] == term
                    and kinds[factor] == ON_ITEMS
                    and (sweep + factor) % CYCLE == 0
                ):
                    draw_on_items(design, priors, state, factor)
            leave_term(state, term)
        move_in_null_space(design, priors, state)


@kernel
def _record(design: Design, watched: Watched, state: State, out: LaneArray) -> None:
    offsets, items, weights = watched.sums
    first_item, count = design.layout.first_item, len(design.totals)
    # An item's cost means nothing without the effects on totals, with which it trades.
    multipliers = np.zeros((len(first_item) - 1, LANES), np.float32)
    for k in range(len(watched.totals)):
        store(out, k, mean_of(design, state, watched.totals[k]))
        for term in range(len(multipliers)):
            add(multipliers, term, load(state.work.multipliers, term * count + watched.totals[k]))
    for row in range(len(offsets) - 1):
        cost, term = filled(0.0), 0
        for k in range(offsets[row], offsets[row + 1]):
            while items[k] >= first_item[term + 1]:
                term += 1
            cost += weights[k] * load(state.work.costs, items[k]) * load(multipliers, term)
        store(out, len(watched.totals) + row, cost * (1 / len(watched.totals)))
