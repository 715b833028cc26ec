"""Call compiled code by its address, and hand it data of any type through a table of words.

Kernels that call users' functions this way have one signature, whatever the function and its
data. So they are compiled once for all models, and no user's class enters the shared cache.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import extending, types
from numba.core import cgutils

from tadoru.arrays import Floats, Ints


@cache
def address_of(dispatcher: Any, argument_types: tuple[Any, ...]) -> int:
    """Compile a function that returns a float64, and give the address that `call` takes."""
    dispatcher.compile(argument_types)
    result = dispatcher.overloads[argument_types]
    if result.signature.return_type != types.float64:
        raise TypeError(f"{dispatcher} must return a float64")
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _status_and_result(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    convention, kinds = context.call_conv, tuple(signature.args[1])
    pointer = convention.get_function_type(types.float64, kinds).as_pointer()
    function = builder.inttoptr(values[0], pointer)
    unpacked = cgutils.unpack_tuple(builder, values[1])
    return convention.call_function(builder, function, types.float64, kinds, unpacked)


def _call(_typing: Any, address: Any, arguments: Any) -> Any:
    """call(address, arguments): run a function from `address_of`. Its exceptions propagate."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        status, result = _status_and_result(context, builder, signature, values)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    return types.float64(address, arguments), generate


def _attempt(_typing: Any, address: Any, arguments: Any) -> Any:
    """attempt(address, arguments): as `call`, but an exception gives NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        status, result = _status_and_result(context, builder, signature, values)
        return builder.select(status.is_error, context.get_constant(types.float64, np.nan), result)

    return types.float64(address, arguments), generate


def _call_c(_typing: Any, address: Any) -> Any:
    """call_c(address): run a C function that takes nothing and returns a double."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = cgutils.ir.FunctionType(context.get_value_type(types.float64), [])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), [])

    return types.float64(address), generate


call: Callable[[int, tuple[Any, ...]], float] = extending.intrinsic(_call)
attempt: Callable[[int, tuple[Any, ...]], float] = extending.intrinsic(_attempt)
call_c: Callable[[int], float] = extending.intrinsic(_call_c)


def pack(value: Any) -> Ints:
    """Describe nested tuples of C-contiguous arrays, numbers and None as a table of words.

    The table points into the arrays, so the caller must keep them alive.
    """
    words: list[int] = []
    _add_words((value,), words)
    return np.array([*words, 0], np.int64)


def moved(table: Ints, origin: Floats, target: Floats) -> Ints:
    """The table, for the same views of `target` as it has of `origin`. No size is an address."""
    start = origin.ctypes.data
    inside = (table >= start) & (table <= start + origin.nbytes)
    return table + inside * (target.ctypes.data - start)


def _add_words(values: tuple[Any, ...], words: list[int]) -> None:
    for value in values:
        if isinstance(value, np.ndarray):
            words += (value.ctypes.data, *value.shape, *value.strides)
        elif isinstance(value, tuple):
            _add_words(value, words)
        elif value is not None:
            words.append(np.frombuffer(np.asarray(value).tobytes().ljust(8, b"\0"), np.int64)[0])


@cache
def unpacker(kind: Any) -> Callable[[int], Any]:
    """A compiled function that rebuilds a value of this Numba type from its table's address."""

    def unpack(_typing: Any, table: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            return read_table(context, builder, kind, values[0])

        return kind(table), generate

    unpacking: Callable[[int], Any] = extending.intrinsic(unpack)
    return unpacking


def table_length(kind: Any) -> int:
    """The words that `pack` gives a value of this Numba type."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(table_length, kind))
    return 1 + 2 * kind.ndim if isinstance(kind, types.Array) else int(kind != types.none)


def read_table(context: Any, builder: Any, kind: Any, table: Any) -> Any:
    """Write the code that rebuilds a value from its table."""
    cursor = iter(range(2**31))

    def load(word_type: Any) -> Any:
        place = builder.add(table, context.get_constant(types.int64, 8 * next(cursor)))
        word = builder.load(builder.inttoptr(place, context.get_data_type(word_type).as_pointer()))
        word.set_metadata("invariant.load", builder.module.add_metadata([]))  # may leave a loop
        return context.data_model_manager[word_type].from_data(builder, word)

    return _rebuild(context, builder, kind, load)


def _rebuild(context: Any, builder: Any, kind: Any, load: Callable[[Any], Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(
            builder, kind, [_rebuild(context, builder, k, load) for k in kind]
        )
    if isinstance(kind, types.NoneType):
        return context.get_dummy_value()
    if not isinstance(kind, types.Array):
        return load(kind)
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(load(types.int64), array.data.type)
    shape, strides = ([load(types.intp) for _ in range(kind.ndim)] for _ in range(2))
    size = context.get_constant(
        types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype))
    )
    # With no owner, the array is never reference-counted.
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()
