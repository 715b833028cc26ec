"""A run: the draws so far, and all that is needed to make more."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from tadoru.arrays import Floats, read_only, whole_number
from tadoru.errors import InputError, counted
from tadoru.mcmc.chain import ACCEPTED, CALLS, FAILURES, PROPOSED
from tadoru.mcmc.constraints import unwrapped
from tadoru.mcmc.diagnostics import FEWEST_DRAWS, Diagnostics, diagnose
from tadoru.mcmc.driver import ChainFailure, check_room
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.record import COUNTS, TALLIES, Record, write_record
from tadoru.mcmc.summary import Summary
from tadoru.mcmc.symptoms import numerical_problems, tail_problems
from tadoru.mcmc.verdict import FOR_SUMMARIES, some_of
from tadoru.progress import long_block


class SamplingError(InputError):
    """A chain could not go on. `run` holds the draws that were made before that."""

    def __init__(self, message: str, run: "Run", failure: ChainFailure) -> None:
        super().__init__(message)
        self.run, self.chain, self.position = run, failure.chain, failure.position


class Outcome(NamedTuple):
    record: Record
    failure: ChainFailure | None
    interrupted: bool


class Target(Protocol):
    """The posterior that a run is of."""

    def carry_on(self, record: Record, draws: int) -> Outcome:
        """Make more draws, from where the record's chains stand."""

    def check_unchanged(self, record: Record) -> None:
        """Refuse to go on if this is no longer the posterior that the record was drawn from."""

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
        """(chain, draw): the model's at each draw; NaN if it has none."""
        return read_only(self._record.log_densities[:, self._record.warmup :])

    @property
    def acceptance(self) -> dict[str, Floats]:
        """For each step, the share of its proposals since warm-up that each chain accepted."""
        rates, labels = {}, self.layout.labels
        for k, tally in enumerate(self._record.stacked(TALLIES, 0, 2).swapaxes(0, 1)):
            (name, places), proposed = self._record.steps[k], tally[:, PROPOSED]
            names = list(dict.fromkeys(labels[place].partition("[")[0] for place in places))
            key = f"{name}({some_of(range(len(names)), names.__getitem__)})"
            rejected = (proposed - tally[:, ACCEPTED]) / np.maximum(proposed, 1)
            rates[key if key not in rates else f"{key}, step {k}"] = 1 - rejected
        return rates

    @property
    def calls(self) -> int:
        """Of the density, by all the chains, in warm-up and after."""
        return int(self._record.stacked(COUNTS, 2)[:, CALLS].sum())

    @property
    def failed_probes(self) -> int:
        """Calls far out in the tails that gave NaN, +inf or an exception, and so were rejected."""
        return int(self._record.stacked(COUNTS, 2)[:, FAILURES].sum())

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
    def _unwrapped(self) -> Floats:
        return unwrapped(self.draws, self.layout.kinds, self._record.bounds)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self._unwrapped, self._record.discrete)

    @cached_property
    def _doubts(self) -> list[str]:
        """Problems that R-hat and the effective sample sizes do not show."""
        record, label = self._record, self.layout.labels.__getitem__
        if not record.fields or self.draws.shape[1] < FEWEST_DRAWS:
            return []  # the package's own samplers are for posteriors that have none of them
        real = np.ones(self.layout.size, bool)
        real[record.discrete] = False
        numbers = numerical_problems(self.draws, self.log_density, record.bounds, real, label)
        real &= self._diagnostics.ess_tail >= FOR_SUMMARIES.least_ess  # the rest are named already
        return record.problems + numbers + tail_problems(self._unwrapped, real, label)

    def summary(self, interval: float = 0.9) -> Summary:
        """Each parameter's mean, sd and credible interval, and whether they can be trusted."""
        if not self.draws.shape[1]:
            raise InputError("this run has no draws after warm-up yet; extend it first")
        notes = []
        if failed := self.failed_probes:
            calls = counted(failed, "far-out call")
            notes.append(f"Rejected {calls} of the density that gave NaN, +inf or an exception.")
        discrete = self._record.discrete
        if still := discrete[np.ptp(self.draws[..., discrete], axis=(0, 1)) == 0].tolist():
            names = some_of(still, self.layout.labels.__getitem__)
            notes.append(f"Took one value only, so is certain or else never got out: {names}.")
        return Summary(
            self.labels, self._unwrapped, self._diagnostics, interval, self._doubts, notes
        )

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
        emptied = record.emptied()._replace(warmup=warmup)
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
            record, failure, interrupted = target.carry_on(record, wanted)
        run = replace(self, _record=record, _target=target, interrupted=interrupted)
        if failure:
            message = f"chain {failure.chain}, at {self.layout.describe(failure.position)}"
            raise SamplingError(f"{message}: {failure}", run, failure) from failure.__cause__
        if interrupted:
            warnings.warn(f"interrupted; kept {run!r}, which can be extended", stacklevel=3)
        return run
