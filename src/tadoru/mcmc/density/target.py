"""A user's model, as the driver and a run see it."""

import math
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import with_types
from tadoru.errors import InputError, WorkerLost
from tadoru.mcmc.chain import ADVANCE_TYPES, CHAIN_TYPE, DensityError, advance, checked_log_density
from tadoru.mcmc.density.forecast import Forecast
from tadoru.mcmc.density.functions import DENSITY, call_in_python
from tadoru.mcmc.density.model import DensityModel, LiveChain
from tadoru.mcmc.density.pooling import Pooling, named_tunings
from tadoru.mcmc.density.processes import Placement, in_this_process, placement, threads_for
from tadoru.mcmc.driver import ChainFailure, Chains
from tadoru.mcmc.fields import fields_of, joined, split
from tadoru.mcmc.record import Record, begin_record
from tadoru.mcmc.run import Outcome

_WARMUP_AGAIN = 1000


@cache
def _entries() -> tuple[Callable[..., float], Callable[..., None]]:
    return with_types(checked_log_density, (CHAIN_TYPE,)), with_types(advance, ADVANCE_TYPES)


def _log_density(model: DensityModel, live: LiveChain) -> float:
    """Where the chain stands; 0 if the model has none."""
    live.chain.trial[:] = live.position
    return 0.0 if model.log_density is None else _entries()[0](live.chain)


class DensitySampler:
    """A sweep applies each of the model's steps once. A draw ends with its log density."""

    dtype, sweep_s = np.float64, math.inf

    def __init__(self, model: DensityModel, note_call: Callable[[float], None]) -> None:
        """`note_call` is told how long each chain's first call of the density took."""
        self.model, self.size, self._note_call = model, model.layout.size + 1, note_call
        self._started: set[int] = set()  # chains, by their ids

    def advance(self, rng: Generator, live: LiveChain, first: int, thin: int, out: Floats) -> None:
        try:
            self._advance(live, first, thin, out)
        except WorkerLost as lost:  # none of this round counts, as it took the loss for a rejection
            live.frame.raised = None
            raise ChainFailure(str(lost), live.chain.trial.copy()) from None

    def _advance(self, live: LiveChain, first: int, thin: int, out: Floats) -> None:
        done, (_, fill) = np.zeros(1, np.int64), _entries()
        try:
            with np.errstate(all="ignore"):  # which far-out probes would set off, if uncompiled
                if id(live) not in self._started:
                    self._check_start(live)
                fill(live.chain._replace(iteration=first), live.plan, thin, out, done)
        except Exception as error:
            raise failure_of(self.model, live, error, int(done[0]))  # noqa: B904
        if live.frame.raised and not isinstance(live.frame.raised, Exception):
            raise live.frame.raised

    def _check_start(self, live: LiveChain) -> None:
        # A compiled call is so brief that a wait for another thread would swamp its time.
        clock = time.thread_time if self.model.compiled else time.perf_counter
        began = clock()
        if _log_density(self.model, live) == -math.inf:
            raise DensityError("this start is impossible: its log density is -inf")
        self._started.add(id(live))
        self._note_call(clock() - began)


