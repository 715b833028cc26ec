"""The program of a worker that `calls` starts: it answers calls until its input ends.

It is run by its path, and so needs neither Tadoru nor the user's script to be imported. Messages
are pickled one after another. The first is the parent's `sys.path`, and the rest are requests.
"""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO

RETURNED, RAISED, UNUSABLE = range(3)  # how a reply begins
GRACE_S = 1.0  # for an idle worker to end in good order


def _listen(source: BinaryIO, requests: SimpleQueue[bytes | None]) -> None:
    """In a thread, so that the parent's end is seen even in the middle of a long call."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(source))
    requests.put(None)
    time.sleep(GRACE_S)
    if hasattr(os, "killpg"):  # along with any programs that the function started
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def _dumps(value: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


def _raised(error: BaseException) -> bytes:
    """The exception itself if it can be rebuilt, and otherwise its name and message."""
    note = "In a worker process:\n" + "".join(traceback.format_tb(error.__traceback__)[1:])
    error.add_note(note.rstrip())
    try:
        pickle.loads(reply := _dumps((RAISED, error)))
    except Exception:
        stand_in = type(type(error).__name__, (Exception,), {})(str(error))
        stand_in.add_note(note.rstrip())
        return _dumps((RAISED, stand_in))
    return reply


def _answer(request: bytes, known: dict[int, Any]) -> bytes:
    """A request's arguments are by position or name. Some are places in the function's data."""
    try:
        number, definition, values, places = pickle.loads(request)
        if definition:
            known[number] = pickle.loads(definition)
    except Exception as error:
        return pickle.dumps((UNUSABLE, f"{type(error).__name__}: {error}"))
    function, data = known[number]
    arguments = values | {key: data[place] for key, place in places.items()}
    leading = [arguments.pop(k) for k in range(len(arguments)) if k in arguments]
    try:
        return _dumps((RETURNED, function(*leading, **arguments)))
    except BaseException as error:
        return _raised(error)


def main() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the parent's to handle
    # The function, and programs that it starts, must not read or write among the messages.
    source, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = pickle.load(source)
    requests: SimpleQueue[bytes | None] = SimpleQueue()
    threading.Thread(target=_listen, args=(source, requests), daemon=True).start()

    import numpy as np

    np.seterr(all="ignore")  # as the sampler has it, for its far-out probes
    known: dict[int, Any] = {}
    with suppress(BrokenPipeError), replies:
        while request := requests.get():
            pickle.dump(_answer(request, known), replies)
            replies.flush()


if __name__ == "__main__":
    main()
