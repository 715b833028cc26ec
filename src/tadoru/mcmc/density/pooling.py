"""The pauses in a warm-up, at which steps learn from all the chains at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.native import pack
from tadoru.mcmc.density.model import DensityModel, LiveChain, show_tuning
from tadoru.mcmc.density.steps.step import Window
from tadoru.mcmc.driver import Pauses
from tadoru.mcmc.fields import Arrays, named_arrays, rebuilt
from tadoru.mcmc.record import Record


def named_tunings(tunings: dict[int, Any]) -> Arrays:
    parts = (named_arrays(f"step{k}", tuning) for k, tuning in tunings.items())
    return {name: array for part in parts for name, array in part.items()}


class Pooling:
    """For chains that go on from a record."""

    def __init__(
        self,
        model: DensityModel,
        record: Record,
        chains: Sequence[LiveChain],
        after_pause: Callable[[], None],
    ) -> None:
        self._after_pause = after_pause
        self._model, self._record, self._chains = model, record, chains
        self.tunings = {
            k: rebuilt(f"step{k}", first, record.tunings)
            for k, first in model.first_tunings.items()
        }
        self._due: dict[int, list[int]] = {}  # the steps, at each number of draws
        for k, step in model.pooled.items():
            self._show(k)
            for made in step.pauses(record.warmup):
                self._due.setdefault(made, []).append(k)
        if not record.history.shape[1]:
            for live in chains:
                live.chain.counts[:], live.chain.known[0] = 0, np.nan
            self._retune(list(model.pooled), record)

    def pauses(self) -> Pauses:
        done = self._record.history.shape[1]
        return {made - done: self._pause for made in self._due if made > done}

    def problems(self) -> list[str]:
        return [
            problem
            for k, step in self._model.pooled.items()
            for problem in step.problems(self.tunings[k], self._memories(k))
        ]

    def _memories(self, step: int) -> list[Any]:
        return [live.memories[step] for live in self._chains]

    def _pause(self, new: Floats) -> None:
        record = self._record.followed_by(new[..., :-1], new[..., -1], [])
        self._retune(self._due[record.history.shape[1]], record)
        self._after_pause()

    def _retune(self, steps: list[int], record: Record) -> None:
        positions = [live.position for live in self._chains]
        before = [position.tobytes() for position in positions]
        so_far = record.history, record.log_densities, record.warmup, record.thin
        for k in steps:
            chain, old = self._chains[0].as_seen_by(k), self.tunings[k]
            window = Window(*so_far, positions, self._memories(k), chain)
            self.tunings[k] = self._model.pooled[k].retuned(self._model.blocks[k], old, window)
            if self.tunings[k] is not old:
                self._show(k)
        for live, position in zip(self._chains, before, strict=True):
            if live.position.tobytes() != position:
                live.chain.known[0] = np.nan

    def _show(self, step: int) -> None:
        table = pack(self.tunings[step])
        for live in self._chains:
            show_tuning(live, step, table)