@dataclass(frozen=True)
class DensityTarget:
    model: DensityModel
    workers: int | None
    processes: int = 1

    def first_record(self, positions: Floats, warmup: int, thin: int, seed: int) -> Record:
        model, states = self.model, self.model.first_states(positions, seed)
        return begin_record(model.layout, model.bounds, states, warmup, thin, seed)._replace(
            steps=model.outline,
            discrete=model.discrete,
            fields=fields_of(model.first_memory),
            tunings=named_tunings(model.first_tunings),
        )

    def carry_on(self, record: Record, draws: int) -> Outcome:
        with placement(self.processes, self.model.compiled) as place:
            return self._carry_on(self._bound(record, place), record, draws)

    def _carry_on(self, states: list[LiveChain], record: Record, draws: int) -> Outcome:
        sampler = DensitySampler(self.model, lambda seconds: forecast.note_call(seconds))
        threaded = self.model.compiled or self.workers is not None
        workers = self.workers if threaded else threads_for(self.processes)
        chains = Chains(sampler, [live.chain.rng for live in states], states, workers=workers)
        chains.restore(record.states)
        chains.sweeps = record.history.shape[1] * record.thin
        forecast = Forecast(self.model, chains, self.processes, chains.sweeps + draws * record.thin)
        pooling = Pooling(self.model, record, chains.states, forecast.revise)
        new, failure, interrupted = chains.run(draws, record.thin, pauses=pooling.pauses())
        record = record.followed_by(new[..., :-1], new[..., -1], chains.snapshots())._replace(
            tunings=named_tunings(pooling.tunings),
            problems=pooling.problems(),
            densities=self._log_densities(chains.states),
            data_digest=self.model.scope.digest,
        )
        return Outcome(record, failure, interrupted)

    def check_unchanged(self, record: Record) -> None:
        # Uncompiled functions and their data are not copied, so only their values can tell.
        unsure = record.history.size and not self.model.compiled
        if self.model.has_changed or (unsure and not self.made(record)):
            raise InputError(
                "a function of the model, or a global or data that it uses, has changed since "
                "these draws were made. Call update() to go on with the new posterior"
            )

    def with_data(self, data: Any) -> "DensityTarget":
        return replace(self, model=self.model.with_data(data))

    def made(self, record: Record) -> bool:
        """Whether the model has the record's data, and its density where the chains stand."""
        states = self._bound(record)
        for live, saved in zip(states, record.states, strict=True):
            live.position[:] = saved.position
        same_density = np.allclose(self._log_densities(states), record.densities, rtol=1e-9)
        return bool(same_density) and str(self.model.scope.digest) == str(record.data_digest)

    def adopted(self, record: Record) -> Record:
        """A saved run, ready to go on.

        If a step has since changed what it remembers, the chains warm up again from where they
        stand, and those draws are left out.
        """
        positions = np.array([state.position for state in record.states])
        fresh = self.first_record(positions, _WARMUP_AGAIN, 1, record.seed)
        if fresh.fields == record.fields:
            return record
        states = []
        for state in record.states:
            saved, first = split(state.memory, record.fields), self.model.first_memory
            kept = {name for name in saved if fresh.fields.get(name) == record.fields[name]}
            memory = joined({name: (saved if name in kept else first)[name] for name in first})
            states.append(state._replace(memory=memory))
        fresh = fresh._replace(states=states, densities=record.densities)
        if self.model.pooled or len(record.fields) > len(kept):
            fresh, failure, interrupted = self.carry_on(fresh, _WARMUP_AGAIN)
            if interrupted:
                raise KeyboardInterrupt
            if failure:
                raise InputError(f"the saved run could not be warmed up again: {failure}")
            record = record._replace(warmup=min(record.warmup, record.history.shape[1]))
        renewed = ("states", "fields", "tunings", "densities", "discrete")
        return record._replace(**{name: getattr(fresh, name) for name in renewed})

    def _bound(self, record: Record, place: Placement = in_this_process) -> list[LiveChain]:
        return self.model.bind(len(record.states), record.warmup * record.thin, place)

    def _log_densities(self, states: Sequence[LiveChain]) -> Floats:
        try:
            return np.array([_log_density(self.model, live) for live in states])
        except Exception:  # a run that failed at its start is still given to the caller
            return np.full(len(states), np.nan)


def failure_of(model: DensityModel, live: LiveChain, error: Exception, draw: int) -> ChainFailure:
    """What went wrong, in words. Its cause is the exception that the user's function raised."""
    raised = live.frame.cause_of(error)
    position, message = live.chain.trial.copy(), str(raised)
    if not isinstance(raised, DensityError):
        what = f"raised {type(raised).__name__}"
        if isinstance(raised, IndexError):
            what = "used an index out of range"
        line = _failing_line(model, position, type(raised))
        message = f"a function of the model {what} ({raised}){line}"
    failure = ChainFailure(model.scope.explained(message), position, draw)
    failure.__cause__ = raised
    return failure


def _failing_line(model: DensityModel, position: Floats, kind: type[Exception]) -> str:
    """Compiled code keeps no traceback, so try for the same failure in plain Python."""
    density = model.log_density
    if not model.compiled or density is None:
        return ""
    try:
        call_in_python(density, model.scope.bindings(DENSITY, density)[0], position)
    except kind as again:
        place = traceback.extract_tb(again.__traceback__)[-1]
        return f"\n{place.filename}, line {place.lineno}\n    {place.line}\n{again}"
    except Exception:
        return ""
    return ""
