"""The files that a table is kept in: one, or those in a folder or an archive."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import pyarrow as pa

from tadoru.errors import InputError
from tadoru.files.text import ARCHIVES, GPX, MEBIBYTE, PARQUET, WORKBOOKS, check_size

_TABLES = (".csv", ".tsv", *PARQUET, *WORKBOOKS)
_PERHAPS_TABLES = (".txt", "")  # in a folder that has no other
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}
_BOOKKEEPING = (".", "_", "~$")  # how the names of Spark's, macOS's and Excel's own files start
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


class Member(NamedTuple):
    """A file, on disk or in an archive."""

    name: str  # for messages
    path: PurePosixPath  # within its folder or archive
    size: int  # as stored, which is no more than unpacked
    raw: Callable[[], IO[bytes]]

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix.lower() in _DECOMPRESSORS

    @property
    def unpacked(self) -> PurePosixPath:
        """Its name in lower case, without `.gz` or the like."""
        return PurePosixPath((self.path.stem if self.is_compressed else self.path.name).lower())

    @contextmanager
    def opened(self, kind: str = "a table") -> Iterator[IO[bytes]]:
        with reporting_damage(self.name, kind), self.raw() as stream:
            if self.is_compressed:
                with _DECOMPRESSORS[self.path.suffix.lower()](stream) as unpacked:
                    yield unpacked
            else:
                yield stream


@contextmanager
def reporting_damage(name: str, kind: str = "a table") -> Iterator[None]:
    try:
        yield
    except (InputError, UnicodeError):
        raise
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except (*_DAMAGE, LookupError, TypeError, ValueError) as error:
        raise InputError(f"cannot read {name} as {kind}: {str(error).strip()}") from None


def members(path: Path, limit_mib: int, stack: ExitStack) -> list[Member]:
    """In order of name. An archive stays open until `stack` is closed."""
    with reporting_damage(str(path)):
        if not path.is_dir():
            return _in_file(path, PurePosixPath(path.name), limit_mib, stack)
        return [
            member
            for file, within in _files_under(path)
            for member in _in_file(file, within, limit_mib, stack)
        ]


def is_container(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in ARCHIVES or _is_tar(path)


def tables_among(found: list[Member]) -> list[Member]:
    surely, perhaps = (
        [member for member in found if member.unpacked.suffix in suffixes]
        for suffixes in (_TABLES, _PERHAPS_TABLES)
    )
    return surely or perhaps


def tracks_among(found: list[Member]) -> list[Member]:
    return [member for member in found if member.unpacked.suffix == GPX]


def files_of(path: Path) -> list[Path]:
    """Every file on disk that reading a table from `path` may take its rows from."""
    if not path.is_dir():
        return [path]
    found = [on_disk(*each) for each in _files_under(path)]
    archives = [Path(member.name) for member in found if is_container(Path(member.name))]
    return archives + [Path(member.name) for member in tables_among(found) + tracks_among(found)]


def _is_tar(path: Path) -> bool:
    return ".tar" in map(str.lower, path.suffixes[-2:]) or path.suffix.lower() == ".tgz"


def _is_data(path: PurePosixPath) -> bool:
    return not any(part.startswith(_BOOKKEEPING) for part in path.parts)


def _files_under(folder: Path) -> list[tuple[Path, PurePosixPath]]:
    found = [(file, PurePosixPath(*file.relative_to(folder).parts)) for file in folder.rglob("*")]
    return sorted((file, within) for file, within in found if file.is_file() and _is_data(within))


def on_disk(file: Path, within: PurePosixPath | None = None) -> Member:
    within = within or PurePosixPath(file.name)
    return Member(str(file), within, file.stat().st_size, lambda: file.open("rb"))


def _held(name: str, within: PurePosixPath, data: bytes) -> Member:
    return Member(name, within, len(data), partial(io.BytesIO, data))


def _in_file(file: Path, within: PurePosixPath, limit_mib: int, stack: ExitStack) -> list[Member]:
    if not is_container(file):
        if file.is_file():
            return [on_disk(file, within)]
        with file.open("rb") as pipe:  # which can be read only once
            check_size(file, len(data := pipe.read(limit_mib * MEBIBYTE + 1)), limit_mib)
            return [_held(str(file), within, data)]
    found = _in_tar(file, limit_mib) if _is_tar(file) else _in_zip(file, stack)
    return sorted((member for member in found if _is_data(member.path)), key=lambda m: m.path)


def _in_zip(file: Path, stack: ExitStack) -> list[Member]:
    archive = stack.enter_context(zipfile.ZipFile(file))
    return [
        Member(
            f"{file}/{entry.filename}",
            PurePosixPath(entry.filename),
            entry.file_size,
            partial(archive.open, entry),
        )
        for entry in archive.infolist()
        if not entry.is_dir()
    ]


def _in_tar(file: Path, limit_mib: int) -> list[Member]:
    """Held in memory, as a compressed tar file can only be read from its start."""
    found, size = [], 0
    with tarfile.open(file, "r:*") as archive:
        for entry in archive:
            check_size(file, size := size + entry.size, limit_mib)
            if entry.isfile() and (stream := archive.extractfile(entry)):
                found.append(
                    _held(f"{file}/{entry.name}", PurePosixPath(entry.name), stream.read())
                )
    return found
