"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Timer

_QUIET_S = 1.5
_LOG_EVERY_S = 10.0
_explained = Event()  # the small jobs that compile kernels are slow only for that reason


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Give a function of (done, total), which shows nothing unless the job turns out to be long.

    It draws a bar on a terminal, and writes occasional lines anywhere else.
    """
    due = time.monotonic() + _QUIET_S
    draw: Callable[[int, int], None] | None = None

    def report(done: int, total: int) -> None:
        nonlocal due, draw
        if time.monotonic() < due or _explained.is_set():
            return
        if sys.stderr.isatty():
            draw = draw or stack.enter_context(_terminal_bar(label))
            draw(done, total)
        else:
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr, flush=True)
            due = time.monotonic() + _LOG_EVERY_S

    with ExitStack() as stack:
        yield report


@contextmanager
def _terminal_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def compiling() -> Iterator[None]:
    """Explain the wait, if there turns out to be one."""
    message = "Compiling kernels. This happens once after each install or upgrade."
    timer = Timer(_QUIET_S, lambda: print(message, file=sys.stderr, flush=True))
    timer.start()
    _explained.set()
    try:
        yield
    finally:
        timer.cancel()
        _explained.clear()
