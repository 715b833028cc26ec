"""Ctrl-C, held back for the moment in which compiled code cannot take it.

A signal that arrives during a kernel is handled in the next Python code to run. That is often code
which Numba calls to build the kernel's result, and an exception there crashes the process. LLVM's
callbacks, and finalisers, drop the exception instead.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

# Beginnings of modules' names. A named tuple's constructor has a module of its own.
_CALLED_BACK = ("numba.core.serialize", "namedtuple_", "ctypes", "llvmlite", "weakref", "_weakref")


@contextmanager
def _handling_interrupts(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """A caller's own handler is left in place."""
    earlier = signal.getsignal(signal.SIGINT)
    ours = earlier in (signal.default_int_handler, interrupt_when_safe)
    if earlier is handler or not ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def safe_interrupts() -> Iterator[None]:
    """For code that calls kernels from the main thread."""
    with _handling_interrupts(interrupt_when_safe):
        yield


@contextmanager
def deferred_interrupt() -> Iterator[list[int]]:
    """Only note the first Ctrl-C, in a list. A second one interrupts."""
    noted: list[int] = []

    def note(number: int, _frame: FrameType | None) -> None:
        noted.append(number)
        signal.signal(signal.SIGINT, interrupt_when_safe)

    with _handling_interrupts(note):
        yield noted


def interrupt_when_safe(_signal: int, frame: FrameType | None) -> None:
    """A signal handler. If it is not safe now, a profile hook tries at each call and return."""
    _interrupt_if_safe(frame)
    sys.setprofile(_interrupt_if_safe)  # which Python removes when it raises


def _interrupt_if_safe(frame: FrameType | None, *_event: object) -> None:
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_CALLED_BACK) or frame.f_code.co_name == "__del__":
            return
        frame = frame.f_back
    raise KeyboardInterrupt
