"""Tadoru's own stored files: NumPy's .npz, with a JSON header that names a kind and a version."""

import io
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
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    size = sum(_stored_bytes(np.asarray(member)) for member in members.values())
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"cannot write {path}: at {size / 2**30:.1f} GiB, this {kind} is over the limit of "
            f"{MOST_UNPACKED_BYTES // 2**30} GiB, and could not be read back"
        )
    with replacing(path) as stream:
        np.savez(stream, **members)


def _stored_bytes(array: np.ndarray) -> int:
    """Its size as an .npy file, which is what the reader counts."""
    heading = io.BytesIO()
    np.lib.format.write_array_header_1_0(heading, np.lib.format.header_data_from_array_1_0(array))
    return heading.tell() + array.nbytes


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
