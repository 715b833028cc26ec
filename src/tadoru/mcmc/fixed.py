"""A run of one of the package's own samplers, whose posterior cannot change under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tadoru.errors import InputError
from tadoru.mcmc.driver import Chains, Sampler, copied, generators
from tadoru.mcmc.parameters import Layout, no_bounds
from tadoru.mcmc.record import Record, begin_record
from tadoru.mcmc.run import Outcome, Run


@dataclass(frozen=True)
class FixedTarget[State: tuple[Any, ...]]:
    sampler: Sampler[State]
    starts: Sequence[State]  # one for each chain
    workers: int | None

    def run(
        self,
        layout: Layout,
        draws: int,
        *,
        warmup: int,
        thin: int,
        seed: int,
        progress: bool,
        discrete: str | None = None,
    ) -> Run:
        """`discrete` names a parameter that may rightly keep one value."""
        states = self._chains(seed).snapshots()
        record = begin_record(layout, no_bounds(layout), states, warmup, thin, seed)
        record = record._replace(steps=[[type(self.sampler).__name__, []]])
        if discrete:
            record = record._replace(discrete=layout.select(discrete))
        return Run(record, self, progress).extend(draws)

    def _chains(self, seed: int) -> Chains[State]:
        rngs, states = generators(seed, len(self.starts)), list(map(copied, self.starts))
        return Chains(self.sampler, rngs, states, workers=self.workers)

    def carry_on(self, record: Record, draws: int) -> Outcome:
        chains = self._chains(record.seed)
        chains.restore(record.states)
        chains.sweeps = record.history.shape[1] * record.thin
        new, failure, interrupted = chains.run(draws, record.thin)
        unknown = np.broadcast_to(np.nan, new.shape[:2])
        return Outcome(record.followed_by(new, unknown, chains.snapshots()), failure, interrupted)

    def check_unchanged(self, record: Record) -> None:
        pass

    def with_data(self, data: Any) -> "FixedTarget[State]":
        if data is not None:
            raise InputError("only a run of a density takes data; observe more, and sample again")
        return self
