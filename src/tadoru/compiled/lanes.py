"""Eight float32 numbers that kernels treat as one, so that eight chains cost little more than one.

Numba vectorises only long loops. A `Lanes` is a machine vector outright: arithmetic and comparisons
act on each lane, and a plain number stands for itself in all. LLVM fits it to any processor.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from tadoru.arrays import Floats

LANES = 8
Lanes = Any  # in a kernel; also a mask, which a comparison gives
LaneArray = Floats  # (rows, LANES), float32 and C-contiguous

_CACHE_LINE = 64
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_NUMBERS, _MASK = _VectorType("lanes"), _VectorType("lane_mask")


@extending.register_model(_VectorType)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: Any) -> Any:
    vector = _FLOATS if kind == _NUMBERS else ir.VectorType(ir.IntType(1), LANES)
    return extending.models.PrimitiveModel(manager, kind, vector)


def lane_array(rows: int) -> LaneArray:
    """Zeros, aligned so that each pair of rows is one line of the cache."""
    room = np.zeros(rows * LANES + _CACHE_LINE // 4, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // 4
    return room[start : start + rows * LANES].reshape(rows, LANES)


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_WORDS, None))


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return build(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    return generate


def _define(function: Any, result: Any, build: Callable[..., Any]) -> None:
    """Give an operator its meaning where either side is a vector."""

    def typer(left: Any, right: Any) -> Any:
        return result if _VectorType in (type(left), type(right)) else None

    extending.type_callable(function)(lambda _: typer)
    for kinds in product((_VectorType, types.Number), repeat=2):
        if _VectorType in kinds:
            extending.lower_builtin(function, *kinds)(_lowering(build))


def _define_operators() -> None:
    for name in ("add", "sub", "mul", "truediv"):

        def build(builder: Any, a: Any, b: Any, name: str = name) -> Any:
            return getattr(builder, "f" + name.removeprefix("true"))(a, b, flags=("contract",))

        _define(getattr(operator, name), _NUMBERS, build)
        _define(getattr(operator, "i" + name), _NUMBERS, build)
    _define(operator.lt, _MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
    _define(operator.gt, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
    _define(operator.and_, _MASK, lambda builder, a, b: builder.and_(a, b))


_define_operators()


def _words(number: int) -> Any:
    return ir.Constant(_WORDS, [number] * LANES)


def _builtin(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values)


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOATS), align=4)

    return (_NUMBERS(array, row), generate) if _holds_lanes(array) else None


def _store(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _as_lanes(context, builder, signature.args[2], values[2])
        builder.store(lanes, _address(context, builder, signature, values, _FLOATS), align=4)
        return context.get_dummy_value()

    return (types.void(array, row, value), generate) if _holds_lanes(array) else None


def _prefetch(_typing: Any, array: Any, row: Any) -> Any:
    """Start to bring a row into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, signature, values, _FLOATS), byte)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, to keep, and data
        return context.get_dummy_value()

    return types.void(array, row), generate


def _filled(_typing: Any, number: Any) -> Any:
    return _NUMBERS(number), _lowering(lambda _, lanes: lanes)


def _where(_typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    return _NUMBERS(mask, yes, no), _lowering(lambda builder, *values: builder.select(*values))


def _any_of(_typing: Any, mask: Any) -> Any:
    def build(builder: Any, mask: Any) -> Any:
        bits = builder.bitcast(mask, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), _lowering(build)


def _sqrt(_typing: Any, x: Any) -> Any:
    return _NUMBERS(x), _lowering(lambda builder, x: _builtin(builder, "sqrt", x))


def _floor(_typing: Any, x: Any) -> Any:
    return _NUMBERS(x), _lowering(lambda builder, x: _builtin(builder, "floor", x))


def _power_of_two(_typing: Any, exponent: Any) -> Any:
    """Of whole numbers from -126 to 127."""

    def build(builder: Any, exponent: Any) -> Any:
        biased = builder.add(builder.fptosi(exponent, _WORDS), _words(_EXPONENT_BIAS))
        return builder.bitcast(builder.shl(biased, _words(_MANTISSA_BITS)), _FLOATS)

    return _NUMBERS(exponent), _lowering(build)


def _binary_exponent(_typing: Any, x: Any) -> Any:
    """The floor of log2 of positive numbers."""

    def build(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _WORDS), _words(_MANTISSA_BITS))
        return builder.sitofp(builder.sub(biased, _words(_EXPONENT_BIAS)), _FLOATS)

    return _NUMBERS(x), _lowering(build)


def _uniform(_typing: Any, stream: Any) -> Any:
    """Within (0, 1), by xoshiro128+ (Blackman and Vigna). `stream` is (4, LANES) uint32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        start = builder.bitcast(data, _WORDS.as_pointer())
        places = [builder.gep(start, [ir.IntType(32)(k)]) for k in range(4)]
        a, b, c, d = (builder.load(place, align=4) for place in places)
        bits = builder.lshr(builder.add(a, d), _words(32 - _MANTISSA_BITS))
        c, d = builder.xor(c, a), builder.xor(d, b)
        turned = builder.or_(builder.shl(d, _words(11)), builder.lshr(d, _words(21)))
        moved = builder.xor(a, d), builder.xor(b, c), builder.xor(c, builder.shl(b, _words(9)))
        for word, place in zip((*moved, turned), places, strict=True):
            builder.store(word, place, align=4)
        middle = builder.fadd(builder.sitofp(bits, _FLOATS), ir.Constant(_FLOATS, [0.5] * LANES))
        return builder.fmul(middle, ir.Constant(_FLOATS, [2.0**-_MANTISSA_BITS] * LANES))

    return _NUMBERS(stream), generate


load: Callable[[LaneArray, Any], Lanes] = extending.intrinsic(_load)
store: Callable[[LaneArray, Any, Lanes], None] = extending.intrinsic(_store)
prefetch: Callable[[LaneArray, Any], None] = extending.intrinsic(_prefetch)
filled: Callable[[float], Lanes] = extending.intrinsic(_filled)
where: Callable[[Lanes, Lanes, Lanes], Lanes] = extending.intrinsic(_where)
any_of: Callable[[Lanes], bool] = extending.intrinsic(_any_of)
sqrt: Callable[[Lanes], Lanes] = extending.intrinsic(_sqrt)
floor: Callable[[Lanes], Lanes] = extending.intrinsic(_floor)
power_of_two: Callable[[Lanes], Lanes] = extending.intrinsic(_power_of_two)
binary_exponent: Callable[[Lanes], Lanes] = extending.intrinsic(_binary_exponent)
uniform: Callable[[Any], Lanes] = extending.intrinsic(_uniform)
