"""The draws that are kept after warm-up."""

from collections.abc import Callable

import numpy as np

from tadoru.arrays import Flags, Floats
from tadoru.compiled.lanes import LANES
from tadoru.mcmc.diagnostics import Diagnostics, diagnose
from tadoru.mcmc.driver import Chains
from tadoru.sums.hierarchy.state import State

BRANCHES = 2
ROWS_PER_DRAW = 4  # that are watched, for each that is kept whole

type Draw = Callable[[Chains[State], int], Floats]  # a watched row, after so many sweeps


class KeptDraws:
    """Each chain has forked into two branches, for two cores. Joined at the fork, they are one."""

    def __init__(
        self, chains: Chains[State], draws: int, levels: Flags, watched_totals: int
    ) -> None:
        self._chains, self.levels, self._totals = chains, levels, watched_totals
        steps = draws // (BRANCHES * LANES)
        self.effects = np.empty((steps, BRANCHES, levels.sum(), LANES), np.float32)
        self.coefficients: list[Floats] = []  # for each step so far
        self._rows: list[Floats] = []

    def fill(self, thin: int, draw: Draw) -> None:
        states = self._chains.states
        for step in range(len(self.coefficients), len(self.effects)):
            self._rows += [draw(self._chains, thin) for _ in range(ROWS_PER_DRAW)]
            self.effects[step] = [state.effects[self.levels] for state in states]
            self.coefficients.append(np.hstack([state.coefficients for state in states]))

    def drop_every_other(self) -> None:
        """What is left is as if it had been thinned twice as much."""
        self._rows, self.coefficients = self._rows[1::2], self.coefficients[1::2]
        self.effects[: len(self.coefficients)] = self.effects[1::2]

    def diagnostics(self) -> tuple[Diagnostics, Diagnostics]:
        """Of the watched totals, and of the watched sums of items."""
        rows = np.concatenate(self._rows, axis=1)  # (branch, draw, watched quantity and lane)
        joined = np.concatenate([rows[0, ::-1], rows[1]])
        draws = joined.reshape(len(joined), joined.shape[1] // LANES, LANES).transpose(2, 0, 1)
        return diagnose(draws[..., : self._totals]), diagnose(draws[..., self._totals :])
