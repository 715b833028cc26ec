"""A solver as a child process that cannot block, flood or outlive its judge. POSIX only."""

import os
import secrets
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import IO, Self, cast

import psutil

from tadoru.ahc003.contest.family import MARK, Family, guarding
from tadoru.errors import InputError

_MOST_UNREAD_BYTES = 2**20  # a whole game's paths take less, however long each is
_KEPT_STDERR_BYTES = 8192  # room for a stack trace
_CHUNK_BYTES = 2**16
_STANDARD_ERROR = 2
_EXIT_CHECK_S = 0.05
_FINAL_EXIT_CHECK_S = 0.0005
_TRACE_EVERY_S = 0.25


class SolverError(Exception):
    """The process failed. `verdict` says how: "crashed", "late" or "flooded"."""

    def __init__(self, verdict: str, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


def _start(command: Sequence[str], mark: str) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, MARK: mark},
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"cannot run {command[0]!r}: {error.strerror}") from None


class SolverProcess:
    """Starts at once. Leaving the `with` block kills it, and everything that it started.

    Its standard error is kept, or else passed on with its last line ended.
    """

    def __init__(self, command: Sequence[str], time_limit: float, *, keep_stderr: bool) -> None:
        mark = secrets.token_hex(8)
        self._unsent, self._unread, self._stderr = bytearray(), bytearray(), bytearray()
        self._keep_stderr, self._in_mid_line = keep_stderr, False
        with ExitStack() as stack:
            guard = stack.enter_context(guarding(mark))
            strangers = psutil.pids()
            self._time_limit = time_limit
            self._started = time.perf_counter()
            self._child = stack.enter_context(_start(command, mark))
            stack.callback(self._drain_stderr)
            self._family, self._traced = Family(self._child.pid, mark, strangers), 0.0
            stack.callback(self._has_exited, flags=0)
            stack.callback(self._family.kill)
            guard(self._child.pid)
            self._ending = stack.pop_all()
        self._stdin = cast(IO[bytes], self._child.stdin)
        os.set_blocking(self._stdin.fileno(), False)
        pipes = [(self._child.stdout, self._unread), (self._child.stderr, self._stderr)]
        self._buffers = {pipe.fileno(): buffer for pipe, buffer in pipes if pipe}
        self._poller = select.poll()
        for descriptor in self._buffers:
            self._poller.register(descriptor, select.POLLIN)
        self.cpu_time = 0.0

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def kept_stderr(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    def send(self, line: str) -> None:
        """Write a line, without ever waiting for a solver that does not read."""
        self._unsent += line.encode() + b"\n"
        self._flush()

    def receive(self) -> str:
        """The next line, trimmed."""
        while b"\n" not in self._unread:
            wait = _EXIT_CHECK_S if self._buffers else _FINAL_EXIT_CHECK_S
            if not self._pump(wait) and self._has_exited() and not self._pump(0):
                if not self._unread or self._child.returncode:
                    raise SolverError("crashed", f"{self._exit_reason()} without answering")
                self._unread += b"\n"
        end = self._unread.index(b"\n") + 1
        line = self._unread[:end].decode(errors="replace").strip()
        del self._unread[:end]
        return line

    def finish(self, last_line: str) -> None:
        """Send it, and wait for a clean exit, which the contest requires within the limit too."""
        self._family.trace()
        self.send(last_line)
        while not self._has_exited():
            if not self._unsent:
                self._stdin.close()
            self._pump(_FINAL_EXIT_CHECK_S)
        self._pump(0)
        if self._child.returncode:
            raise SolverError("crashed", self._exit_reason())

    def _flush(self) -> None:
        try:
            del self._unsent[: self._stdin.write(self._unsent) or 0]
        except BrokenPipeError:
            self._unsent.clear()  # it may have written its answers already

    def _pump(self, wait: float) -> bool:
        """Move what is ready through the pipes, and say whether anything came."""
        if self._unsent:
            self._flush()
        if self.elapsed > self._traced + _TRACE_EVERY_S:  # in case it crashes, and leaves orphans
            self._family.trace()
            self._traced = self.elapsed
        ready = self._poller.poll(1000 * wait)
        for descriptor, _ in ready:
            if chunk := os.read(descriptor, _CHUNK_BYTES):
                self._buffers[descriptor] += chunk
            else:
                self._poller.unregister(descriptor)
                del self._buffers[descriptor]
        self._pass_stderr()
        if len(self._unread) > _MOST_UNREAD_BYTES:
            raise SolverError("flooded", "the solver wrote over 1 MiB that no query asked for")
        if self.elapsed > self._time_limit:
            raise SolverError("late", f"the time limit of {self._time_limit:g} s ran out")
        return bool(ready)

    def _pass_stderr(self) -> None:
        if self._keep_stderr:
            del self._stderr[:-_KEPT_STDERR_BYTES]
        elif self._stderr:
            self._in_mid_line = not self._stderr.endswith(b"\n")
            with suppress(OSError):  # the game goes on though no one reads this
                while self._stderr:
                    del self._stderr[: os.write(_STANDARD_ERROR, self._stderr)]
            self._stderr.clear()

    def _drain_stderr(self) -> None:
        """Take its last words. One read empties a pipe, and an escaped daemon may never stop."""
        descriptor = cast(IO[bytes], self._child.stderr).fileno()
        os.set_blocking(descriptor, False)
        with suppress(BlockingIOError):
            self._stderr += os.read(descriptor, _MOST_UNREAD_BYTES)
        self._pass_stderr()
        if self._in_mid_line:
            self._stderr += b"\n"
            self._pass_stderr()

    def _has_exited(self, flags: int = os.WNOHANG) -> bool:
        if self._child.returncode is None:
            pid, status, usage = os.wait4(self._child.pid, flags)
            if pid:
                self._child.returncode = os.waitstatus_to_exitcode(status)
                self.cpu_time = usage.ru_utime + usage.ru_stime
        return self._child.returncode is not None

    def _exit_reason(self) -> str:
        code = self._child.returncode
        if code < 0:
            return f"the solver was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"the solver exited with status {code}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.close()
