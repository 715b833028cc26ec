"""Make a formula for one number into kernels for numbers and arrays: its sum, and its entries.

A formula takes x and up to three parameters. It returns the log density, whether x is in the
support, and whether the parameters are valid. A first pass, which is vectorised, takes the formula
at its word. Only a result that is not finite is then looked into.
"""

import math
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import overload

from tadoru.arrays import Floats
from tadoru.compiled.elementary import choose, log, sum_of_logs
from tadoru.compiled.kernels import hot_kernel, kernel

Entry = tuple[float, bool, bool]
Formula = Callable[..., Entry]
Function = Callable[..., Any]

FORMULAS: dict[str, Formula] = {}
_SCALED: set[Formula] = set()


def density(formula: Formula) -> Formula:
    """Register a formula. Its kernels are made on first use, which spares start-up."""
    FORMULAS[formula.__name__] = formula
    return formula


def density_with_scale(formula: Formula) -> Formula:
    """For a formula that leaves out the term -log(scale), where the scale is its last parameter.

    The sum then takes one logarithm, even of an array of scales. A negative scale is invalid.
    """
    _SCALED.add(formula)
    return density(formula)


def at(values: Any, i: int) -> float:
    """Entry i of an array, or the number itself. For compiled code only."""
    raise NotImplementedError


def _length(values: Any) -> int:
    """An array's length, or -1 for a number. For compiled code only."""
    raise NotImplementedError


def _total_log(values: Any, count: int) -> float:
    """The sum of the logs of `count` entries. For compiled code only."""
    raise NotImplementedError


def _flattened(values: Any, shape: tuple[int, ...]) -> Any:
    """An array broadcast to this shape, as a vector. For compiled code only."""
    raise NotImplementedError


@kernel
def _spread(values: Any, shape: tuple[int, ...]) -> Floats:
    flat = np.empty(np.broadcast_to(values, shape).size)
    for i, value in enumerate(np.broadcast_to(values, shape).flat):
        flat[i] = value
    return flat


def _is_number(kind: Any) -> bool:
    return isinstance(kind, types.Number | types.Boolean)


def _are_flat(*kinds: Any) -> bool:
    return all(_is_number(one) or (isinstance(one, types.Array) and one.ndim == 1) for one in kinds)


def _compiled_at(values: Any, i: Any) -> Any:
    if _is_number(values):
        return lambda values, i: np.float64(values)
    return lambda values, i: np.float64(values[i])


def _compiled_length(values: Any) -> Any:
    return (lambda values: -1) if _is_number(values) else lambda values: len(values)


def _compiled_total_log(values: Any, count: Any) -> Any:
    if _is_number(values):
        return lambda values, count: count * log(np.float64(values))
    return lambda values, count: sum_of_logs(values)


def _compiled_flattened(values: Any, shape: Any) -> Any:
    if _is_number(values):
        return lambda values, shape: values
    return lambda values, shape: _spread(np.asarray(values), shape)


overload(at, strict=False)(_compiled_at)
overload(_length, strict=False)(_compiled_length)
overload(_total_log, strict=False)(_compiled_total_log)
overload(_flattened, strict=False)(_compiled_flattened)


@hot_kernel
def common_length(a: Any, b: Any, c: Any = 0, d: Any = 0) -> int:
    """The length that the arrays among these share; 1 if all are numbers."""
    lengths = (_length(a), _length(b), _length(c), _length(d))
    longest = max(lengths)
    for length in lengths:
        if 0 <= length < longest:
            raise ValueError("the arrays given to a log density differ in length")
    return abs(longest)


