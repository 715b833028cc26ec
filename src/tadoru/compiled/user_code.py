"""Compile a user's function together with the plain Python helpers that it calls.

Numba freezes a function's globals when it compiles. So the function is copied along with
everything it refers to, and is known by a key that changes whenever any of that does.
"""

import dis
import hashlib
import types
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

from tadoru.compiled.cache import KernelCache
from tadoru.compiled.scipy_special import stand_in

# Numba has its own versions of what it supports in these, and none of them changes under us.
_LIBRARIES = {
    "builtins",
    "cmath",
    "math",
    "numba",
    "numpy",
    "operator",
    "random",
    "scipy",
    "tadoru",
}


def jit(function: Any, **options: Any) -> Any:
    """Compile with checked indices, and with division by zero giving infinity as in NumPy."""
    checked = {"boundscheck": True, "error_model": "numpy"}
    return numba.njit(
        function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **checked, **options
    )


def _is_users(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] not in _LIBRARIES


def _plain_function(value: Any) -> types.FunctionType | None:
    """The Python function behind a value, if it is the user's. Their own jitted ones count."""
    if isinstance(value, DUFunc):
        value = value._dispatcher.py_func
    elif is_jitted(value) and not isinstance(value._cache, KernelCache):
        value = value.py_func
    return value if isinstance(value, types.FunctionType) and _is_users(value.__module__) else None


def _names(code: types.CodeType, *operations: str) -> list[str]:
    """The names that some operations load, in this code and the code nested in it."""
    own = [one.argval for one in dis.get_instructions(code) if one.opname in operations]
    nested = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return list(
        dict.fromkeys(own + [name for inner in nested for name in _names(inner, *operations)])
    )


@lru_cache(maxsize=1024)
def _globals_and_attributes(code: types.CodeType) -> tuple[list[str], list[str]]:
    return _names(code, "LOAD_GLOBAL"), _names(code, "LOAD_ATTR", "LOAD_METHOD")


def _used(namespace: dict[str, Any], names: list[str]) -> Iterator[tuple[str, Any]]:
    return ((name, namespace[name]) for name in names if name in namespace)


def _cell_values(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        value = None
        with suppress(ValueError):  # not assigned yet
            value = cell.cell_contents
        yield value


class _Same:
    """Compares by identity, and keeps its object alive so that the identity is not reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def code_key(value: Any, names: list[str] | None = None, above: tuple[int, ...] = ()) -> Hashable:
    """Equal for two functions only if they would compile to the same thing."""
    if id(value) in above:
        return above.index(id(value))
    above, names = (*above, id(value)), names or []
    if function := _plain_function(value):
        used, names = _globals_and_attributes(function.__code__)
        parts = (
            *_used(function.__globals__, used),
            *_cell_values(function),
            function.__defaults__,
        )
        return function.__code__, code_key(parts, names, above)
    if isinstance(value, types.ModuleType) and _is_users(value.__name__):
        return code_key(tuple(_used(vars(value), names)), names, above)
    if isinstance(value, tuple):
        return type(value), *(code_key(item, names, above) for item in value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, int | float | complex | str | np.generic):
        return type(value).__name__, repr(value)
    return _Same(value)


def compiled_copy(
    value: Any, names: list[str] | None = None, made: dict[Any, Any] | None = None
) -> Any:
    """A value as compiled code should see it: functions jitted, and arrays copied."""
    made, names = {} if made is None else made, names or []
    if function := _plain_function(value):
        if function not in made:
            used, names = _globals_and_attributes(function.__code__)
            namespace = {"__name__": function.__module__}
            cells = tuple(types.CellType() for _ in function.__closure__ or ())
            copy = types.FunctionType(
                function.__code__, namespace, None, function.__defaults__, cells
            )
            fast = getattr(value, "targetoptions", {}).get("fastmath", False)
            made[function] = (
                numba.vectorize(copy) if isinstance(value, DUFunc) else jit(copy, fastmath=fast)
            )
            for name, item in _used(function.__globals__, used):
                namespace[name] = compiled_copy(item, names, made)
            for cell, item in zip(cells, _cell_values(function), strict=True):
                cell.cell_contents = compiled_copy(item, names, made)
        return made[function]
    if isinstance(value, types.ModuleType) and _is_users(value.__name__):
        if (key := (value, *names)) not in made:
            made[key] = types.ModuleType(value.__name__)
            for name, item in _used(vars(value), names):
                setattr(made[key], name, compiled_copy(item, names, made))
        return made[key]
    return value.copy() if isinstance(value, np.ndarray) else stand_in(value, names)
