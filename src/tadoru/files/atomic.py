"""Replace a file all at once, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tadoru.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a stream whose contents become `path` if the block ends without an error."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not an ordinary file")
    target = path.resolve()  # through a symbolic link, rather than over it
    draft = target.with_name(f".tadoru-{secrets.token_hex(8)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        stream = draft.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with stream:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text, atomically."""
    with replacing(path) as stream:
        stream.write(text.encode())


def append_text(path: Path, text: str) -> None:
    """Add to a file in a single write, which is undone if the disk fills up."""
    data = text.encode()
    with path.open("ab", buffering=0) as stream:
        end = stream.tell()
        if stream.write(data) < len(data):
            stream.truncate(end)
            raise InputError(f"cannot write {path}: there is no room left")
