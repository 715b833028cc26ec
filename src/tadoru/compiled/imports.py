"""Which of the package's modules a script needs."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache

from tadoru.compiled.sources import source_path, source_text
from tadoru.errors import InputError

_ON_ATCODER = {"numpy", "scipy", "numba", "llvmlite", "tadoru", *sys.stdlib_module_names}


def imported_names(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """For each import, the full dotted name of what is imported, and the name that it gets."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((one.name, one.asname or one.name) for one in node.names)
        elif isinstance(node, ast.ImportFrom):
            home = "." * node.level + (node.module or "")
            yield from ((f"{home}.{one.name}", one.asname or one.name) for one in node.names)


@cache
def _lazy_names() -> dict[str, str]:
    """Where each of `tadoru`'s own names comes from, as its imports for type checkers say."""
    pairs = imported_names(ast.walk(ast.parse(source_text("tadoru"))))
    return {name: home for home, name in pairs if home.startswith("tadoru.")}


def _module_of(dotted: str) -> str:
    """The module that holds something named like tadoru.Uniform or tadoru.graph.network.Network."""
    first = dotted.partition(".")[2].partition(".")[0]
    if first == "*":
        raise InputError("name what you import: `from tadoru import *` would need every module")
    module = (
        dotted if source_path(f"tadoru.{first}").is_file() else _lazy_names().get(first, dotted)
    )
    while not source_path(module).is_file():
        module = module.rpartition(".")[0]
    if module == "tadoru" and first and not first.startswith("__"):
        raise InputError(f"tadoru has no {first!r}")
    return module


def modules_named_in(tree: ast.AST) -> set[str]:
    """Those that some code imports, inside functions too, or reaches as `tadoru.name`."""
    pairs = [pair for pair in imported_names(ast.walk(tree)) if pair[0].split(".")[0] == "tadoru"]
    aliases = {name for full, name in pairs if full == "tadoru"}
    aliases |= {"tadoru" for _, name in pairs if name.startswith("tadoru.")}
    reached = [
        f"tadoru.{node.attr}"
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in aliases
    ]
    return set(map(_module_of, [*reached, *(full for full, _ in pairs)]))


def with_dependencies(modules: Iterable[str]) -> list[str]:
    found, waiting = {"tadoru"}, list(modules)  # its own imports are for type checkers only
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            tree = ast.parse(source_text(module))
            for full, _ in imported_names(tree.body):
                if (library := full.split(".")[0]) not in _ON_ATCODER:
                    raise InputError(f"{module} needs {library}, so it cannot go into a bundle")
            waiting += [module.rpartition(".")[0], *modules_named_in(tree)]
    return sorted(found)
