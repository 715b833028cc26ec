"""The cache of a bundled script's own `njit(cache=True)` functions.

Numba's needs a folder that it can write, goes by the file's time stamp, and misses a change to a
global. Here an entry is named by the script's text and by the values that the function can reach.
"""

import itertools
import pickle
import secrets
import sys
import types
from collections.abc import Hashable
from functools import cache
from typing import Any

import numba
from numba.core import bytecode, caching, serialize, sigutils
from numba.core.extending import _Intrinsic
from numba.experimental.jitclass.base import JitClassType

from tadoru.compiled.keys import code_key, functions_reached
from tadoru.compiled.recursion import load_parts, parts_of
from tadoru.compiled.store import read_function, write_function
from tadoru.compiled.user_cache import entry_name, users_extensions
from tadoru.compiled.user_code import plain_function, used_globals

_UNSAVED: dict[str, Any] = {}  # by name; each may be waiting for a caller that it calls back
_FROZEN: dict[Any, dict[str, Hashable]] = {}  # each function's globals, as first compiled


class ScriptCache(caching.NullCache):  # type: ignore[misc]
    """Stands in for a dispatcher's own cache."""

    def __init__(self, dispatcher: Any, digest: str) -> None:
        self._dispatcher, self._digest = dispatcher, digest
        _prepare_numba()

    def _name(self, signature: Any) -> str | None:
        """Made at each use, since Numba reads the globals only when it compiles."""
        extensions = tuple(code for code, _ in users_extensions() if code.__module__ == "__main__")
        parts = self._dispatcher, _types(signature), extensions
        place = self._dispatcher.py_func.__qualname__, self._dispatcher.__code__.co_firstlineno
        return entry_name((self._digest, place, code_key(parts, _described)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(signature)
        if name is None or (stored := read_function(name)) is None:
            return None
        result = load_parts(pickle.loads(stored), context)
        # A class that is defined inside a function comes back as a copy, which is another type.
        return result if result.signature.args == _types(signature)[0] else None

    def save_overload(self, signature: Any, result: Any) -> None:
        reached = functions_reached(self._dispatcher, _described)
        if (name := self._name(signature)) and not any(map(_is_out_of_date, reached)):
            _UNSAVED[name] = result
        for name, waiting in list(_UNSAVED.items()):
            if parts := parts_of(waiting):
                write_function(name, pickle.dumps(parts))
                del _UNSAVED[name]


def note_globals(dispatcher: Any) -> None:
    """Call it whenever one of the script's functions is compiled or loaded, cached or not."""
    if dispatcher not in _FROZEN:
        _FROZEN[dispatcher] = _constants(dispatcher)


def _constants(dispatcher: Any) -> dict[str, Hashable]:
    used = used_globals(dispatcher.py_func).items()
    return {name: code_key(value) for name, value in used if not plain_function(value)}


def _is_out_of_date(function: Any) -> bool:
    """Whether its code holds a global's earlier value, as would that of any new caller."""
    return function in _FROZEN and not _FROZEN[function].items() <= _constants(function).items()


def _types(signature: Any) -> tuple[tuple[Any, ...], Any]:
    """Of the arguments, and of the result if it is given."""
    arguments, returned = sigutils.normalize_signature(signature)
    return tuple(arguments), returned


def _described(value: Any) -> Hashable:
    """What stands in a key for an object that only the script's text makes safe to describe."""
    if isinstance(value, _Intrinsic):
        return "intrinsic", value._defn
    if isinstance(value, JitClassType):
        value = value.class_type
    if isinstance(value, numba.types.ClassType):
        properties = tuple(one for pair in value.jit_props.values() for one in pair.values())
        methods = *value.jit_methods.values(), *value.jit_static_methods.values(), *properties
        return "jitclass", tuple(value.struct.items()), methods
    if value is numba.objmode:
        return "objmode"
    if isinstance(value, type | types.BuiltinFunctionType | numba.types.Type):
        return repr(value)
    return None


@cache
def _prepare_numba() -> None:
    # Numba tells namesakes apart by a count, which would repeat in the process that loads them.
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))
    usual = serialize.NumbaPickler.reducer_override

    def reduce(pickler: Any, value: Any) -> Any:
        """The script's classes go by name. A copy would be another type, or another exception."""
        script = vars(sys.modules["__main__"])
        named = isinstance(value, type) and script.get(value.__qualname__) is value
        return NotImplemented if named and value.__module__ == "__main__" else usual(pickler, value)

    serialize.NumbaPickler.reducer_override = reduce
