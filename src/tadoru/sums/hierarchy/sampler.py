"""The sweep, as the driver sees it. One of its chains is eight, in the lanes of a vector."""

from typing import Any

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.lanes import LANES
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.gibbs import (
    draw_intercepts,
    draw_items,
    draw_on_items,
    draw_on_totals,
    enter_term,
    leave_term,
    move_in_null_space,
)
from tadoru.sums.hierarchy.mixture import draw_components, jump
from tadoru.sums.hierarchy.model import ON_ITEMS, ON_TOTALS
from tadoru.sums.hierarchy.state import Priors, State, work_out

CYCLE = 4  # sweeps, in which every factor is drawn at least once
_REFRESH_EVERY = 32  # sweeps, before rounding errors add up


class Sweeps:
    dtype: Any = np.float32

    def __init__(self, design: Design, priors: Priors) -> None:
        self.design, self.priors, layout = design, priors, design.layout
        self._terms = range(len(layout.first_item) - 1)
        self._on_totals = np.flatnonzero(layout.kinds == ON_TOTALS)
        self._on_items = [np.flatnonzero((layout.kinds == ON_ITEMS) & (layout.terms == t)) for t in self._terms]
        self.size = 0
        self.sweep_s = 1e-4 + 4e-9 * len(design.uses.columns) + 5e-8 * len(layout.factor_of)

    def advance(self, rng: Generator, state: State, first: int, thin: int, out: Floats, /) -> None:
        for row in range(len(out)):
            for sweep in range(first + row * thin, first + (row + 1) * thin):
                self._sweep(state, sweep)

    def _sweep(self, state: State, sweep: int) -> None:
        given = self.design, self.priors, state
        if sweep % _REFRESH_EVERY == 0:
            work_out(self.design, state)
        if sweep % CYCLE in self._terms:
            jump(*given, sweep % CYCLE, sweep // CYCLE)
        draw_components(*given)
        for factor in self._on_totals:
            draw_on_totals(*given, factor)
        draw_intercepts(*given)
        for term in self._terms:
            enter_term(state, term)
            draw_items(*given, term)
            for factor in self._on_items[term]:
                if (sweep + factor) % CYCLE == 0:
                    draw_on_items(*given, factor)
            leave_term(state, term)
        move_in_null_space(*given)
