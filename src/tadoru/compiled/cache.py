"""The on-disk cache of compiled kernels.

Numba's own guard looks at one file's time stamp, so it misses a change to a callee or a constant
in another file. Here each module's kernels live in a folder named by a hash of all the source they
can reach, so changed code looks elsewhere. Each signature has a file of its own, with no index to
race on, so any number of processes and installations can share one cache.
"""

import hashlib
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from tadoru.compiled.sources import fingerprint
from tadoru.compiled.store import read_entry, write_entry
from tadoru.progress import note_compiling


def _names_only(bitcode: bytes) -> bytes:
    """Bitcode that defines the same names as this does, and holds nothing else."""
    module = llvm.parse_bitcode(bitcode)
    names = [
        one.name for one in (*module.functions, *module.global_variables) if not one.is_declaration
    ]
    return bytes(
        llvm.parse_assembly("".join(f'@"{name}" = global i8 0\n' for name in names)).as_bitcode()
    )


def dump_result(result: Any) -> bytes:
    """One compiled signature of a function."""
    # The bitcode serves only to compile new callers. Reading it at once, as Numba would,
    # doubles the time to load; so it is kept apart.
    (name, kind, (machine_code, bitcode)), *rest = result._reduce()
    payload = ((name, kind, (machine_code, _names_only(bitcode))), *rest)
    return bytes(serialize.dumps((payload, bitcode)))


def load_result(stored: bytes | memoryview, context: Any) -> Any:
    """What `dump_result` was given, ready to call."""
    # Numba would first import everything it needs in order to compile, which takes 0.3 s.
    # Finished machine code needs only the runtime.
    rtsys.initialize(context)
    payload, bitcode = pickle.loads(stored)
    result = compiler.CompileResult._rebuild(context, *payload)
    result.library._get_module_for_linking = cache(lambda: llvm.parse_bitcode(bitcode))
    return result


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Stands in for a dispatcher's own cache, and stores what that would."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__qualname__
        # Now, while the files are as they were imported: they may change before the first call.
        self._folder = f"{function.__module__}-{fingerprint(function.__module__)}"

    def _entry(self, signature: Any, context: Any) -> str:
        arguments = getattr(signature, "args", signature)
        key = repr((tuple(arguments), context.codegen().magic_tuple(), numba.config.BOUNDSCHECK))
        return f"{self._folder}/{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = read_entry(self._entry(signature, context))
        if stored is None:
            note_compiling()
            return None
        return load_result(stored, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        note_compiling()
        if result.library.has_dynamic_globals:
            return  # it holds addresses that are good for this process only
        write_entry(self._entry(signature, result.target_context), dump_result(result))
