"""A run of one of the package's own samplers, whose posterior cannot change under it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tadoru.errors import InputError
from tadoru.mcmc.driver import Chains, Sampler, copied, generators
from tadoru.mcmc.parameters import Layout, read_bounds
from tadoru.mcmc.record import DISCRETE, Record, begin_record
from tadoru.mcmc.run import Run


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
        listed = layout.select(discrete).tolist() if discrete else []
        steps: list[list[Any]] = [
            [type(self.sampler).__name__, [], len(states[0].memory)],
            [DISCRETE, listed, 0],
        ]
        bounds = read_bounds(None, layout)
        record = begin_record(layout, bounds, steps, states, warmup=warmup, thin=thin, seed=seed)
        return Run(record, self, progress).extend(draws)

    def _chains(self, seed: int) -> Chains[State]:
        rngs, states = generators(seed, len(self.starts)), list(map(copied, self.starts))
        return Chains(self.sampler, rngs, states, workers=self.workers)

    def resume(self, record: Record) -> Chains[State]:
        chains = self._chains(record.seed)
        chains.restore(record.states)
        return chains

    def check_unchanged(self, record: Record) -> None:
        pass

    def signed(self, record: Record, chains: Chains[State]) -> Record:
        return record

    def with_data(self, data: Any) -> "FixedTarget[State]":
        if data is not None:
            raise InputError("only a run of a density takes data; observe more, and sample again")
        return self
