"""A map over this machine's processes, or over a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from tadoru.cores import usable_cores
from tadoru.errors import InputError, import_extra
from tadoru.progress import showing_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_S = 10
_RECOUNT_S = 10  # between asking a cluster its size, since it may grow or shrink


class Workers(NamedTuple):
    submit: Callable[..., Future[Any]]  # takes a task and an item, as an executor's does
    capacity: Callable[[], int]

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results as they finish. No item is queued, so that `items` can end at short notice."""
        waiting = iter(items)
        running: set[Future[Result]] = set()
        while True:
            free = max(self.capacity(), 1) - len(running)
            for item in islice(waiting, max(free, 0)):
                running.add(self.submit(task, item))
            if not running:
                return
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                yield future.result()


def open_workers(jobs: int | None, scheduler: str | None) -> AbstractContextManager[Workers]:
    """Up to `jobs` tasks at once; by default one for each core, or each thread of a cluster.

    `scheduler` is a Dask cluster's address. Tasks and items are pickled. Losing the workers
    raises ChildProcessError, or ConnectionError on a cluster.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if scheduler is None:
        return _processes(jobs or usable_cores())
    return _cluster(scheduler, jobs or sys.maxsize)


@contextmanager
def _processes(count: int) -> Iterator[Workers]:
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, _leave_stopping_to_parent) as pool:
        try:
            yield Workers(lambda *work: pool.submit(_run_in_process, *work), lambda: count)
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            if isinstance(error, BrokenExecutor):
                raise ChildProcessError("a worker was killed") from None
            raise


def _leave_stopping_to_parent() -> None:
    for stop in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        signal.signal(stop, lambda *_: None)  # not SIG_IGN, which a task's children would inherit


def _run_in_process(task: Callable[[Any], Any], item: Any) -> Any:
    # Being terminated must unwind the task, so that it can end whatever it started.
    try:
        signal.signal(signal.SIGTERM, _unwind)
        try:
            with showing_progress(False):  # standard error is the parent's to write on
                return task(item)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
    except KeyboardInterrupt:
        os._exit(1)  # or the pool would have it wait for a lock that a dead worker holds


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the pool sends another
    raise KeyboardInterrupt


@contextmanager
def _cluster(address: str, most: int) -> Iterator[Workers]:
    """The scheduler itself gives a dead worker's task to another."""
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

        @lru_cache(maxsize=1)
        def threads_during(_period: float) -> int:
            return int(sum(client.nthreads().values()))

        def capacity() -> int:
            return min(threads_during(time.monotonic() // _RECOUNT_S), most)

        try:
            yield Workers(client.get_executor(pure=False).submit, capacity)
        except (CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError):
            raise ConnectionError(f"lost the cluster at {address}") from None
