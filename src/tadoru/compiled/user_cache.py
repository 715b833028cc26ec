"""The on-disk cache of users' compiled functions.

An entry is one object file, in which every symbol but the entry point is private. Numba's own
symbols are unique only within a process, so code from two processes could otherwise be linked to
each other's helpers. What cannot be keyed, or holds an address of this process, is not kept.
"""

import hashlib
import json
import os
import sys
import types
from collections.abc import Hashable
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import scipy
from numba.core import imputils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.typing import templates

from tadoru.compiled.keys import is_portable
from tadoru.compiled.sources import package_fingerprint
from tadoru.compiled.store import read_function, write_function
from tadoru.compiled.symbols import ENVIRONMENT, are_defined, imported_symbols
from tadoru.compiled.user_code import is_users

_SWITCH = "TADORU_CACHE_FUNCTIONS"
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML", "DEBUG_NRT")
_EMPTY_ENVIRONMENT = Environment({})
_NUMBA = numba.__path__[0] + os.sep
_SOURCE = package_fingerprint()  # now, while the files are as they were imported


def entry_name(key: Hashable) -> str | None:
    """None if the function must not be cached. The store adds Numba's and NumPy's versions."""
    if os.environ.get(_SWITCH) == "0" or not is_portable(key):
        return None
    tools = sys.version, llvmlite.__version__, scipy.__version__, _SOURCE
    settings = [getattr(numba.config, name, None) for name in _SETTINGS]
    machine = cpu_target.target_context.codegen().magic_tuple()
    return "f" + hashlib.sha256(repr((key, tools, settings, machine)).encode()).hexdigest()[:40]


def _entry_name(key: Hashable) -> str | None:
    """None too if other code has taught Numba a library's function or a method."""
    hidden = any(not _is_users_function(target) for _, target in users_extensions())
    return None if hidden else entry_name(key)


def users_extensions() -> list[tuple[Any, Any]]:
    """Each function with which a user has extended Numba, and what for. No key sees these."""
    registry = templates.builtin_registry
    taught = [(code, target) for code, target, _ in imputils.builtin_registry.functions]
    for template in (*registry.functions, *registry.attributes):
        taught.append((getattr(template, "_overload_func", None), getattr(template, "key", None)))
    return [(code, target) for code, target in taught if _is_users_function(code)]


def _is_users_function(value: Any) -> bool:
    if not isinstance(value, types.FunctionType) or not is_users(value.__module__):
        return False
    return not value.__code__.co_filename.startswith(_NUMBA)  # some of its own have no module


def load_function(key: Hashable) -> int | None:
    """The address of what `save_function` kept, if it is there and can be linked."""
    name = _entry_name(key)
    if name is None or (stored := read_function(name)) is None:
        return None
    header, _, machine_code = bytes(stored).partition(b"\n")
    imports, environments = json.loads(header)
    with global_compiler_lock:
        context = cpu_target.target_context
        if not are_defined(imports, context):
            return None
        engine = context.codegen()._engine._ee
        engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
        engine.finalize_object()
        for environment in environments:
            context.codegen().set_env(environment, _EMPTY_ENVIRONMENT)
        return int(engine.get_function_address(name))


def save_function(key: Hashable, dispatcher: Any) -> None:
    """Keep the one signature of a compiled function, if it would work in another process."""
    (result,) = dispatcher.overloads.values()
    if (name := _entry_name(key)) is None or result.library.has_dynamic_globals:
        return
    with global_compiler_lock:
        module = llvm.parse_bitcode(result.library._final_module.as_bitcode())
        if any(map(_needs_python_objects, module.functions)):
            return
        imports = imported_symbols(module)
        if not are_defined(imports, result.target_context):
            return
        environments = _make_private(module, result.fndesc.llvm_func_name, name)
        machine_code = result.library.codegen._tm.emit_object(module)
    write_function(name, json.dumps([imports, environments]).encode() + b"\n" + machine_code)


def _make_private(module: Any, entry_point: str, name: str) -> list[str]:
    """Leave only symbols that start with `name`. Gives those of the environments."""
    environments: list[str] = []
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == entry_point:
            symbol.name = name
        elif symbol.is_declaration or symbol.name.startswith("llvm."):
            continue
        elif symbol.name.startswith(ENVIRONMENT):
            symbol.name, symbol.linkage = f"{name}_{len(environments)}", "external"
            environments.append(symbol.name)
        else:
            symbol.linkage = "internal"
    return environments


def _needs_python_objects(function: Any) -> bool:
    """As `print` and `objmode` do, which reach them through an environment.

    So does an exception with run-time arguments, which much of NumPy can raise. But that needs
    only some environment, unless it takes a constant from the environment's list.
    """
    text = str(function)
    harmless = function.name.startswith("__excinfo_unwrap_args") and "PyList_GetItem" not in text
    return ENVIRONMENT in text and not harmless
