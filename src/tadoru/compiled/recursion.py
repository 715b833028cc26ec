"""Store a compiled function together with those that it reaches by recursion.

Numba makes a recursive call with other types, such as `search(0)` within `search(depth)`, through
a pointer that it fills in later. Its own cache leaves that pointer unset, and the process dies.
"""

import weakref
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core.codegen import RuntimeLinker
from numba.extending import is_jitted

from tadoru.compiled.cache import dump_result, load_result
from tadoru.compiled.symbols import are_defined, imported_symbols

_POINTER = RuntimeLinker.PREFIX  # followed by the symbol of the function


class Part(NamedTuple):
    """One compiled signature of a function."""

    symbol: str
    imports: list[str]
    callees: list[str]  # the symbols that it reaches through pointers
    content: bytes


# What was loaded cannot be dumped again. Its results own the environments that its code reads.
_LOADED: list[tuple[Part, Any]] = []


def parts_of(result: Any) -> list[Part] | None:
    """The function's own comes first. None if one is still being compiled, or cannot be stored."""
    symbols, parts = [result.fndesc.llvm_func_name], []
    for symbol in symbols:
        if (part := _part(symbol, result.typing_context)) is None:
            return None
        parts.append(part)
        symbols += [callee for callee in part.callees if callee not in symbols]
    return parts


def _part(symbol: str, typing_context: Any) -> Part | None:
    if loaded := next((part for part, _ in _LOADED if part.symbol == symbol), None):
        return loaded
    known = [key() for key in list(typing_context._globals) if isinstance(key, weakref.ref)]
    results = (one for function in filter(is_jitted, known) for one in function.overloads.values())
    result = next((one for one in results if one.fndesc.llvm_func_name == symbol), None)
    if result is None or not _can_be_stored(result):
        return None
    names = imported_symbols(result.library._final_module)
    imports = [name for name in names if not name.startswith(_POINTER)]
    callees = [name.removeprefix(_POINTER) for name in names if name.startswith(_POINTER)]
    return Part(symbol, imports, callees, dump_result(result))


def _can_be_stored(result: Any) -> bool:
    """As Numba decides it. Dynamic globals are addresses in this process."""
    return all(one.can_cache for one in result.lifted) and not result.library.has_dynamic_globals


def load_parts(parts: list[Part], context: Any) -> Any:
    """The result that `parts_of` was given."""
    if not are_defined((name for part in parts for name in part.imports), context):
        context.refresh()  # slow, but some of Numba's modules define symbols when imported
    linker, engine = context.codegen()._rtlinker, context.codegen()._engine
    callees = {callee for part in parts for callee in part.callees}
    pointers = "".join(f'@"{_POINTER}{callee}" = external global i64\n' for callee in callees)
    linker.scan_unresolved_symbols(llvm.parse_assembly(pointers), engine)
    results = [load_result(part.content, context) for part in parts]
    _LOADED.extend(zip(parts, results, strict=True))
    linker._defined.update(part.symbol for part in parts)
    linker.resolve(engine)
    return results[0]
