"""Run chains side by side in short rounds, so that a stop or a failure leaves them all in step."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.compiled.kernels import with_types
from tadoru.errors import InputError
from tadoru.mcmc.chain import ADVANCE_TYPES, CHAIN_TYPE, DensityError, advance, checked_log_density
from tadoru.mcmc.functions import CallbackError
from tadoru.mcmc.model import ChainState, LiveChain, Model
from tadoru.progress import progress_bar

MOST_VALUES = 500_000_000  # chains x draws x parameters: 4 GB

_ROUND_S = 0.1  # Ctrl-C is seen only when compiled code returns
_ROUND_GROWTH = 64
_WORTH_THREADS_S = 0.002


class Failure(NamedTuple):
    draw: int  # how many the chain had finished in this call
    chain: int
    position: Floats
    error: Exception


class Stretch(NamedTuple):
    """What one call made."""

    draws: Floats  # (chain, draw, parameter)
    states: list[ChainState]
    densities: Floats  # the log density at each chain's last position
    failure: Failure | None
    interrupted: bool


@cache
def _entries() -> tuple[Callable[..., float], Callable[..., None]]:
    return with_types(checked_log_density, (CHAIN_TYPE,)), with_types(advance, ADVANCE_TYPES)


def failure_of(live: LiveChain, number: int, draw: int, error: Exception) -> Failure:
    raised = live.frame.raised if isinstance(error, CallbackError) else error
    if not isinstance(raised, Exception):
        raise raised or error
    return Failure(draw, number, live.chain.trial.copy(), raised)


def log_densities(model: Model, chains: Sequence[LiveChain]) -> tuple[Floats, Failure | None]:
    """The log density where each chain stands (0 if the model has none), and any failure."""
    values, (evaluate, _) = np.zeros(len(chains)), _entries()
    for number, live in enumerate(chains if model.log_density is not None else ()):
        try:
            values[number] = evaluate(live.chain)
            if values[number] == -np.inf:
                raise DensityError("this start is impossible: its log density is -inf")
        except Exception as error:
            return values, failure_of(live, number, 0, error)
    return values, None


def describe(failure: Failure, model: Model) -> str:
    """What went wrong, and where."""
    error, line = failure.error, ""
    if isinstance(error, DensityError):
        what = str(error)
    else:
        line = _failing_line(failure, model)
        kind = (
            "used an index out of range"
            if isinstance(error, IndexError)
            else f"raised {type(error).__name__}"
        )
        what = f"a function of the model {kind} ({error})"
    return f"chain {failure.chain}, at {model.layout.describe(failure.position)}: {what}{line}"


def _failing_line(failure: Failure, model: Model) -> str:
    """Compiled code keeps no traceback, so try for the same failure in plain Python."""
    density = getattr(model.log_density, "py_func", model.log_density)
    if not model.compiled or density is None:
        return ""
    try:
        with np.errstate(all="ignore"):
            density(*(failure.position.copy(), model.data)[: density.__code__.co_argcount])
    except type(failure.error) as again:
        place = traceback.extract_tb(again.__traceback__)[-1]
        return f"\n{place.filename}, line {place.lineno}\n    {place.line}\n{again}"
    except Exception:
        return ""
    return ""


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a flag. A second one interrupts as usual."""
    flag = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not (on_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield flag
        return

    def note(*_: object) -> None:
        flag.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield flag
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _play_round(
    chains: Sequence[LiveChain],
    iteration: int,
    thin: int,
    out: Floats,
    run_all: Callable[..., Iterator[Failure | None]],
) -> Failure | None:
    """Fill `out`; or, after a failure, take every chain to just before the earliest one."""
    before, earliest = [live.state() for live in chains], None

    _, fill = _entries()

    def run_one(number: int) -> Failure | None:
        live, done = chains[number], np.zeros(1, np.int64)
        try:
            fill(live.chain._replace(iteration=iteration), live.plan, thin, out[number], done)
        except Exception as error:
            return failure_of(live, number, int(done[0]), error)
        return None

    while failures := [failure for failure in run_all(run_one, range(len(chains))) if failure]:
        earliest = min(failures, key=lambda failure: failure[:2])
        out = out[:, : earliest.draw]
        for live, state in zip(chains, before, strict=True):
            live.restore(state)
    return earliest


def run_chains(
    model: Model,
    chains: Sequence[LiveChain],
    *,
    done: int,
    draws: int,
    thin: int,
    workers: int | None,
    progress: bool,
) -> Stretch:
    """Make `draws` more, after `done`. Neither the rounds' lengths nor `workers` affect them."""
    if len(chains) * (done + draws) * model.layout.size > MOST_VALUES:
        raise InputError(f"a run holds at most {MOST_VALUES:,} values; draw fewer, and use thin")
    out = np.empty((len(chains), draws, model.layout.size))
    threads = min(workers or ((os.cpu_count() or 1) if model.compiled else 1), len(chains))
    made, length, expected_s = 0, 1, 0.0
    _, failure = log_densities(model, chains)
    with ExitStack() as stack:
        interrupted = stack.enter_context(_deferred_interrupt())
        pool = stack.enter_context(ThreadPoolExecutor(threads))
        report = stack.enter_context(progress_bar("Draws"))
        while made < draws and not (failure or interrupted.is_set()):
            run_all = pool.map if threads > 1 and expected_s > _WORTH_THREADS_S else map
            began, stretch = time.perf_counter(), out[:, made : made + length]
            if failure := _play_round(chains, (done + made) * thin, thin, stretch, run_all):
                failure = failure._replace(draw=made + failure.draw)
                made = failure.draw
                break
            made += stretch.shape[1]
            each_s = (time.perf_counter() - began) / length
            length = max(min(int(_ROUND_S / each_s), _ROUND_GROWTH * length), 1)
            expected_s = each_s * length
            if progress:
                report(made, draws)
    states, (densities, _) = [live.state() for live in chains], log_densities(model, chains)
    return Stretch(out[:, :made], states, densities, failure, made < draws and not failure)
