"""Treat a number and a 1-D array alike inside compiled code, with no temporary arrays."""

import math
from typing import Any

from numba import types
from numba.extending import overload

from tadoru.compiled.kernels import hot_kernel


def at(values: Any, i: int) -> float:
    """Entry i of an array, or the number itself. For compiled code only."""
    raise NotImplementedError


def _length(values: Any) -> int:
    """An array's length, or -1 for a number. For compiled code only."""
    raise NotImplementedError


def sum_of_logs(values: Any, count: int) -> float:
    """Over `count` entries, with as few calls of log as will do. For compiled code only."""
    raise NotImplementedError


def _compiled_sum_of_logs(values: Any, count: Any) -> Any:
    def of_array(values: Any, count: int) -> float:
        total, product = 0.0, 1.0
        for i in range(count):
            if 1e-100 < values[i] < 1e100 and 1e-100 < product < 1e100:
                product *= values[i]
            else:
                total, product = total + math.log(product) + math.log(values[i]), 1.0
        return total + math.log(product)

    if isinstance(values, types.Array):
        return of_array
    return lambda values, count: count * math.log(values)


def _compiled_at(values: Any, i: Any) -> Any:
    if isinstance(values, types.Array):
        return lambda values, i: float(values[i])
    return lambda values, i: float(values)


def _compiled_length(values: Any) -> Any:
    return (lambda values: len(values)) if isinstance(values, types.Array) else lambda values: -1


overload(sum_of_logs, strict=False)(_compiled_sum_of_logs)
overload(at, strict=False)(_compiled_at)
overload(_length, strict=False)(_compiled_length)


@hot_kernel
def common_length(a: Any, b: Any, c: Any = 0, d: Any = 0) -> int:
    """The length that the arrays among these share; 1 if all are numbers."""
    lengths = (_length(a), _length(b), _length(c), _length(d))
    longest = max(lengths)
    for length in lengths:
        if 0 <= length < longest:
            raise ValueError("the arrays given to a log density differ in length")
    return abs(longest)
