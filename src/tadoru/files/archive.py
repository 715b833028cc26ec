"""Tadoru's own stored files: NumPy's .npz, with a JSON header that names a kind and a version."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tadoru.errors import InputError
from tadoru.files.atomic import replacing
from tadoru.files.documents import check_kind

MOST_UNPACKED_BYTES = 8 * 2**30


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"kind": kind, "version": version, **header})
    with replacing(path) as stream:
        np.savez(stream, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def reading_archive(path: Path, kind: str, version: int) -> Iterator[tuple[Any, Any]]:
    """Give the header and the arrays. Whatever the block finds amiss is reported as damage."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            if (
                sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
                > MOST_UNPACKED_BYTES
            ):
                raise InputError(f"{path} unpacks to over {MOST_UNPACKED_BYTES // 2**30} GiB")
            header = json.loads(arrays["header"].tobytes())
            check_kind(path, header, kind, version)
            yield header, arrays
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged, or is not a {kind} from Tadoru ({error})") from None
