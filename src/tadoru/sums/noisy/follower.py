"""One chain that follows the posterior as observations arrive, and keeps its latest draws."""

import math
import time

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.progress import progress_bar
from tadoru.sums.noisy.feasible import draw_back
from tadoru.sums.noisy.moves import Mover, choose_mover, fill, scratch_size
from tadoru.sums.noisy.posterior import Posterior
from tadoru.sums.noisy.strays import anneal, excesses

# Warm-up, in independent draws' worth of sweeps: after one observation, and after very many.
_LEAST_WARMUP, _MOST_WARMUP = 2.0, 25.0
_SWEEPS_REMEMBERED = 50  # in judging how fast the chain mixes
_SLOWEST = 200.0  # sweeps for an independent draw
_ROUND_WORK = 2e7  # in rates; Ctrl-C and the clock are seen only between rounds
DIRECTION_WORK = 40  # one random draw, in rates


class Follower:
    def __init__(self, posterior: Posterior, rng: Generator) -> None:
        self._posterior, self._rng = posterior, rng
        self.position = posterior.inside.copy()
        self._mover: Mover | None = None
        self._seen, self._warmup = posterior.store.count, _LEAST_WARMUP
        self._jumps = self._jumpers = 0.0
        self._total, self._sweeps = np.zeros_like(self.position), 0
        self._kept = np.empty((0, len(self.position)))

    def _catch_up(self) -> None:
        """Let go of whatever belongs to an earlier posterior."""
        count = self._posterior.store.count
        if count > self._seen:
            share = 1 - (self._seen - len(self.position)) / (count - len(self.position))
            self._warmup = min(self._warmup + _LEAST_WARMUP + share * _MOST_WARMUP, _MOST_WARMUP)
            self._seen, self._mover, self._kept = count, None, self._kept[:0]
            self._total[:], self._sweeps = 0, 0

    @property
    def mover(self) -> Mover:
        self._catch_up()
        if self._mover is None:
            posterior = self._posterior
            draw_back(posterior.terms, self.position, centre := posterior.centre())
            if not posterior.normal and excesses(posterior.terms, self.position).max() > 1:
                if posterior.fitted():
                    self.position[:] = centre
                else:
                    anneal(self._rng, posterior.terms, self.position)
            self._mover = choose_mover(posterior.terms, posterior.fitted(), posterior.normal)
            self._scratch = np.empty(scratch_size(self._mover, len(self.position)))
        return self._mover

    @property
    def sweeps_per_draw(self) -> float:
        """For an independent one, judged by the steps' lengths as for a first-order process."""
        if not self._jumps:
            return _SLOWEST if self._jumpers else 1.0
        return min(max(4 * self._jumpers / self._jumps - 1, 1.0), _SLOWEST)

    @property
    def worth(self) -> float:
        """Of `means`, in independent draws."""
        self._catch_up()
        return self._sweeps / self.sweeps_per_draw

    @property
    def means(self) -> Floats:
        return self._total / self._sweeps if self._sweeps else self.position.copy()

    def _sweeps_in_a_round(self) -> int:
        mover = self.mover
        work = max(len(mover.blocks.rates), len(mover.sums.columns), mover.lower.size)
        return max(int(_ROUND_WORK / (work + DIRECTION_WORK * len(self.position))), 1)

    def _draw(self, count: int, spacing: int) -> Floats:
        out, sweeps = np.empty((count, len(self.position))), count * spacing
        jumps = fill(self._rng, self.mover, self.position, spacing, self._scratch, out)
        if math.isfinite(jumps):
            fading = math.exp(-sweeps / _SWEEPS_REMEMBERED)
            self._jumps = fading * self._jumps + jumps
            self._jumpers = fading * self._jumpers + out.size * spacing
        return out

    def _warm_up(self, most: float, deadline: float) -> int:
        """Sweep until the earlier posterior is forgotten, or the budget runs out."""
        made, longest = 0, self._sweeps_in_a_round()
        if self._posterior.normal:
            self._warmup = 0.0
        while self._warmup > 0 and made < most and time.perf_counter() < deadline:
            wanted = min(self._warmup * self.sweeps_per_draw, most - made, longest, made + 1)
            self._draw(1, sweeps := math.ceil(wanted))
            self._warmup, made = max(self._warmup - sweeps / self.sweeps_per_draw, 0), made + sweeps
        return made

    def settle(self) -> None:
        self._warm_up(math.inf, math.inf)

    def advance(self, sweeps: float, seconds: float) -> None:
        """Spend a budget on `means`; up to half may go to warm-up. One limit may be infinite."""
        began = time.perf_counter()
        made, length = self._warm_up(sweeps // 2, began + seconds / 2), 1
        with progress_bar("Sweeps") as report:
            while made < sweeps:
                length = int(min(length, sweeps - made, self._sweeps_in_a_round()))
                before = time.perf_counter()
                self._total += self._draw(length, 1).sum(axis=0)
                self._sweeps, made, now = self._sweeps + length, made + length, time.perf_counter()
                affordable = length * (began + seconds - now) / max(now - before, 1e-7)
                if (length := int(min(64 * length, 0.9 * affordable))) < 1:
                    break
                if sweeps < math.inf:
                    report(made, int(sweeps))

    def draws(self, count: int) -> Floats:
        """Nearly independent draws. Those already made of this posterior are used again."""
        self.settle()
        parts: list[Floats] = [self._kept]
        made = len(self._kept)
        with progress_bar("Draws") as report:
            while made < count:
                spacing = math.ceil(self.sweeps_per_draw / 2)
                length = min(max(self._sweeps_in_a_round() // spacing, 1), count - made)
                parts.append(self._draw(length, spacing))
                report(made := made + length, count)
        self._kept = np.concatenate(parts) if len(parts) > 1 else self._kept
        return self._kept[:count].copy()
