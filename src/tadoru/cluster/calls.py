"""Many calls of a few functions, from several threads, each made in a worker process.

A function and its data go to each worker once, by cloudpickle. Workers do not import the caller's
script, so it needs no `__main__` guard, and the function may be a lambda or come from a notebook.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import LifoQueue
from typing import IO, Any, cast

from tadoru.cluster import serve
from tadoru.errors import InputError, WorkerLost

Function = Callable[..., Any]


class _Worker:
    def __init__(self, variables: Mapping[str, str]) -> None:
        # In a session of its own, so that Ctrl-C lets the call in hand finish.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", serve.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **variables},
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self.known: set[int] = set()  # the functions that it has been sent
        pickle.dump(sys.path, self._requests)

    def ask(self, request: bytes) -> bytes:
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
            return cast(bytes, pickle.load(self._replies))
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.dismiss()
            status = self.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        raise WorkerLost(f"a worker process {how}. It may have crashed, or run out of memory")

    def dismiss(self) -> None:
        with suppress(OSError):
            self._requests.close()

    def wait(self) -> int:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2 * serve.GRACE_S)
        self._process.kill()  # if it is in compiled code, which holds up its own watch
        status = self._process.wait()
        self._replies.close()
        return status


class ProcessCalls:
    """Up to `count` workers. Each starts when it is first needed, and `close` ends them all.

    `variables` are added to their environment.
    """

    def __init__(self, count: int, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables or {}
        self._idle: LifoQueue[_Worker | None] = LifoQueue()  # None: room for another
        for _ in range(count):
            self._idle.put(None)
        self._started: list[_Worker] = []
        self._lock, self._closed = threading.Lock(), False
        self._remotes: dict[tuple[int, ...], tuple[Function, Any]] = {}

    def remote(self, function: Function, data: Sequence[Any]) -> Function:
        """A stand-in for the function. An argument that is one of `data` is not sent again."""
        key = (id(function), *map(id, data))
        if key in self._remotes:
            return self._remotes[key][0]
        number, definition = len(self._remotes), _pickled(function, data)
        places_by_id = {id(item): place for place, item in enumerate(data)}

        def call(*leading: Any, **named: Any) -> Any:
            values, places = {}, {}
            for name, value in (*enumerate(leading), *named.items()):
                if id(value) in places_by_id:
                    places[name] = places_by_id[id(value)]
                else:
                    values[name] = value
            return self._call(number, definition, values, places)

        self._remotes[key] = call, (function, data)  # kept alive, so that the ids stay theirs
        return call

    def _call(self, number: int, definition: bytes, *arguments: Any) -> Any:
        worker, reply = self._idle.get(), None
        try:
            worker = worker or self._start()
            request = (number, None if number in worker.known else definition, *arguments)
            reply = worker.ask(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
            outcome, value = pickle.loads(reply)
            if outcome == serve.UNUSABLE:
                raise WorkerLost(f"a worker process could not load the function or data ({value})")
            worker.known.add(number)
        finally:
            self._idle.put(worker if reply else None)
        if outcome == serve.RAISED:
            raise value
        return value

    def _start(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise WorkerLost("the worker processes have been stopped")
            try:
                self._started.append(_Worker(self._variables))
            except OSError as error:
                raise WorkerLost(f"a worker process could not be started ({error})") from None
            return self._started[-1]

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._started:
            worker.dismiss()
        for worker in self._started:
            worker.wait()


def _pickled(function: Function, data: Sequence[Any]) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps((function, tuple(data))))
    except Exception as error:
        name = getattr(function, "__name__", "the function")
        raise InputError(
            f"{name}, or data or a global that it uses, cannot be sent to another process "
            f"({error}). Open files and connections inside the function, or leave out processes"
        ) from None