@kernel
def _broadcast(x: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """The common shape by NumPy's rules, and the arguments as numbers and vectors."""
    shapes = np.asarray(x).shape, np.asarray(a).shape, np.asarray(b).shape, np.asarray(c).shape
    shape = np.broadcast_shapes((1,), *shapes)
    flat = _flattened(x, shape), _flattened(a, shape), _flattened(b, shape), _flattened(c, shape)
    return shape, flat


@hot_kernel
def _resolved(entry: Entry, x: float, a: float, b: float, c: float) -> float:
    """What a formula's result stands for, where it is not finite."""
    value, inside, valid = entry
    if math.isinf(x) | math.isinf(a) | math.isinf(b) | math.isinf(c):
        return -math.inf
    if math.isnan(x) | math.isnan(a) | math.isnan(b) | math.isnan(c) | (not valid):
        return math.nan
    # NaN now comes only of an overflow, or of a scale that has underflowed to 0.
    return value if inside and not math.isnan(value) else -math.inf


def _of(formula: Formula, function: Function) -> Function:
    """Name a closure after its formula, as machine code is cached and linked by name."""
    function.__module__ = formula.__module__
    function.__qualname__ = f"{formula.__name__}.{function.__name__}"
    return function


@cache
def _entry_kernels(formula: Formula) -> tuple[Function, Function]:
    """The formula and its resolved value, of four numbers, of which it takes those it needs."""
    compiled, count = hot_kernel(formula), formula.__code__.co_argcount
    scaled, last = formula in _SCALED, count - 1

    def entry(x: float, a: float, b: float, c: float) -> Entry:
        return compiled(*(x, a, b, c)[:count])

    def resolved(x: float, a: float, b: float, c: float) -> float:
        value, inside, valid = compiled(*(x, a, b, c)[:count])
        if scaled:
            value, valid = value - log((x, a, b, c)[last]), valid & ((x, a, b, c)[last] >= 0)
        return _resolved((value, inside, valid), x, a, b, c)

    return hot_kernel(_of(formula, entry)), kernel(_of(formula, resolved))


def _public(formula: Formula, name: str, of_flat: Function, of_any: Function) -> Function:
    """A function with the formula's own arguments, which calls whichever suits their types."""

    def either(x: Any, a: Any, b: Any, c: Any) -> Any:
        raise NotImplementedError

    overload(either, strict=False)(lambda *kinds: of_flat if _are_flat(*kinds) else None)
    copying = overload(either, strict=False, jit_options={"_nrt": True})
    copying(lambda *kinds: None if _are_flat(*kinds) else of_any)
    code = formula.__code__
    by_count: dict[int, Function] = {
        2: lambda x, a: either(x, a, 0.0, 0.0),
        3: lambda x, a, b: either(x, a, b, 0.0),
        4: lambda x, a, b, c: either(x, a, b, c),
    }
    function = by_count[code.co_argcount]
    function.__code__ = function.__code__.replace(co_varnames=code.co_varnames[: code.co_argcount])
    function.__name__, function.__doc__ = name, formula.__doc__
    return _of(formula, function)


def _pickled_by_name(compiled: Any, name: str) -> Function:
    """Numba would pickle the closure's code, which needs overloads that the reader lacks."""
    compiled.__reduce_ex__ = lambda _protocol: (resolve_name, (name,))
    return cast(Function, compiled)


@cache
def summed(formula: Formula) -> Callable[..., float]:
    """The kernel that sums a formula over its arguments' entries."""
    entry, resolved = _entry_kernels(formula)
    scaled, last = formula in _SCALED, formula.__code__.co_argcount - 1

    def total(x: Any, a: Any, b: Any, c: Any) -> float:
        count, result, usable = common_length(x, a, b, c), 0.0, True
        for i in range(count):
            value, inside, valid = entry(at(x, i), at(a, i), at(b, i), at(c, i))
            result += value
            usable &= inside & valid
        if scaled:
            result -= _total_log((x, a, b, c)[last], count)
        if usable and abs(result) < math.inf:
            return result
        result = 0.0
        for i in range(count):
            value = resolved(at(x, i), at(a, i), at(b, i), at(c, i))
            if value == -math.inf:
                return -math.inf
            result += value
        return result

    def total_of_any(x: Any, a: Any, b: Any, c: Any) -> Any:
        return compiled(*_broadcast(x, a, b, c)[1])

    compiled = hot_kernel(_of(formula, total))
    public = hot_kernel(_public(formula, formula.__name__, total, _of(formula, total_of_any)))
    return _pickled_by_name(public, f"tadoru.logpdf:{formula.__name__}")


@cache
def pointwise(formula: Formula) -> Callable[..., Floats]:
    """The kernel that gives a formula's value at each of its arguments' entries."""
    entry, resolved = _entry_kernels(formula)
    scaled, last = formula in _SCALED, formula.__code__.co_argcount - 1

    def fill(values: Floats, x: Any, a: Any, b: Any, c: Any) -> None:
        finite = True
        for i in range(len(values)):
            value, inside, valid = entry(at(x, i), at(a, i), at(b, i), at(c, i))
            if scaled:
                value -= log(at((x, a, b, c)[last], i))
            values[i] = choose(inside & valid, value, math.nan)
            finite &= abs(values[i]) < math.inf
        for i in range(0 if finite else len(values)):
            if not abs(values[i]) < math.inf:
                values[i] = resolved(at(x, i), at(a, i), at(b, i), at(c, i))

    def each(x: Any, a: Any, b: Any, c: Any) -> Floats:
        values = np.empty(common_length(x, a, b, c))
        compiled_fill(values, x, a, b, c)
        return values

    def each_of_any(x: Any, a: Any, b: Any, c: Any) -> Any:
        shape, flat = _broadcast(x, a, b, c)
        return compiled(*flat).reshape(shape)

    compiled_fill, compiled = hot_kernel(_of(formula, fill)), kernel(_of(formula, each))
    public = kernel(_public(formula, f"each_{formula.__name__}", each, _of(formula, each_of_any)))
    return _pickled_by_name(public, f"tadoru.logpdf.pointwise:{formula.__name__}")
