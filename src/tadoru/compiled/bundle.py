"""Pack a script, and the modules of Tadoru that it needs, into one file for AtCoder.

Numba caches only code that is in real files, so the bundle writes the modules out beside itself.
"""

import ast
import hashlib
from collections.abc import Iterator

from tadoru.compiled.sources import source_path, source_text
from tadoru.errors import InputError

MOST_BYTES = 512 * 1024  # AtCoder's limit on a source file

_UNPACK = """

def _unpack():
    import os, pathlib, shutil, sys, tempfile

    home = pathlib.Path(__file__).resolve().parent / "tadoru-{digest}"
    if not home.exists():
        draft = pathlib.Path(tempfile.mkdtemp(dir=home.parent))
        draft.chmod(0o755)
        for name, text in _SOURCES.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")
        try:
            draft.rename(home)
        except OSError:  # another copy got there first
            shutil.rmtree(draft)
    sys.path.insert(0, str(home))
    os.environ["TADORU_CACHE"] = str(home / "kernels")


_unpack()

"""


def _imported_by(source: str) -> Iterator[str]:
    """The package's modules that some source imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tadoru."):
            yield node.module or ""


def needed_modules(script: str) -> list[str]:
    found: set[str] = set()
    waiting = list(_imported_by(script))
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            if module != "tadoru":  # whose imports are for type checkers only
                waiting += [module.rpartition(".")[0], *_imported_by(source_text(module))]
    return sorted(found)


def _literal(text: str) -> str:
    """Source that a person can still read."""
    return repr(text) if "'''" in text else f"r'''{text}'''"


def bundle(script: str) -> str:
    """The text of a file that runs `script` with only NumPy, SciPy and Numba installed."""
    root = source_path("tadoru").parent.parent
    entries = "".join(
        f"{source_path(module).relative_to(root).as_posix()!r}: {_literal(source_text(module))},\n"
        for module in needed_modules(script)
    )
    unpack = _UNPACK.format(digest=hashlib.sha256(entries.encode()).hexdigest()[:12])
    heading = "# Made by Tadoru (MIT licence) from its own modules. The program is at the end.\n"
    text = f"{heading}_SOURCES = {{\n{entries}}}\n{unpack}{script}"
    if len(text.encode()) > MOST_BYTES:
        raise InputError(f"the bundle would be over AtCoder's limit of {MOST_BYTES // 1024} KiB")
    return text
