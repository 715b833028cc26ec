"""Which of the package's source files a module depends on."""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE_ROOT = Path(__file__).parent.parent

# Parsing every file would cost each solver tens of milliseconds at start-up. The package imports
# itself in this one form, and a test holds the pattern to the real import graph.
_IMPORT = re.compile(r"^from (tadoru[\w.]*) import ", re.MULTILINE)


def source_path(module: str) -> Path:
    """The file of a module or package, given its dotted name."""
    path = PACKAGE_ROOT.joinpath(*module.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def source_text(module: str) -> str:
    return source_path(module).read_text(encoding="utf-8")


@cache
def imported_modules(module: str) -> frozenset[str]:
    """A module, with every module of the package that its top level imports, however indirectly."""
    return frozenset([module]).union(*map(imported_modules, _IMPORT.findall(source_text(module))))


@cache
def fingerprint(module: str) -> str:
    """A hash of all the source that can end up inside a module's kernels."""
    texts = [source_text(name) for name in sorted(imported_modules(module))]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def package_fingerprint() -> str:
    """A hash of all the package's source, since a user's function may call on any of it."""
    digest = hashlib.sha256()
    for folder, inner, names in PACKAGE_ROOT.walk():
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            if name.endswith(".py") and name[:-3].isidentifier():  # not an editor's lock file
                digest.update(f"\0{name}\0".encode() + (folder / name).read_bytes())
    return digest.hexdigest()
