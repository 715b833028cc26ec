"""Read small text files."""

from pathlib import Path

from tadoru.errors import InputError

MEBIBYTE = 2**20
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
ARCHIVES = (".zip", ".tar", ".tgz")
GPX = ".gpx"
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_packed(path: Path) -> bool:
    """Whether its name is that of a table that is not plain text."""
    return path.suffix.lower() in (*COMPRESSED, *PARQUET, *WORKBOOKS, *ARCHIVES)


def check_size(name: object, unpacked_bytes: int, limit_mib: int) -> None:
    if unpacked_bytes > limit_mib * MEBIBYTE:
        raise InputError(f"{name} is over the limit of {limit_mib} MiB, unpacked")


def read_text(path: Path, limit_mib: int) -> str:
    """The contents of a UTF-8 file, with any byte-order mark dropped and LF line ends."""
    limit = limit_mib * MEBIBYTE
    try:
        size = path.stat().st_size  # which is 0 for a pipe
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(limit + 1) if size <= limit else ""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if max(size, len(text)) > limit:
        raise InputError(f"{path} is over the limit of {limit_mib} MiB for this kind of file")
    return text


def numbered_lines(path: Path, limit_mib: int) -> list[tuple[int, str]]:
    """The lines that are not blank, trimmed, each with its number in the file."""
    lines = map(str.strip, read_text(path, limit_mib).split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]
