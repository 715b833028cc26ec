"""A user's model, as the driver and a run see it."""

import math
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import with_types
from tadoru.errors import InputError
from tadoru.mcmc.chain import ADVANCE_TYPES, CHAIN_TYPE, DensityError, advance, checked_log_density
from tadoru.mcmc.density.functions import DENSITY, CallbackError, call_in_python
from tadoru.mcmc.density.model import DensityModel, LiveChain
from tadoru.mcmc.driver import ChainFailure, Chains
from tadoru.mcmc.record import Record


@cache
def _entries() -> tuple[Callable[..., float], Callable[..., None]]:
    return with_types(checked_log_density, (CHAIN_TYPE,)), with_types(advance, ADVANCE_TYPES)


class DensitySampler:
    """A sweep applies each of the model's steps once."""

    dtype, sweep_s = np.float64, math.inf

    def __init__(self, model: DensityModel) -> None:
        self.model, self.size = model, model.layout.size

    def advance(self, rng: Generator, live: LiveChain, first: int, thin: int, out: Floats) -> None:
        done, (_, fill) = np.zeros(1, np.int64), _entries()
        try:
            if not first and self.log_density(live) == -math.inf:
                raise DensityError("this start is impossible: its log density is -inf")
            fill(live.chain._replace(iteration=first), live.plan, thin, out, done)
        except Exception as error:
            raise failure_of(self.model, live, error, int(done[0]))  # noqa: B904

    def log_density(self, live: LiveChain) -> float:
        """Where the chain stands; 0 if the model has none."""
        live.chain.trial[:] = live.position
        return 0.0 if self.model.log_density is None else _entries()[0](live.chain)


@dataclass(frozen=True)
class DensityTarget:
    model: DensityModel
    workers: int | None

    def resume(self, record: Record) -> Chains[LiveChain]:
        states = self.model.bind(len(record.states), record.warmup * record.thin)
        chains = Chains(
            DensitySampler(self.model),
            [live.chain.rng for live in states],
            states,
            workers=self.workers if self.model.compiled or self.workers is not None else 1,
        )
        chains.restore(record.states)
        return chains

    def check_unchanged(self, record: Record) -> None:
        # Uncompiled functions and their data are not copied, so only their values can tell.
        unsure = record.history.size and not self.model.compiled
        if self.model.has_changed or (unsure and not self.made(record)):
            raise InputError(
                "a function of the model, or a global or data that it uses, has changed since "
                "these draws were made. Call update() to go on with the new posterior"
            )

    def signed(self, record: Record, chains: Chains[LiveChain]) -> Record:
        digest = self.model.scope.digest
        return record._replace(densities=self._log_densities(chains.states), data_digest=digest)

    def with_data(self, data: Any) -> "DensityTarget":
        return replace(self, model=self.model.with_data(data))

    def made(self, record: Record) -> bool:
        """Whether the model has the record's data, and its density where the chains stand."""
        now = self.signed(record, self.resume(record))
        same_density = np.allclose(now.densities, record.densities, rtol=1e-9)
        return bool(same_density) and str(now.data_digest) == str(record.data_digest)

    def _log_densities(self, states: Sequence[LiveChain]) -> Floats:
        try:
            return np.array(list(map(DensitySampler(self.model).log_density, states)))
        except Exception:  # a run that failed at its start is still given to the caller
            return np.full(len(states), np.nan)


def failure_of(model: DensityModel, live: LiveChain, error: Exception, draw: int) -> ChainFailure:
    """What went wrong, in words. Its cause is the exception that the user's function raised."""
    raised = live.frame.raised if isinstance(error, CallbackError) else error
    if not isinstance(raised, Exception):
        raise raised or error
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
