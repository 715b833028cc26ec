"""The pauses in a warm-up, at which steps learn from all the chains at once."""

from collections.abc import Sequence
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

    def __init__(self, model: DensityModel, record: Record, chains: Sequence[LiveChain]) -> None:
        self._model, self._record, self._chains = model, record, chains
        self.tunings = {
            k: rebuilt(f"step{k}", first, record.tunings)
            for k, first in model.first_tunings.items()
        }
        if not record.history.shape[1]:
            for live in chains:
                live.chain.counts[:], live.chain.known[0] = 0, np.nan
            self._retune(list(model.pooled), record.history, record.log_densities)
        else:
            self._show()

    def pauses(self) -> Pauses:
        done, warmup = self._record.history.shape[1], self._record.warmup
        due = [at for step in self._model.pooled.values() for at in step.pauses(warmup)]
        return {at - done: self._pause for at in due if at > done}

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
        made, pooled = record.history.shape[1], self._model.pooled
        due = [k for k, step in pooled.items() if made in step.pauses(record.warmup)]
        self._retune(due, record.history, record.log_densities)

    def _retune(self, steps: list[int], draws: Floats, log_densities: Floats) -> None:
        positions, rng = [live.position for live in self._chains], self._chains[0].chain.rng
        before, lengths = np.array(positions), (self._record.warmup, self._record.thin)
        for k in steps:
            window = Window(draws, log_densities, *lengths, positions, self._memories(k), rng)
            step, block = self._model.pooled[k], self._model.blocks[k]
            self.tunings[k] = step.retuned(block, self.tunings[k], window)
        for chain in np.flatnonzero((before != positions).any(axis=1)):
            self._chains[chain].chain.known[0] = np.nan
        self._show()

    def _show(self) -> None:
        for k, tuning in self.tunings.items():
            table = pack(tuning)
            for live in self._chains:
                show_tuning(live, k, table)
