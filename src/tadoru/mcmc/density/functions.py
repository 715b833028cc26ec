"""Users' functions, made callable from the compiled chain.

Each *role* is a few lines that call a user's function on a chain's arrays. Those lines are either
compiled with the function, or left as Python and reached through a callback.
"""

import ctypes
import hashlib
import inspect
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import overload
from numpy.random import Generator

from tadoru.arrays import Floats, Ints, read_only
from tadoru.compiled.explain import explain
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.native import address_of, call_c, pack, unpacker
from tadoru.compiled.user_code import code_key, compiled_copy, jit
from tadoru.errors import InputError
from tadoru.mcmc.chain import RNG_TYPE, VECTOR_TYPE, DensityError

Function = Callable[..., Any]
Adapter = Callable[[Generator, Any], float]

_ADAPTER_ARGUMENTS = (RNG_TYPE, types.int64)
_ARRAY_TYPES = (*[VECTOR_TYPE.copy(readonly=True)] * 2, VECTOR_TYPE)  # of a frame
_COMPILED: dict[Hashable, tuple[int, Any]] = {}  # an address, and the object that owns its code


class CompileError(InputError):
    """Numba cannot compile a user's function."""


class CallbackError(Exception):
    """An uncompiled function raised; the exception waits in its chain's `Frame`."""


class Role(NamedTuple):
    adapt: Callable[[Function, Function], Adapter]  # from the function, and a reader of the frame
    arguments: tuple[str, ...]  # before the optional `data`
    returns_values: bool  # rather than one number


class Prepared(NamedTuple):
    address: int
    takes_data: bool


def _store(values: Any, output: Floats) -> float:
    """Copy a number, tuple or array to `output`, as far as it fits, and return its length."""
    flat = np.asarray(values, dtype=np.float64).ravel()
    output[: len(flat)] = flat[: len(output)]
    return float(len(flat))


def _compiled_store(values: Any, output: Any) -> Any:
    def from_number(values: Any, output: Any) -> float:
        output[0] = values
        return 1.0

    def from_tuple(values: Any, output: Any) -> float:
        output[0] = values[0]
        return 1.0 + _store(values[1:], output[1:] if len(output) > 1 else output)

    def from_sequence(values: Any, output: Any) -> float:
        for i in range(min(len(values), len(output))):
            output[i] = values[i]
        return float(len(values))

    if isinstance(values, types.Number | types.Boolean):
        return from_number
    if isinstance(values, types.BaseTuple):
        return from_tuple if len(values) else lambda values, output: 0.0
    return from_sequence


overload(_store, strict=False)(_compiled_store)


def _density(function: Function, read: Function) -> Adapter:
    def adapter(rng: Generator, frame: Any) -> float:
        _, trial, _, data = read(frame)
        return float(function(trial, *data))

    return adapter


def _draw(function: Function, read: Function) -> Adapter:
    def adapter(rng: Generator, frame: Any) -> float:
        position, _, output, data = read(frame)
        return _store(function(rng, position, *data), output)

    return adapter


def _weights(function: Function, read: Function) -> Adapter:
    def adapter(rng: Generator, frame: Any) -> float:
        position, _, output, data = read(frame)
        return _store(function(position, *data), output)

    return adapter


def _proposal_ratio(function: Function, read: Function) -> Adapter:
    def adapter(rng: Generator, frame: Any) -> float:
        position, trial, _, data = read(frame)
        return float(function(position, trial, *data) - function(trial, position, *data))

    return adapter


DENSITY = Role(_density, ("x",), returns_values=False)
DRAW = Role(_draw, ("rng", "x"), returns_values=True)
WEIGHTS = Role(_weights, ("x",), returns_values=True)
PROPOSAL_RATIO = Role(_proposal_ratio, ("to", "start"), returns_values=False)


def frozen_data(data: Any) -> Any:
    """A read-only copy of the data, in the forms that compiled code can take."""
    if data is None or isinstance(data, bool | float | np.bool_ | np.integer | np.floating):
        return data
    if isinstance(data, tuple):
        return getattr(type(data), "_make", tuple)([frozen_data(item) for item in data])
    try:
        array = np.array(
            None if isinstance(data, Mapping) or np.ma.is_masked(data) else data, order="C"
        )
    except ValueError:  # ragged
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"data must be an array of numbers, or a (named) tuple of arrays and numbers, not this "
            f"{type(data).__name__}. With compiled=False it can be anything"
        )
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return read_only(array) if array.ndim else array[()]


def data_digest(data: Any) -> str:
    """A hash of the numbers in the data, whatever their types; empty if it holds anything else."""
    if isinstance(data, tuple):
        return hashlib.sha256("".join(map(data_digest, data)).encode()).hexdigest()
    try:
        return hashlib.sha256(np.asarray(frozen_data(data), np.float64).tobytes()).hexdigest()
    except InputError:
        return ""


