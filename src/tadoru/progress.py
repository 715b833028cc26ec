"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer

_QUIET_S = 1.0
_LOG_EVERY_S = 10.0
_QUIET_AFTER_COMPILING_S = 3.0
_quiet_until = 0.0


@contextmanager
def progress_bar(label: str, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Give a function of (done, total), which shows nothing unless the job turns out to be long.

    It draws a bar on a terminal, and writes occasional lines anywhere else.
    """
    due = time.monotonic() + _QUIET_S
    draw: Callable[[int, int], None] | None = None

    def report(done: int, total: int) -> None:
        nonlocal due, draw
        if not shown or time.monotonic() < max(due, _quiet_until):
            return
        if sys.stderr.isatty():
            draw = draw or stack.enter_context(_terminal_bar(label))
            draw(done, total)
        else:
            _say(f"{label}: {done:,} of {total:,}")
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
def announcing(what: str) -> Iterator[None]:
    """For a step that cannot be counted: say what it is, if it turns out to be long."""

    def announce() -> None:
        if time.monotonic() >= _quiet_until:
            _say(f"{what}...")

    timer = Timer(_QUIET_S, announce)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def note_compiling() -> None:
    """Explain the wait once. The small job that set it off needs no progress of its own."""
    global _quiet_until
    if not _quiet_until:
        _say("Compiling kernels. This happens once after each install or upgrade.")
    _quiet_until = time.monotonic() + _QUIET_AFTER_COMPILING_S


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
