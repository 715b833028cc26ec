"""A solver as a child process that cannot block, flood or outlive its judge. POSIX only."""

import os
import secrets
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Self, cast

import psutil

from tadoru.errors import InputError

_MOST_UNREAD_BYTES = 2**20  # a whole game's paths take less, however long each is
_KEPT_STDERR_BYTES = 4096
_CHUNK_BYTES = 2**16
_EXIT_CHECK_S = 0.05
_FINAL_EXIT_CHECK_S = 0.0005
_MARK = "TADORU_JUDGED"


class SolverError(Exception):
    """The process failed. `verdict` says how: "crashed", "late" or "flooded"."""

    def __init__(self, verdict: str, reason: str) -> None:
        super().__init__(reason)
        self.verdict = verdict


class SolverProcess:
    """Starts at once. Leaving the `with` block kills it, and everything that it started."""

    def __init__(self, command: Sequence[str], time_limit: float, *, keep_stderr: bool) -> None:
        self._mark = secrets.token_hex(8)
        self._time_limit = time_limit
        self._started = time.perf_counter()
        try:
            self._child = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if keep_stderr else None,
                env={**os.environ, _MARK: self._mark},
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"cannot run {command[0]!r}: {error.strerror}") from None
        self._stdin = cast(IO[bytes], self._child.stdin)
        os.set_blocking(self._stdin.fileno(), False)
        self._unsent, self._unread, self._stderr = bytearray(), bytearray(), bytearray()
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
    def last_stderr_line(self) -> str:
        return self._stderr.decode(errors="replace").strip().rpartition("\n")[2]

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

    def finish(self) -> None:
        """Wait for a clean exit, which the contest requires within the limit too."""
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
        ready = self._poller.poll(1000 * wait)
        for descriptor, _ in ready:
            if chunk := os.read(descriptor, _CHUNK_BYTES):
                self._buffers[descriptor] += chunk
            else:
                self._poller.unregister(descriptor)
                del self._buffers[descriptor]
        del self._stderr[:-_KEPT_STDERR_BYTES]
        if len(self._unread) > _MOST_UNREAD_BYTES:
            raise SolverError("flooded", "the solver wrote over 1 MiB that no query asked for")
        if self.elapsed > self._time_limit:
            raise SolverError("late", f"the time limit of {self._time_limit:g} s ran out")
        return bool(ready)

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
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._has_exited(flags=0)
        # A descendant that left the process group still carries the mark.
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_MARK) == self._mark:
                    process.kill()
        self._child.__exit__(None, None, None)
