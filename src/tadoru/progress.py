"""Progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from threading import Timer
from typing import Any, cast

from tadoru.interrupts import safe_interrupts

_QUIET_S = 1.0
_LOG_EVERY_S = 10.0
_QUIET_AFTER_COMPILING_S = 3.0
_quiet_until = 0.0
# An entry for each block that has turned progress off. It is the whole process's, as standard
# error is, and so holds in a sampler's threads too.
_silencers: list[None] = []


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    """Unless `shown`, silence every bar and announcement in this block, however deep."""
    with ExitStack() as stack:
        if not shown:
            _silencers.append(None)
            stack.callback(_silencers.pop)
        yield


@contextmanager
def long_block(progress: bool) -> Iterator[None]:
    """Work that is safe to interrupt, and silent unless `progress`."""
    with safe_interrupts(), showing_progress(progress):
        yield


def long_call[Call: Callable[..., Any]](call: Call) -> Call:
    """Make a function a long block, by its keyword-only `progress: bool = True`.

    It goes above any `announcing` of the same function.
    """

    @wraps(call)
    def obeying(*arguments: Any, **options: Any) -> Any:
        with long_block(options.get("progress", True)):
            return call(*arguments, **options)

    return cast(Call, obeying)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Give a function of (done, total), which shows nothing unless the job turns out to be long.

    It draws a bar on a terminal, and writes occasional lines anywhere else.
    """
    due = time.monotonic() + _QUIET_S
    draw: Callable[[int, int], None] | None = None

    def report(done: int, total: int) -> None:
        nonlocal due, draw
        if _silencers or time.monotonic() < max(due, _quiet_until):
            return
        if sys.stderr and sys.stderr.isatty():
            draw = draw or stack.enter_context(_terminal_bar(label))
            draw(done, total)
        else:
            note(f"{label}: {done:,} of {total:,}")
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
            note(f"{what}...")

    timer = Timer(_QUIET_S, announce)
    try:
        timer.start()
        yield
    finally:
        timer.cancel()


def note_compiling() -> None:
    """Explain the wait once. The small job that set it off needs no progress of its own."""
    global _quiet_until
    if _silencers:
        return
    if not _quiet_until:
        note("Compiling kernels. This happens once after each install or upgrade.")
    _quiet_until = time.monotonic() + _QUIET_AFTER_COMPILING_S


def note(line: str) -> None:
    """Explain a wait, unless progress is off. No work is lost for want of a reader."""
    if sys.stderr and not _silencers:
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)
