"""A run: the draws so far, and all that is needed to make more."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tadoru.arrays import Floats, read_only, whole_number
from tadoru.errors import InputError
from tadoru.mcmc.diagnostics import Diagnostics, diagnose
from tadoru.mcmc.driver import ChainFailure, Chains, check_room
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.record import Record, write_record
from tadoru.mcmc.summary import Summary
from tadoru.progress import long_block


class SamplingError(InputError):
    """A chain could not go on. `run` holds the draws that were made before that."""

    def __init__(self, message: str, run: "Run", failure: ChainFailure) -> None:
        super().__init__(message)
        self.run, self.chain, self.position = run, failure.chain, failure.position


class Target(Protocol):
    """The posterior that a run is of."""

    def resume(self, record: Record) -> Chains[Any]:
        """New chains that stand where the record's do."""

    def check_unchanged(self, record: Record) -> None:
        """Refuse to go on if this is no longer the posterior that the record was drawn from."""

    def signed(self, record: Record, chains: Chains[Any]) -> Record:
        """The record, with whatever `check_unchanged` needs."""

    def with_data(self, data: Any) -> "Target":
        """The same model, given other data; or, for None, given the same."""


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Draws from a posterior. A run never changes: `extend` and `update` return a new one."""

    _record: Record
    _target: Target | None = None
    _progress: bool = True
    interrupted: bool = False  # whether Ctrl-C cut it short

    @property
    def layout(self) -> Layout:
        return self._record.layout

    @property
    def seed(self) -> int:
        return self._record.seed

    @property
    def draws(self) -> Floats:
        """(chain, draw, parameter), with warm-up left out."""
        return read_only(self._record.history[:, self._record.warmup :])

    @property
    def warmup_draws(self) -> Floats:
        return read_only(self._record.history[:, : self._record.warmup])

    @property
    def log_density(self) -> Floats:
        """(chain, draw); NaN if the model has none."""
        return np.full(self.draws.shape[:2], np.nan)

    @property
    def target(self) -> Target | None:
        """The posterior that this is a run of; None if it was loaded only to be read."""
        return self._target

    @property
    def labels(self) -> list[str]:
        """The name of each column of `draws`, such as "mu" or "z[3]"."""
        return list(self.layout.labels)

    def __getitem__(self, key: str | int) -> Floats:
        """One parameter's draws: (chain, draw), followed by its own shape."""
        return self.draws[..., self.layout.places(key)]

    def __repr__(self) -> str:
        chains, draws, _ = self.draws.shape
        return f"<Run: {chains} chains of {draws:,} draws of {', '.join(self.layout.shapes)}>"

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self.draws, self._record.discrete)

    def summary(self, interval: float = 0.9) -> Summary:
        """Each parameter's mean, sd and credible interval, and whether they can be trusted."""
        if not self.draws.shape[1]:
            raise InputError("this run has no draws after warm-up yet; extend it first")
        return Summary(self.labels, self.draws, self._diagnostics, interval)

    def extend(self, draws: int) -> "Run":
        """This run with `draws` more in each chain, exactly as if it had never stopped."""
        target = self._resumable()
        target.check_unchanged(self._record)
        return self._continued(target, self._record, draws)

    def update(
        self, data: Any = None, *, draws: int | None = None, warmup: int | None = None
    ) -> "Run":
        """A run of the posterior given `data`, which replaces the old, from where the chains are.

        The old draws are of another posterior, so they are left out. The steps keep what they
        have learnt, and tune it further in `warmup`. Whatever is not given stays as it was.
        """
        old, record = self._resumable(), self._record
        warmup = record.warmup if warmup is None else whole_number(warmup, "warmup", 0)
        emptied = record._replace(history=record.history[:, :0], warmup=warmup)
        target = old.with_data(data)
        return self._continued(target, emptied, self.draws.shape[1] if draws is None else draws)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the draws and the chains' state, but no code or data. See `tadoru.load`."""
        write_record(Path(path), self._record)

    def _resumable(self) -> Target:
        if self._target is None:
            raise InputError("to go on with a saved run, give load() its density, data and steps")
        return self._target

    def _continued(self, target: Target, record: Record, draws: int) -> "Run":
        done = record.history.shape[1]
        wanted = max(record.warmup - done, 0) + whole_number(draws, "draws", 0)
        check_room(len(record.states), done + wanted, record.layout.size)
        with long_block(self._progress):
            chains = target.resume(record)
            chains.sweeps = done * record.thin
            history, failure, interrupted = chains.run(wanted, record.thin)
        if done:
            history = np.concatenate([record.history, history], axis=1)
        record = record._replace(history=history, states=chains.snapshots())
        run = replace(
            self, _record=target.signed(record, chains), _target=target, interrupted=interrupted
        )
        if failure:
            message = f"chain {failure.chain}, at {self.layout.describe(failure.position)}"
            raise SamplingError(f"{message}: {failure}", run, failure) from failure.__cause__
        if interrupted:
            warnings.warn(f"interrupted; kept {run!r}, which can be extended", stacklevel=3)
        return run
