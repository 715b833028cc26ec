"""Tadoru's small stored files: JSON that names a kind and a version."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tadoru.errors import InputError
from tadoru.files.atomic import write_text
from tadoru.files.text import read_text

_LIMIT_MIB = 256


def check_kind(path: Path, header: Any, kind: str, version: int) -> None:
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']!r}, not a {kind}")
    if header["version"] > version:
        raise InputError(f"{path} has format {header['version']}, and needs a newer Tadoru")


def write_document(path: Path, kind: str, version: int, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"kind": kind, "version": version, **content}, indent=2) + "\n")


@contextmanager
def reading_document(path: Path, kind: str, version: int) -> Iterator[Any]:
    """Give the content. Whatever the block finds amiss is reported with the file's name."""
    text = read_text(path, _LIMIT_MIB)
    try:
        content = json.loads(text)
        check_kind(path, content, kind, version)
        yield content
    except InputError as error:
        named = str(error).startswith(f"{path} ")
        raise InputError(str(error) if named else f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(f"{path} is not a {kind}, as it has no {error}") from None
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a {kind} ({error})") from None
