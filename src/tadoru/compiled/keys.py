"""Keys that are equal for two users' functions only if they would compile to the same thing.

A key is nested tuples of text, bytes and numbers, and so means the same in another process. The
exception is an object that cannot be described, for which the key holds the object's identity.
"""

import hashlib
import sys
import types
from collections.abc import Callable, Hashable
from enum import Enum
from functools import lru_cache, partial
from typing import Any

import numba
import numpy as np

from tadoru.compiled.cache import KernelCache
from tadoru.compiled.sources import fingerprint
from tadoru.compiled.user_code import (
    attribute_names,
    cell_values,
    is_users,
    jit_options,
    plain_function,
    used_attributes,
    used_globals,
)

_PLAIN = (bool, int, float, complex, str, bytes, slice, range, types.NoneType, types.EllipsisType)
_HOMES_OF_UFUNCS = ("numpy", "scipy.special")


class _Same:
    """Compares by identity, and keeps its object alive so that the identity is not reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def is_portable(key: Hashable) -> bool:
    """Whether a key means the same in another process."""
    return all(map(is_portable, key)) if isinstance(key, tuple) else not isinstance(key, _Same)


def code_key(value: Any, describe: Callable[[Any], Hashable] = lambda _: None) -> Hashable:
    """Covers all that `compiled_copy` shows the compiler.

    For an object that would be known only by its identity, `describe` may give what stands for it.
    """
    return _key(value, (), {}, describe)


def functions_reached(value: Any, describe: Callable[[Any], Hashable]) -> list[Any]:
    """Those of the user's that `code_key` covers."""
    met: dict[tuple[_Same, tuple[str, ...]], int] = {}
    _key(value, (), met, describe)
    return [same.value for same, _ in met if plain_function(same.value)]


def _key(
    value: Any, names: tuple[str, ...], met: dict[Any, int], describe: Callable[..., Hashable]
) -> Hashable:
    """`names` are the attributes in use. `met` numbers the functions and modules already keyed."""
    inner = partial(_key, names=names, met=met, describe=describe)
    function, is_module = plain_function(value), isinstance(value, types.ModuleType)
    if function or is_module:
        # A module shows each function other attributes.
        if (seen := (_Same(value), names if is_module else ())) in met:
            return "again", met[seen]
        met[seen] = len(met)
    if function:
        parts = (
            tuple(used_globals(function).items()),
            tuple(cell_values(function)),
            function.__defaults__,
            tuple((function.__kwdefaults__ or {}).items()),
            tuple(jit_options(value).items()),
            _other_options(value),
        )
        code = function.__code__
        return _instructions(code), inner(parts, names=attribute_names(code))
    if is_module:
        used = used_attributes(value, names)
        if is_users(value.__name__):
            return "module", inner(tuple(used.items()))
        # A library's version stands for its code, but anyone may have set a constant in it.
        constants = [pair for pair in used.items() if isinstance(pair[1], (*_PLAIN, np.ndarray))]
        return "library", value.__name__, inner(tuple(constants))
    if isinstance(value, tuple):
        return inner(type(value)) if type(value) is not tuple else "tuple", *map(inner, value)
    if isinstance(value, numba.types.BaseTuple):
        return "tuple type", inner(getattr(value, "instance_class", None)), *map(inner, value)
    if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
        defaults = getattr(value.__new__, "__defaults__", None)
        return "named tuple", value.__qualname__, inner((value._fields, defaults))
    if isinstance(value, type) and issubclass(value, Enum):
        members = tuple((name, one.value) for name, one in value.__members__.items())
        return "enum", value.__qualname__, issubclass(value, int), inner(members)
    if isinstance(value, Enum):
        return inner(type(value)), value.name
    key = _leaf_key(value)
    description = describe(value) if isinstance(key, _Same) else None
    return key if description is None else inner(description)


def _other_options(value: Any) -> tuple[str, ...]:
    """Those that a copy drops, but that count where the function is compiled as it stands."""
    options = getattr(value, "targetoptions", {})
    return tuple(f"{name}={options[name]}" for name in sorted(options) if name != "fastmath")


def _leaf_key(value: Any) -> Hashable:
    if type(value) in _PLAIN:
        return type(value).__name__, repr(value)
    if isinstance(value, np.ndarray | np.generic):
        digest = hashlib.sha256(value.tobytes()).digest()
        return type(value).__name__, repr(value.dtype), value.shape, digest
    kinds = numba.types
    if isinstance(value, np.dtype | kinds.Number | kinds.Boolean | kinds.Array | kinds.NoneType):
        return "type", repr(value), str(value)
    return _library_name(value) or _Same(value)


def _library_name(value: Any) -> Hashable:
    """Where a library's function or class can be imported from."""
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None)
    for home in _HOMES_OF_UFUNCS if isinstance(value, np.ufunc) else (module,):
        if isinstance(home, str) and not is_users(home):
            if isinstance(getattr(value, "_cache", None), KernelCache):
                return home, value.__qualname__, fingerprint(home)
            if getattr(sys.modules.get(home), str(name), None) is value:
                return home, name
    return None


@lru_cache(maxsize=1024)
def _instructions(code: types.CodeType) -> bytes:
    """Without the file and the line numbers, which differ each time a notebook's cell is run."""

    def constant(value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return "code", _instructions(value)
        if isinstance(value, frozenset):  # whose order differs between processes
            return "frozenset", sorted(map(repr, value))
        return repr(value)

    parts = (
        (code.co_name, code.co_code, code.co_exceptiontable, code.co_flags),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
        (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
        list(map(constant, code.co_consts)),
    )
    return hashlib.sha256(repr(parts).encode()).digest()
