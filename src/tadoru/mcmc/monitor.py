"""Lengthen chains until the verdict on their draws is good, in a fixed amount of memory."""

import math
import warnings
from typing import Any

import numpy as np

from tadoru.arrays import Floats
from tadoru.mcmc.diagnostics import diagnose
from tadoru.mcmc.driver import Chains
from tadoru.mcmc.verdict import UNTESTED, ConvergenceWarning, Standard, judge

_UNJUDGED_SHARE = 0.2  # of the draws, at their start
# A posterior that these do not sample is beyond the method, however quick a sweep is.
_MOST_SWEEPS = 2**16


class Monitor[State: tuple[Any, ...]]:
    """Holds up to `length` evenly spaced draws of each chain, after a warm-up.

    If they fall short of the standard, it drops every other one and runs twice as long. Only the
    first `judged` entries of a draw count. R-hat can miss the last of a transient from far away, so
    for chains that start there, `warmup_share` should be well over the share that is not judged.
    """

    def __init__(
        self,
        chains: Chains[State],
        standard: Standard,
        length: int,
        judged: int,
        warmup_share: float = _UNJUDGED_SHARE,
    ) -> None:
        self.chains, self.verdict, self.thin = chains, UNTESTED, 1
        self._standard, self._judged, self._warmup_share = standard, judged, warmup_share
        self._room = math.ceil(length / (1 - warmup_share))
        self._held = np.empty((len(chains.states), 0, chains.sampler.size), chains.sampler.dtype)

    @property
    def draws(self) -> Floats:
        """(chain, draw, parameter), without the warm-up."""
        return self._held[:, int(self._warmup_share * self._held.shape[1]) :]

    @property
    def sweeps_per_draw(self) -> int:
        """For a longer run: a third of a typical parameter's autocorrelation time."""
        sweeps = self.thin * math.prod(self.draws.shape[:2])
        time = sweeps / self.verdict.median_ess if self.verdict.converged else 1
        return math.ceil(time / 3)

    @property
    def spent_s(self) -> float:
        """As the sampler reckons it, on one core."""
        return self.chains.sweeps * len(self.chains.states) * self.chains.sampler.sweep_s

    def lengthen(self, sweeps: float = math.inf, deadline: float = math.inf) -> None:
        """Fill the room, as far as the limits allow, and judge."""
        held, thin = self._held, self.thin
        if held.shape[1] == self._room:
            held, thin = held[:, 1::2], 2 * thin
        spacing = int(min(thin, sweeps))
        if not spacing:
            return
        count = int(min(self._room - held.shape[1], sweeps / spacing))
        new = self.chains.draw(count, spacing, deadline)
        if new.shape[1]:
            self._held, self.thin = np.concatenate([held, new], axis=1), thin
            self.verdict = UNTESTED  # in case of Ctrl-C
            first = int(_UNJUDGED_SHARE * self._held.shape[1])
            found = diagnose(self._held[:, first:, : self._judged])
            self.verdict = judge(found, self._standard, "unknown {}".format)

    def converge(self, budget_s: float, *, last_resort: bool = False) -> bool:
        """Say whether the standard was met within `budget_s`, as `spent_s` counts it.

        Unless this is the last resort, it gives up as soon as that looks out of reach.
        """
        while not self.verdict.converged:
            if self._held.shape[1] == self._room and self.verdict is not UNTESTED:
                growth = 2 if last_resort else max(self.verdict.shortfall, 2)
                if growth * self.spent_s > budget_s or self.chains.sweeps > _MOST_SWEEPS:
                    return False
            self.lengthen()
        return True

    def warn_if_unconverged(self, stacklevel: int) -> None:
        if not self.verdict.converged:
            problems = "; ".join(self.verdict.problems)
            message = f"NOT CONVERGED within the budget, so do not rely on this: {problems}"
            warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel + 1)


def interleaved(draws: Floats) -> Floats:
    """(draw, parameter), taking from each chain in turn, so that neighbours are independent."""
    return draws.transpose(1, 0, 2).reshape(-1, draws.shape[2])
