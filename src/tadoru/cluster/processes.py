"""Workers that are processes of this machine, and end with the one that started them."""

import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from threading import Thread
from typing import Any, cast

from tadoru.cluster.workers import Workers
from tadoru.progress import showing_progress

_UNWINDING_S = 3


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(count, context, _follow_parent) as pool:
        try:
            yield Workers(lambda *work: pool.submit(_run_in_process, *work), lambda: count)
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            if isinstance(error, BrokenExecutor):
                raise ChildProcessError("a worker was killed") from None
            raise


def _follow_parent() -> None:
    """Leave it to the parent to stop this worker, unless the parent is killed."""
    for stop in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        signal.signal(stop, lambda *_: None)  # not SIG_IGN, which a task's children would inherit
    Thread(target=_end_after_parent, daemon=True).start()


def _end_after_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_UNWINDING_S)
    os._exit(1)  # the task is in compiled code, which sees no signal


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
