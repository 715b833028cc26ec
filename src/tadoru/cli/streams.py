"""Standard output and error that let a command finish its work when their reader has gone."""

import io
import os
import sys
from typing import Any, TextIO


class _Unfailing(io.RawIOBase):
    """Drops what cannot be written."""

    def __init__(self, raw: io.RawIOBase) -> None:
        self._raw = raw

    def write(self, data: Any) -> int | None:
        try:
            return self._raw.write(data)
        except OSError:
            return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()


def guard_standard_streams() -> None:
    # A descriptor that was closed from the start would be given to the next file to be opened.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    sys.stdout = _guarded(sys.stdout, 1, holds_results=True)
    sys.stderr = _guarded(sys.stderr, 2, holds_results=False)


def _guarded(stream: TextIO | None, descriptor: int, *, holds_results: bool) -> TextIO:
    if stream is None:
        return open(descriptor, "w", encoding="utf-8", errors="replace", closefd=False)
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors="backslashreplace")  # its encoding may lack the letters of an id
    if holds_results and stream.seekable() and not stream.isatty():
        return stream  # a file, so a failure to write is a loss that must be reported
    line_buffering = stream.line_buffering or stream.write_through
    raw: Any = getattr(stream.buffer, "raw", stream.buffer)  # `python -u` has no buffer between
    buffer = io.BufferedWriter(_Unfailing(raw))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=line_buffering)
