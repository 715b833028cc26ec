"""Kill a solver and all that it started. Run as a program, this does so for a dead judge."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, cast

import psutil

MARK = "TADORU_JUDGED"  # an environment variable, which a solver's descendants inherit

# The first line is the solver's id. The input then ends only if the judge dies.
_GUARD = 'read -r solver || exit; read -r _; exec "$@" "$solver"'


class Family:
    """A solver that leads its own session, and its descendants. `strangers` are older than it."""

    def __init__(self, solver: int, mark: str, strangers: Iterable[int] = ()) -> None:
        self._solver, self._mark, self._strangers = solver, mark, frozenset(strangers)
        self._members: set[psutil.Process] = set()  # which tell a reused id from the original

    def trace(self, *, by_mark: bool = False) -> None:
        """Note those that are in a member's session, or are its children, while that shows."""
        others = []
        for pid in set(psutil.pids()) - self._strangers:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                others.append((process, {process.ppid(), os.getsid(pid)}))
        self._add_relatives(others)
        if by_mark:  # all that an orphan in a session of its own has to show
            unknown = [process for process, _ in others if process not in self._members]
            self._members.update(filter(self._is_marked, unknown))
            self._add_relatives(others)

    def _add_relatives(self, others: list[tuple[psutil.Process, set[int]]]) -> None:
        elders = {self._solver, *(member.pid for member in self._members if member.is_running())}
        while found := {process for process, ties in others if ties & elders} - self._members:
            self._members |= found
            elders |= {process.pid for process in found}

    def _is_marked(self, process: psutil.Process) -> bool:
        try:
            return process.environ().get(MARK) == self._mark
        except (psutil.Error, OSError, SystemError):  # the last is psutil's, on macOS
            return False

    def kill(self) -> None:
        killed: set[psutil.Process] = set()
        try:
            self.trace(by_mark=True)  # first, as a parent's death hides whose its children were
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._solver, signal.SIGKILL)
        while living := self._members - killed:
            for process in living:
                with suppress(psutil.Error, OSError):
                    process.kill()
            killed |= living
            self.trace(by_mark=True)  # for any that were started meanwhile


@contextmanager
def guarding(mark: str) -> Iterator[Callable[[int], object]]:
    """Give a function that takes a solver's id. If this process is killed, its family is too.

    The guard is an idle shell, in a session of its own so that it outlives a killed job.
    """
    command = ["/bin/sh", "-c", _GUARD, "sh", sys.executable, "-P", __file__, mark]
    with subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            yield lambda solver: cast(IO[bytes], guard.stdin).write(b"%d\n" % solver)
        finally:
            guard.kill()


if __name__ == "__main__":
    Family(int(sys.argv[2]), sys.argv[1]).kill()
