"""Play games in parallel, on this machine's cores or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import islice
from typing import NamedTuple

import psutil

from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.results import Result
from tadoru.ahc003.strategies import warm_for
from tadoru.errors import InputError, import_extra

_CONNECT_S = 10
_warming = threading.Lock()
_warm_once = cache(warm_for)


class Workers(NamedTuple):
    executor: Executor
    capacity: Callable[[], int]  # a cluster may grow or shrink
    task: Callable[[Entrant, int], Result]

    def play(self, entrant: Entrant, seeds: Iterable[int]) -> Iterator[Result]:
        """Results as they finish. No seed is queued, so that `seeds` can end at short notice."""
        waiting = iter(seeds)
        running: set[Future[Result]] = set()
        while True:
            free = max(self.capacity(), 1) - len(running)
            for seed in islice(waiting, max(free, 0)):
                running.add(self.executor.submit(self.task, entrant, seed))
            if not running:
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                yield future.result()


def open_workers(
    entrant: Entrant, jobs: int | None, scheduler: str | None
) -> AbstractContextManager[Workers]:
    """Up to `jobs` games at once; by default one for each core, or for each thread of a cluster."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if scheduler is not None:
        return _cluster(scheduler, jobs or sys.maxsize)
    warm_for(entrant.command())
    return _processes(jobs or _usable_cores())


def _usable_cores() -> int:
    allowed = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else sys.maxsize
    return min(psutil.cpu_count(logical=False) or 1, allowed)


@contextmanager
def _processes(count: int) -> Iterator[Workers]:
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, _leave_stopping_to_parent) as pool:
        try:
            yield Workers(pool, lambda: count, _play_in_process)
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            if isinstance(error, BrokenExecutor):
                raise ChildProcessError("a worker was killed; finished cases are kept") from None
            raise


def _leave_stopping_to_parent() -> None:
    for stop in (signal.SIGINT, signal.SIGHUP):
        signal.signal(stop, lambda *_: None)  # not SIG_IGN, which a solver would inherit


def _play_in_process(entrant: Entrant, seed: int) -> Result:
    # Being terminated must unwind the judge, so that it kills the solver.
    try:
        signal.signal(signal.SIGTERM, _unwind)
        try:
            return entrant.play(seed)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except KeyboardInterrupt:
        os._exit(1)  # or the pool would have it wait for a lock that a dead worker holds


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the pool sends another
    raise KeyboardInterrupt


@contextmanager
def _cluster(address: str, most: int) -> Iterator[Workers]:
    """The scheduler itself gives a dead worker's game to another."""
    from importlib.metadata import version

    distributed = import_extra("distributed", "a cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        versions = client.run(version, "tadoru", on_error="return")
        if not versions:
            raise InputError(f"the cluster at {address} has no workers")
        for worker, found in versions.items():
            if found != version("tadoru"):
                raise InputError(f"install Tadoru {version('tadoru')} on the worker at {worker}")

        def count() -> int:
            threads: int = sum(client.nthreads().values())
            return min(threads, most)

        try:
            yield Workers(client.get_executor(pure=False), count, _play_on_cluster)
        except (CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError):
            raise ConnectionError(
                f"lost the cluster at {address}; finished cases are kept"
            ) from None


def _play_on_cluster(entrant: Entrant, seed: int) -> Result:
    with _warming:
        _warm_once(tuple(entrant.command()))
    return entrant.play(seed)
