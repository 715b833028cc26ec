"""Workers on a Dask cluster. Dask would wait for lost ones for ever, so it is watched."""

import logging
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from tadoru.cluster.versions import (
    require_same_dask,
    require_same_tadoru,
    run_if_same,
    tadoru_build,
)
from tadoru.cluster.workers import Task, Workers
from tadoru.errors import InputError, import_extra
from tadoru.progress import note

_CONNECT_S = 10
_CLOSE_S = 2
_RECOUNT_S = 1  # between asking a cluster its size, since it may grow or shrink
_PATIENCE_S = 30  # for an answer, or for a worker to be restarted
_LOGGERS = ("distributed", "distributed.client", "tornado.application")


@contextmanager
def dask_workers(address: str, most: int) -> Iterator[Workers]:
    """The scheduler itself gives a dead worker's task to another."""
    distributed = import_extra("distributed", "a cluster")
    with _without_dask_logs(), _connected(distributed, address) as client:
        watch = _Watch(client, address, distributed.versions.get_versions())
        watch.check_scheduler()
        if not watch.count_threads():
            raise InputError(f"the cluster at {address} has no workers")
        submit = partial(client.get_executor(pure=False).submit, run_if_same, tadoru_build())
        try:
            shared = partial(_shared, distributed, client)
            yield Workers(submit, lambda: min(watch.capacity(), most), shared)
        except (InputError, ConnectionError):
            raise
        except Exception as error:
            watch.count_threads()  # which names the cause, if it is the scheduler or a newcomer
            if isinstance(error, distributed.KilledWorker):
                raise ConnectionError(f"workers at {address} keep dying on one task") from None
            if isinstance(error, CancelledError | distributed.comm.CommClosedError):
                raise ConnectionError(f"the cluster at {address} dropped its tasks") from None
            raise


@contextmanager
def _shared(distributed: Any, client: Any, task: Task) -> Iterator[Task]:
    """A plugin reaches workers that join later; scattered data would draw tasks to its holder."""

    class Holder(distributed.WorkerPlugin):  # type: ignore[misc]
        def __init__(self, pickled: bytes) -> None:
            self.pickled = pickled  # opened only once the worker's version has been checked

    name = f"tadoru-{uuid.uuid4().hex}"
    client.register_plugin(Holder(pickle.dumps(task)), name=name)
    try:
        yield partial(_run_shared, name)
    finally:
        with suppress(Exception):  # the cluster may be what failed
            client.sync(lambda: client.unregister_worker_plugin(name), callback_timeout=_CLOSE_S)


def _run_shared(name: str, item: Any) -> Any:
    holder = import_extra("distributed", "a cluster").get_worker().plugins[name]
    if not hasattr(holder, "task"):
        holder.task = pickle.loads(holder.pickled)
    return holder.task(item)


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """They tell in tracebacks what the errors here tell in a line."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, _LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


@contextmanager
def _connected(distributed: Any, address: str) -> Iterator[Any]:
    class Client(distributed.Client):  # type: ignore[misc]
        def start(self, **options: Any) -> None:
            """Dask's own time limit does not cover a peer that accepts a call and says nothing."""
            try:
                super().start(callback_timeout=_PATIENCE_S, **options)
            except BaseException:
                _close(self)  # or it hangs Python's exit
                raise

    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        reason = str(error) or "it does not answer"
        raise InputError(f"cannot reach a Dask scheduler at {address}: {reason}") from None
    except Exception as error:  # whatever a scheduler makes of a greeting that it does not know
        raise InputError(
            f"the scheduler at {address} does not understand Dask {distributed.__version__}; "
            f"install that version there, and restart it ({error})"
        ) from None
    try:
        yield client
    finally:
        _close(client)


def _close(client: Any) -> None:
    with suppress(OSError):
        client.close(timeout=_CLOSE_S)


class _Watch:
    """Counts a cluster's threads, and checks each worker's versions when it is first seen."""

    def __init__(self, client: Any, address: str, versions: dict[str, Any]) -> None:
        self._client, self._address, self._versions = client, address, versions
        self._checked: set[str] = set()
        self._threads, self._recount_at = 0, 0.0
        self._empty_since: float | None = None

    def capacity(self) -> int:
        if time.monotonic() < self._recount_at:
            return self._threads
        self._threads = self.count_threads()
        now = time.monotonic()
        self._recount_at = now + _RECOUNT_S
        if self._threads:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            note(f"The cluster has no workers left. Waiting {_PATIENCE_S} s for one...")
        elif now - self._empty_since > _PATIENCE_S:
            raise ConnectionError(f"the cluster at {self._address} lost all its workers")
        return self._threads

    def check_scheduler(self) -> None:
        """It unpickles tasks, and so needs Tadoru too."""
        who, client = f"the scheduler at {self._address}", self._client
        require_same_dask(who, self._ask(lambda: client.scheduler.versions()), self._versions)

        async def build() -> Any:
            try:
                return await client.run_on_scheduler(tadoru_build)
            except (ImportError, AttributeError) as error:
                return error

        require_same_tadoru(who, self._ask(build))

    def count_threads(self) -> int:
        threads: dict[str, int] = self._ask(self._client.nthreads)
        if newcomers := sorted(threads.keys() - self._checked):
            self._check_workers(newcomers)
        return sum(threads.values())

    def _check_workers(self, workers: list[str]) -> None:
        """One that dies meanwhile is passed over."""
        client = self._client
        question = {"msg": {"op": "versions"}, "workers": workers, "on_error": "ignore"}
        reports = self._ask(lambda: client.scheduler.broadcast(**question))
        for worker, report in reports.items():
            require_same_dask(f"the worker at {worker}", report, self._versions)
        builds = self._ask(lambda: client.run(tadoru_build, workers=[*reports], on_error="return"))
        for worker, build in builds.items():
            if not isinstance(build, OSError):
                require_same_tadoru(f"the worker at {worker}", build)
                self._checked.add(worker)

    def _ask(self, question: Callable[[], Any]) -> Any:
        """Call it in the client's event loop, where Dask's calls can be given a time limit."""
        if self._client.status == "running":
            with suppress(Exception):  # a client that is losing its scheduler fails in many ways
                return self._client.sync(question, callback_timeout=_PATIENCE_S)
        raise ConnectionError(f"the cluster at {self._address} has stopped answering")
