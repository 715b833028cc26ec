"""exp, log and log1p as plain arithmetic, so that a loop which calls them can be vectorised.

The C library's take one number at a time. These agree with them to about 1e-15, or for exp to what
the rounding of its argument allows.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types

from tadoru.compiled.kernels import hot_kernel

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_LOG_TWO, _ROOT_HALF = math.log(2), math.sqrt(0.5)
_ROOT_HALF_BITS = int(np.float64(_ROOT_HALF).view(np.int64))
_LEAST_NORMAL = 2.0 ** (1 - _EXPONENT_BIAS)
_SUBNORMAL_SCALE = 2.0**_MANTISSA_BITS
_SATURATED = 750.0  # beyond this, exp is 0 or infinite

# Taylor coefficients: of exp(r) for |r| < 0.35, and of atanh(s) / s in s^2 for |s| < 0.18.
_EXP = tuple(1 / math.factorial(n) for n in range(13))
_ATANH = tuple(1 / (2 * n + 1) for n in range(10))


def _reinterpret(_typing: Any, value: Any) -> Any:
    """A float64's bits as an int64, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(other))

    return other(value), generate


def _choose(_typing: Any, _condition: Any, _first: Any, _second: Any) -> Any:
    """`first if condition else second`, with no branch to keep a loop from being vectorised."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.select(*values)

    return types.float64(types.boolean, types.float64, types.float64), generate


def _polynomial(_typing: Any, x: Any, coefficients: Any) -> Any:
    """The sum of coefficients[n] x^n, by Estrin's scheme, which waits less than Horner's."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        power, fused = values[0], ("contract",)
        terms = [builder.extract_value(values[1], n) for n in range(len(coefficients))]
        while len(terms) > 1:
            odd = [builder.fmul(term, power, flags=fused) for term in terms[1::2]]
            pairs = [
                builder.fadd(*pair, flags=fused) for pair in zip(terms[::2], odd, strict=False)
            ]
            terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
        return terms[0]

    return types.float64(types.float64, coefficients), generate


reinterpret: Callable[[Any], Any] = extending.intrinsic(_reinterpret)
choose: Callable[[bool, float, float], float] = extending.intrinsic(_choose)
polynomial: Callable[[float, tuple[float, ...]], float] = extending.intrinsic(_polynomial)


@hot_kernel
def exp(x: float) -> float:
    """2^k exp(r), where x = k log 2 + r."""
    held = choose(abs(x) < _SATURATED, x, math.copysign(_SATURATED, x))
    k = np.floor(held / _LOG_TWO + 0.5)
    bits = reinterpret(polynomial(held - k * _LOG_TWO, _EXP))
    # 2^k may be out of range, so half of it goes into each factor's exponent.
    whole: Any = np.int32(k)
    first = reinterpret(bits + ((whole >> 1) << _MANTISSA_BITS))
    second = reinterpret((whole - (whole >> 1) + _EXPONENT_BIAS) << _MANTISSA_BITS)
    return choose(math.isnan(x), x, first * second)


@hot_kernel
def _log(x: float, less_one: float) -> float:
    """k log 2 + log(1 + f), where x = 2^k (1 + f). `less_one` is x - 1, perhaps more exactly."""
    subnormal = x < _LEAST_NORMAL
    bits = reinterpret(choose(subnormal, x * _SUBNORMAL_SCALE, x))
    k = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    f = choose(k == 0, less_one, reinterpret(bits - (k << _MANTISSA_BITS)) - 1)
    s = f / (2 + f)
    exponent = float(np.int32(k - _MANTISSA_BITS * subnormal))
    value = exponent * _LOG_TWO + 2 * s * polynomial(s * s, _ATANH)
    edge = choose(x == 0, -math.inf, choose(x < 0, math.nan, x))
    return choose((x > 0) & (x < math.inf), value, edge)


@hot_kernel
def log(x: float) -> float:
    return _log(x, x - 1)


@hot_kernel
def log1p(x: float) -> float:
    return _log(1 + x, x)


@hot_kernel
def sum_of_logs(values: Any) -> float:
    """By adding exponents and multiplying mantissas. NaN unless all are positive normal numbers."""
    total, usable = 0.0, True
    for start in range(0, len(values), _EXPONENT_BIAS):  # so that the product cannot overflow
        part, product, exponents = values[start : start + _EXPONENT_BIAS], 1.0, 0
        for i in range(len(part)):
            value = np.float64(part[i])
            k = (reinterpret(value) >> _MANTISSA_BITS) - _EXPONENT_BIAS
            product *= reinterpret(reinterpret(value) - (k << _MANTISSA_BITS))
            exponents += k
            usable &= bool((value >= _LEAST_NORMAL) & (value < math.inf))
        total += exponents * _LOG_TWO + log(product)
    return total if usable else math.nan
