"""Compile a user's function together with the plain Python helpers that it calls.

Numba freezes a function's globals when it compiles. So the function is copied along with
everything it refers to, and is known by a key, from `keys`, that changes whenever any of that does.
"""

import builtins
import dis
import inspect
import types
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numba.np.ufunc.dufunc import DUFunc

from tadoru.compiled.cache import KernelCache
from tadoru.compiled.products import allow_mixed_products
from tadoru.compiled.scipy_special import stand_in

# Numba has its own versions of what it supports in these, and none of them changes under us.
_LIBRARIES = {
    "_operator",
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
_REQUIRED = object()  # as a default, it has no Numba type and so cannot be used


def jit(function: Any, **options: Any) -> Any:
    """Compile with checked indices, and with division by zero giving infinity as in NumPy."""
    allow_mixed_products()
    checked = {"boundscheck": True, "error_model": "numpy"}
    return numba.njit(
        function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **checked, **options
    )


def is_users(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] not in _LIBRARIES


def plain_function(value: Any) -> types.FunctionType | None:
    """The Python function behind a value, if it is the user's. Their own jitted ones count."""
    if isinstance(value, DUFunc):
        value = value._dispatcher.py_func
    elif is_jitted(value) and not isinstance(value._cache, KernelCache):
        value = value.py_func
    return value if isinstance(value, types.FunctionType) and is_users(value.__module__) else None


def jit_options(value: Any) -> dict[str, Any]:
    """What a copy keeps of the way in which the user compiled a function."""
    fast = getattr(value, "targetoptions", {}).get("fastmath", False)
    flags = tuple(sorted(numba.core.cpu.FastMathOptions(fast).flags))
    return {
        "vectorised": isinstance(value, DUFunc),
        "fastmath": flags,
        "locals": tuple(getattr(value, "locals", {}).items()),
        "signatures": _declared_signatures(value),
    }


def _declared_signatures(value: Any) -> tuple[tuple[Any, ...], ...]:
    """The result's and the arguments' types, where the user fixed them, since they convert values.

    Only if all are numbers: a type of array would refuse the read-only ones that a density gets.
    """
    if isinstance(value, DUFunc):
        declared = list(value._dispatcher.overloads) if value._frozen else []
    else:
        declared = value.nopython_signatures if is_jitted(value) and not value._can_compile else []
    signatures = tuple((one.return_type, *one.args) for one in declared)
    numbers = numba.types.Number | numba.types.Boolean
    return signatures if all(isinstance(k, numbers) for one in signatures for k in one) else ()


@lru_cache(maxsize=2048)
def _names(code: types.CodeType, *operations: str) -> tuple[str, ...]:
    """The names that some operations load, in this code and the code nested in it."""
    own = [one.argval for one in dis.get_instructions(code) if one.opname in operations]
    nested = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return tuple(
        dict.fromkeys(own + [name for inner in nested for name in _names(inner, *operations)])
    )


def attribute_names(code: types.CodeType) -> tuple[str, ...]:
    return _names(code, "LOAD_ATTR", "LOAD_METHOD")


def used_globals(function: types.FunctionType) -> dict[str, Any]:
    spaces, names = (vars(builtins), function.__globals__), _names(function.__code__, "LOAD_GLOBAL")
    return {name: space[name] for name in names for space in spaces if name in space}


def used_attributes(module: types.ModuleType, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: vars(module)[name] for name in names if name in vars(module)}


def cell_values(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        value = None
        with suppress(ValueError):  # not assigned yet
            value = cell.cell_contents
        yield value


def compiled_copy(
    value: Any, names: tuple[str, ...] = (), made: dict[Any, Any] | None = None
) -> Any:
    """A value as compiled code should see it: functions jitted, and arrays copied."""
    made = {} if made is None else made
    if function := plain_function(value):
        options = jit_options(value)
        if (key := (function, *options.values())) not in made:
            _copy_function(function, options, key, made)
        return made[key]
    if isinstance(value, types.ModuleType) and is_users(value.__name__):
        if (key := (value, *names)) not in made:
            made[key] = types.ModuleType(value.__name__)
            for name, item in used_attributes(value, names).items():
                setattr(made[key], name, compiled_copy(item, names, made))
        return made[key]
    if isinstance(value, tuple):
        items = [compiled_copy(item, names, made) for item in value]
        return getattr(type(value), "_make", tuple)(items)
    return value.copy() if isinstance(value, np.ndarray) else stand_in(value, names)


def _copy_function(
    function: types.FunctionType, options: dict[str, Any], key: Any, made: dict[Any, Any]
) -> None:
    """The copy goes into `made` before what it refers to, which may be itself."""
    copied = partial(compiled_copy, names=attribute_names(function.__code__), made=made)
    namespace = {"__name__": function.__module__}
    cells = tuple(types.CellType() for _ in function.__closure__ or ())
    code, defaults = _without_keyword_only(function)
    copy = types.FunctionType(code, namespace, None, copied(defaults) or None, cells)
    if options["vectorised"]:
        made[key] = numba.vectorize(copy)
    else:
        fast = set(options["fastmath"]) or False
        made[key] = jit(copy, fastmath=fast, locals=dict(options["locals"]))
    namespace.update({name: copied(item) for name, item in used_globals(function).items()})
    for cell, item in zip(cells, cell_values(function), strict=True):
        cell.cell_contents = copied(item)
    for returned, *arguments in options["signatures"]:
        (made[key].add if options["vectorised"] else made[key].compile)(returned(*arguments))
    if options["signatures"]:
        made[key].disable_compile()


def _without_keyword_only(function: types.FunctionType) -> tuple[types.CodeType, tuple[Any, ...]]:
    """Code and defaults with such arguments made ordinary, since Numba binds them wrongly."""
    code, defaults = function.__code__, list(function.__defaults__ or ())
    if code.co_flags & inspect.CO_VARARGS:
        return code, tuple(defaults)
    given, count = function.__kwdefaults__ or {}, code.co_argcount + code.co_kwonlyargcount
    for name in code.co_varnames[code.co_argcount : count]:
        if defaults or name in given:
            defaults.append(given.get(name, _REQUIRED))
    return code.replace(co_argcount=count, co_kwonlyargcount=0), tuple(defaults)