def compile_once(key: Hashable, function: Function, build: Callable[[Any], tuple[int, Any]]) -> int:
    """The address that `build` makes from a compiled copy of the function, unless it is known."""
    if not inspect.isfunction(getattr(function, "py_func", function)):
        raise CompileError(
            f"only a plain function can be compiled, not {function!r}. Pass what it needs as "
            "data, or pass compiled=False"
        )
    key = (key, code_key(function))
    if key not in _COMPILED:
        try:
            _COMPILED[key] = build(compiled_copy(function))
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise CompileError(explain(error, function)) from None
    return _COMPILED[key][0]


@hot_kernel
def _call_python(rng: Generator, callback: int) -> float:
    value = call_c(callback)
    if value == _RAISED:
        raise CallbackError
    return value


_RAISED = -1.2345678901234567e308  # stands for an exception, since NaN has a meaning of its own


class Frame:
    """One chain's arrays and data, as users' functions see them."""

    def __init__(
        self,
        rng: Generator,
        position: Floats,
        trial: Floats,
        output: Floats,
        data: Any,
        compiled: bool,
    ) -> None:
        self._rng, self._data, self._compiled = rng, data, compiled
        self._arrays = (read_only(position), read_only(trial), output)
        self._alive: list[Any] = []
        self.raised: BaseException | None = None

    def bind(self, role: Role, function: Function, prepared: Prepared) -> tuple[int, int]:
        """The pair of words with which this chain calls a function that `prepare` has seen."""
        frame = (*self._arrays, (self._data,) if prepared.takes_data else ())
        address = prepared.address
        if self._compiled:
            table: Ints = pack(frame)
            self._alive.append(table)
            return address, table.ctypes.data
        checked = function if role.returns_values else partial(_one_number, function)
        adapter = role.adapt(checked, lambda frame: frame)

        def guarded() -> float:
            try:
                return adapter(self._rng, frame)
            except BaseException as error:  # ctypes would print it and carry on
                self.raised = error
                return _RAISED

        self._alive.append(ctypes.CFUNCTYPE(ctypes.c_double)(guarded))
        return address, ctypes.cast(self._alive[-1], ctypes.c_void_p).value or 0

    def prepare(self, role: Role, function: Function) -> Prepared:
        """Compile a function for a role, if need be. The result serves every chain."""
        frame = (*self._arrays, _data_argument(role, function, self._data))
        if not self._compiled:
            return Prepared(address_of(_call_python, _ADAPTER_ARGUMENTS), bool(frame[-1]))
        kind = types.Tuple([*_ARRAY_TYPES, numba.typeof(frame[-1])])

        def build(copy: Any) -> tuple[int, Any]:
            known = [_ADAPTER_ARGUMENTS[0] if name == "rng" else kind[0] for name in role.arguments]
            returned = numba.typeof(copy).get_call_type(copy.typingctx, (*known, *kind[3]), {})
            _check_return(role, function, returned.return_type)
            adapter = jit(role.adapt(copy, unpacker(kind)))
            return address_of(adapter, _ADAPTER_ARGUMENTS), adapter

        return Prepared(compile_once((role, kind), function, build), bool(frame[-1]))


def _data_argument(role: Role, function: Function, data: Any) -> tuple[Any, ...]:
    """(data,) if the function takes it. With no data, it need not."""
    if not callable(function):
        raise InputError(f"expected a function, not {function!r}")
    signature = inspect.signature(getattr(function, "py_func", function))
    for extra in [(), (data,)] if data is None else [(data,), ()][: 1 if role is DENSITY else 2]:
        try:
            signature.bind(*role.arguments, *extra)
        except TypeError:
            continue
        return extra
    name = getattr(function, "__name__", "the function")
    raise InputError(f"{name} must take ({', '.join(role.arguments)}, data), not {signature}")


def _one_number(function: Function, *arguments: Any) -> Any:
    value = function(*arguments)
    if value is None or np.ndim(value):
        found = "None" if value is None else f"an array of shape {np.shape(value)}"
        raise DensityError(f"a log density must return one number, not {found}")
    return value


def _check_return(role: Role, function: Function, kind: Any) -> None:
    number = isinstance(kind, types.Integer | types.Float | types.Boolean)
    several = isinstance(kind, types.BaseTuple | types.List) or getattr(kind, "ndim", 0) == 1
    if number or (role.returns_values and several):
        return
    wanted = "a number, a tuple or a 1-D array" if role.returns_values else "one number"
    hint = (
        " Is np.sum missing?" if isinstance(kind, types.Array) and not role.returns_values else ""
    )
    if isinstance(kind, types.Optional | types.NoneType):
        hint = " Does every branch end in a return?"
    raise InputError(f"{function.__name__} must return {wanted}, not {kind}.{hint}")
