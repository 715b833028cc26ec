"""The files of the cache. One that is damaged, or cannot be written, only costs time."""

import atexit
import os
import shutil
import sys
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
from numba.misc.appdirs import user_cache_dir

from tadoru.errors import InputError
from tadoru.files.atomic import replacing
from tadoru.progress import note

_CHECKSUM_BYTES = 4
_SHARED = "TADORU_SHARED_KERNELS"  # folders of what this process's ancestors could not save
_TEMPORARY_PLACES = (None, "/dev/shm")  # the usual one; then memory, in case the disk is full
_REMEDY = "set TADORU_CACHE to a folder that can be written"
# Users' functions. The README's takes a few KiB, and one with a large global array up to 1 MiB.
MOST_FUNCTIONS, MOST_FUNCTION_BYTES = 1000, 100 * 2**20
_PUBLISHED = "functions"
_PRIVATE = f"functions-of-{os.getuid() if hasattr(os, 'getuid') else 'user'}"

_publishing = False
_unsaved: dict[str, bytes] = {}


def cache_root() -> Path:
    """$TADORU_CACHE, or else the user's cache folder, with a level for the tools' versions."""
    root = os.environ.get("TADORU_CACHE") or user_cache_dir("tadoru", appauthor=False)
    return Path(root, _tools())


def _tools() -> str:
    return f"{sys.implementation.cache_tag}-numba{numba.__version__}-numpy{np.__version__}"


def _shared_folders() -> list[str]:
    return list(filter(None, os.environ.get(_SHARED, "").split(os.pathsep)))


def _checksum(name: str, content: bytes | memoryview) -> bytes:
    """It starts from the name, since a CRC of nothing is 0, and would pass a file of zeros."""
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_CHECKSUM_BYTES)


def read_entry(name: str) -> memoryview | None:
    """What was written under this name, if it is there and whole."""
    for root in (cache_root(), *(Path(folder, _tools()) for folder in _shared_folders())):
        with suppress(OSError):
            stored = memoryview((root / name).read_bytes())
            if stored[:_CHECKSUM_BYTES] == _checksum(name, content := stored[_CHECKSUM_BYTES:]):
                return content
    return None


def write_entry(name: str, content: bytes) -> None:
    stored = _checksum(name, content) + content
    try:
        with replacing(cache_root() / name) as stream:
            stream.write(stored)
    except (InputError, OSError):
        if not _unsaved:
            note(f"The kernels cannot be kept in {cache_root()}. To compile only once, {_REMEDY}.")
        _unsaved[name] = stored


def read_function(name: str) -> memoryview | None:
    """What `write_function` wrote, which then counts as recently used."""
    for folder in (_PUBLISHED,) if _publishing else (_PRIVATE, _PUBLISHED):
        if (content := read_entry(f"{folder}/{name}")) is not None:
            with suppress(OSError):
                os.utime(cache_root() / folder / name)
            return content
    return None


def write_function(name: str, content: bytes) -> None:
    """For the user's eyes only, since compiled code holds the values of its globals."""
    folder = cache_root() / (_PUBLISHED if _publishing else _PRIVATE)
    with suppress(InputError, OSError):
        folder.mkdir(0o777 if _publishing else 0o700, parents=True, exist_ok=True)
        with replacing(folder / name) as stream:
            if not _publishing:
                os.fchmod(stream.fileno(), 0o600)
            stream.write(_checksum(f"{folder.name}/{name}", content) + content)
        _drop_least_recently_used(folder)


def _drop_least_recently_used(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir()]
    entries.sort(key=lambda entry: entry[0].st_mtime_ns, reverse=True)
    total = 0
    for count, (status, path) in enumerate(entries):
        total += status.st_size
        if count >= MOST_FUNCTIONS or total > MOST_FUNCTION_BYTES:
            path.unlink(missing_ok=True)


def publish_functions() -> None:
    """For a bundle's compile phase, which a judge may run as another user than the program."""
    global _publishing
    _publishing = True


def require_saved() -> None:
    """For a caller whose only purpose is to fill the cache."""
    if _unsaved:
        raise InputError(f"cannot write the kernels to {cache_root()}; {_REMEDY}")


def share_unsaved() -> None:
    """Give the processes that this one starts the kernels that the cache would not take."""
    missing = [name for name in list(_unsaved) if read_entry(name) is None]
    for place in _TEMPORARY_PLACES if missing else ():
        with suppress(OSError):
            folder = tempfile.mkdtemp(prefix="tadoru-kernels-", dir=place)
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            for name in missing:
                (path := Path(folder, _tools(), name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_unsaved[name])
            os.environ[_SHARED] = os.pathsep.join([folder, *_shared_folders()])
            return
