"""A run: the draws so far, and all that is needed to make more."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tadoru.arrays import Floats, whole_number
from tadoru.errors import InputError
from tadoru.mcmc.diagnostics import Diagnostics, diagnose
from tadoru.mcmc.driver import Failure, describe, log_densities, run_chains
from tadoru.mcmc.functions import data_digest, read_only
from tadoru.mcmc.model import Model
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.record import Record, write_record
from tadoru.mcmc.summary import Summary


class SamplingError(InputError):
    """A chain could not go on. `run` holds the draws that were made before that."""

    def __init__(self, message: str, run: "Run", failure: Failure) -> None:
        super().__init__(message)
        self.run, self.chain, self.position = run, failure.chain, failure.position


def made_by(record: Record, model: Model) -> bool:
    """Whether the model has the record's data, and its density where the chains stand."""
    densities, failure = log_densities(model, model.start(record.states, 0))
    same_density = not failure and np.allclose(densities, record.densities, rtol=1e-9)
    return bool(same_density) and data_digest(model.data) == record.data_digest


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Draws from a posterior. A run never changes: `extend` and `update` return a new one."""

    _record: Record
    _model: Model | None = None
    _workers: int | None = None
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
        return diagnose(self.draws)

    def summary(self, interval: float = 0.9) -> Summary:
        """Each parameter's mean, sd and central interval, and whether they can be trusted."""
        if not self.draws.shape[1]:
            raise InputError("this run has no draws after warm-up yet; extend it first")
        return Summary(self.labels, self.draws, self._diagnostics, interval)

    def extend(self, draws: int) -> "Run":
        """This run with `draws` more in each chain, exactly as if it had never stopped."""
        model, begun = self._resumable(), self._record.history.size > 0
        # Uncompiled functions and their data are not copied, so only their values can tell.
        if model.has_changed or (begun and not model.compiled and not made_by(self._record, model)):
            raise InputError(
                "a function of the model, or a global or data that it uses, has changed since "
                "these draws were made. Call update() to go on with the new posterior"
            )
        return self._continued(model, self._record, draws)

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
        model = old.with_data(old.data if data is None else data)
        return self._continued(model, emptied, self.draws.shape[1] if draws is None else draws)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the draws and the chains' state, but no code or data. See `tadoru.load`."""
        write_record(Path(path), self._record)

    def _resumable(self) -> Model:
        if self._model is None:
            raise InputError("to go on with a saved run, give load() its density, data and steps")
        return self._model

    def _continued(self, model: Model, record: Record, draws: int) -> "Run":
        done = record.history.shape[1]
        wanted = max(record.warmup - done, 0) + whole_number(draws, "draws", 0)
        chains = model.start(record.states, record.warmup * record.thin)
        stretch = run_chains(
            model,
            chains,
            done=done,
            draws=wanted,
            thin=record.thin,
            workers=self._workers,
            progress=self._progress,
        )
        history = np.concatenate([record.history, stretch.draws], axis=1) if done else stretch.draws
        record = record._replace(
            history=history,
            states=stretch.states,
            densities=stretch.densities,
            data_digest=data_digest(model.data),
        )
        run = replace(self, _record=record, _model=model, interrupted=stretch.interrupted)
        if failure := stretch.failure:
            raise SamplingError(describe(failure, model), run, failure) from failure.error
        if run.interrupted:
            warnings.warn(f"interrupted; kept {run!r}, which can be extended", stacklevel=3)
        return run
