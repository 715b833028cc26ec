"""Pack a script, and the modules of Tadoru that it needs, into one file for AtCoder.

Numba caches only code that is in real files, so the bundle writes the modules out beside itself.
"""

import ast
import base64
import hashlib
import json
import zlib
from os import PathLike
from pathlib import Path

from tadoru.compiled.imports import imported_names, modules_named_in, with_dependencies
from tadoru.compiled.sources import source_path, source_text
from tadoru.errors import InputError
from tadoru.files.atomic import write_text
from tadoru.files.overwrite import refuse_overwriting
from tadoru.files.text import read_text

MOST_BYTES = 512 * 1024  # AtCoder's limit on a source file
_PYTHON_MINOR = 13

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


def _literal(text: str) -> str:
    return repr(text) if "'''" in text else f"r'''{text}'''"


def _readable(sources: dict[str, str]) -> str:
    entries = "".join(f"{name!r}: {_literal(text)},\n" for name, text in sources.items())
    return f"_SOURCES = {{\n{entries}}}\n"


def _compressed(sources: dict[str, str]) -> str:
    packed = base64.b64encode(zlib.compress(json.dumps(sources).encode()))
    unpacking = f"_json.loads(_zlib.decompress(_base64.b64decode({packed!r})))"
    return f"import base64 as _base64, json as _json, zlib as _zlib\n_SOURCES = {unpacking}\n"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _calling(module: str, function: str, arguments: str = "") -> str:
    """A line that imports a function and calls it."""
    return f"from {module} import {function} as _tadoru; _tadoru({arguments})\n"


def _imports_numba(tree: ast.AST) -> bool:
    return any(full.split(".")[0] == "numba" for full, _ in imported_names(ast.walk(tree)))


def _setting_up(script: str) -> str:
    """Code that makes what is compiled in one phase fit to be loaded in the other."""
    code = _calling("tadoru.compiled.processor", "use_common_target")
    if _imports_numba(ast.parse(script)):
        digest = repr(_digest(script))
        code += _calling("tadoru.compiled.script_hook", "cache_script_kernels", digest)
    return code


def bundle(script: str, preamble: str = "") -> str:
    """The text of a file that runs `script` with only NumPy, SciPy and Numba installed."""
    script = _setting_up(script) + script
    root = source_path("tadoru").parent.parent
    sources = {
        source_path(module).relative_to(root).as_posix(): source_text(module)
        for module in with_dependencies(modules_named_in(ast.parse(script)))
    }
    unpack = _UNPACK.format(digest=_digest(repr(sources)))
    heading = "# Made by Tadoru (MIT licence) from its own modules. The program is at the end.\n"
    for written in (_readable, _compressed):
        text = f"{heading}{preamble}{written(sources)}{unpack}{script}"
        if len(text.encode()) <= MOST_BYTES:
            return text
    raise InputError(f"the bundle would be over AtCoder's limit of {MOST_BYTES // 1024} KiB")


def bundle_script(script: str | PathLike[str], out: str | PathLike[str]) -> None:
    """Bundle a user's solver. In AtCoder's compile phase, it compiles the kernels that it uses.

    The script itself runs in that phase only if it has the string "ONLINE_JUDGE". Densities
    that it samples there are kept too.
    """
    script, out = Path(script), Path(out)
    source = read_text(script, limit_mib=1)
    refuse_overwriting(out, script)
    try:
        tree = ast.parse(source, script, feature_version=(3, _PYTHON_MINOR))
        compile(tree, script, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"{script} is not valid Python 3.{_PYTHON_MINOR}, which AtCoder has: {error}"
        ) from None
    lines = source.split("\n")
    for full, _ in imported_names(ast.walk(tree)):
        name = full.split(".")[0]
        own = (script.parent / name / "__init__.py", script.parent / f"{name}.py")
        if name != "tadoru" and (not name or any(map(Path.exists, own))):
            raise InputError(f"{script} imports {full} from a file of yours; paste that code in")
    preamble = ""
    for node in tree.body:  # Python allows these only at the very top
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            preamble += ast.unparse(node) + "\n"
            for line in range(node.lineno - 1, node.end_lineno or 0):
                lines[line] = ""
    write_text(out, bundle(_compile_phase(tree) + "\n".join(lines), preamble))


def _compile_phase(tree: ast.AST) -> str:
    """Code that calls `warm_kernels` in the `warm` module of each package that a script uses."""
    packages = {module.rpartition(".")[0] for module in modules_named_in(tree)} - {"", "tadoru"}
    steps = [
        _calling(f"{package}.warm", "warm_kernels")
        for package in sorted(packages)
        if source_path(f"{package}.warm").is_file()
    ]
    if "tadoru.mcmc.density" in packages or _imports_numba(tree):
        steps.append(_calling("tadoru.compiled.store", "publish_functions"))
    own = any(getattr(node, "value", None) == "ONLINE_JUDGE" for node in ast.walk(tree))
    body = "".join(f"    {step}" for step in [*steps, "pass\n" if own else "_sys.exit()\n"])
    return f'import sys as _sys\n\nif _sys.argv[1:] == ["ONLINE_JUDGE"]:\n{body}\n'
