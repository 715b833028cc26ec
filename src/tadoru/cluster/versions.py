"""Whether another machine runs what this one does."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from tadoru.compiled.sources import PACKAGE_ROOT
from tadoru.errors import InputError


@cache
def tadoru_build() -> str:
    """The version, and a hash of the source, since installs from git share a version."""
    texts = sorted(path.read_text(encoding="utf-8") for path in PACKAGE_ROOT.rglob("*.py"))
    digest = hashlib.sha256("\0".join(texts).encode()).hexdigest()[:8]
    return f"{version('tadoru')} (source {digest})"


def require_same_dask(who: str, theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> None:
    """Of two reports from Dask. Pickles pass only between the same Pythons and the same Dasks."""
    for package, name, parts in (("python", "Python", 2), ("distributed", "Dask", 3)):
        there, here = (
            ".".join(str(report["packages"].get(package)).split(".")[:parts])
            for report in (theirs, ours)
        )
        _require_same(who, name, there, here)


def require_same_tadoru(who: str, build: str | Exception) -> None:
    """`build` is what came of calling `tadoru_build` there."""
    there = "another version, or none" if isinstance(build, Exception) else build
    _require_same(who, "Tadoru", there, tadoru_build())


def run_if_same(build: str, task: Callable[[Any], Any], item: Any) -> Any:
    """A worker that joins late can be given a task before it has been checked."""
    _require_same("a worker", "Tadoru", tadoru_build(), build)
    return task(item)


def _require_same(who: str, name: str, there: str, here: str) -> None:
    if there != here:
        raise InputError(
            f"{name} is {here} here, but {who} has {there}; install the same there, and restart it"
        )
