"""Take turns at a file that is read, changed and written back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from tadoru.errors import InputError
from tadoru.progress import announcing, showing_progress


@contextmanager
def locked(path: str | PathLike[str], *, progress: bool = True) -> Iterator[None]:
    """Wait until no other process or thread is in such a block for this file.

    The system frees the lock of a process that is killed.
    """
    from filelock import FileLock

    target = Path(path).resolve()
    marker = target.with_name(f".{target.name[-100:]}.lock")
    lock = FileLock(marker, is_singleton=True)  # so that blocks can nest
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            showing_progress(progress),
            announcing(f"Waiting for another program to finish with {path}"),
        ):
            lock.acquire()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            # Whoever then locks the old marker sees that it has gone, and makes a new one.
            with suppress(OSError):  # Windows deletes no open file
                marker.unlink()
        lock.release()
