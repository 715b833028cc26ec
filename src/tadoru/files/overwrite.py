"""Checks on where a command is about to write, made before it does any work."""

import os
from pathlib import Path

from tadoru.errors import InputError


def refuse_overwriting(output: Path | None, *others: Path | None) -> None:
    """Links and other spellings of a path count as the same file."""
    if output is None:
        return
    for other in filter(None, others):
        both_exist = output.exists() and other.exists()
        if output.samefile(other) if both_exist else output.resolve() == other.resolve():
            raise InputError(f"{output} is also an input or another output; choose another name")


def check_writable(output: Path) -> None:
    folder = next(parent for parent in output.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {output}: {folder} is not a folder that can be written to")
