"""Users' functions, made callable from the compiled chain.

Each *role* is a line or two that call a user's function on a chain's arrays. With the function's
own arguments filled in, they make an *adapter*, which is either compiled with the function, or left
as Python and reached through a callback.
"""

import ctypes
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from types import CodeType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.extending import is_jitted
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.explain import GENERATED, explain
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.keys import code_key
from tadoru.compiled.native import address_of, call_c, pack, unpacker
from tadoru.compiled.returned_dicts import return_dict_as_record
from tadoru.compiled.user_cache import load_function, save_function
from tadoru.compiled.user_code import compiled_copy, jit, plain_function
from tadoru.errors import InputError
from tadoru.mcmc.chain import RNG_TYPE
from tadoru.mcmc.density.binding import Binding
from tadoru.mcmc.density.binding import Function as Function
from tadoru.mcmc.density.returned import check_return_type, one_number, store

Adapter = Callable[[Generator, Any], Any]

_ADAPTER_ARGUMENTS = (RNG_TYPE, types.int64)
_ADAPTER = """def adapter(rng, frame):
    position, trial, output, data = read(frame)
    {body}
"""
_COMPILED: dict[Hashable, tuple[int, Any]] = {}  # an address, and the object that owns its code


class CompileError(InputError):
    """Numba cannot compile a user's function."""


class CallbackError(Exception):
    """An uncompiled function raised; the exception waits in its chain's `Frame`."""


class Role(NamedTuple):
    body: str  # the adapter's, with {at_position} and {at_trial} for calls of the function
    arguments: tuple[str, ...]  # of the vector form, before the optional `data`
    returns_values: bool  # rather than one number


DENSITY = Role("return float({at_trial})", ("x",), returns_values=False)
DRAW = Role("return store({at_position}, output)", ("rng", "x"), returns_values=True)
WEIGHTS = Role("return store({at_position}, output)", ("x",), returns_values=True)
PROPOSAL_RATIO = Role(
    "return float({at_trial} - {at_position})", ("to", "start"), returns_values=False
)


class Prepared(NamedTuple):
    address: int
    binding: Binding


def _adapter_source(body: str, binding: Binding) -> str:
    calls = {
        f"at_{at}": f"function({binding.arguments.format(at=at, to=to)})"
        for at, to in [("position", "trial"), ("trial", "position")]
    }
    return _ADAPTER.format(body=body.format(**calls))


@lru_cache(maxsize=256)
def _code(source: str) -> CodeType:
    return compile(source, GENERATED, "exec")


def _adapter(source: str, function: Function, read: Function = lambda frame: frame) -> Adapter:
    namespace: dict[str, Any] = {"function": function, "read": read, "store": store, "np": np}
    namespace["__name__"] = __name__
    exec(_code(source), namespace)
    adapter: Adapter = namespace["adapter"]
    return adapter


def call_in_python(function: Function, binding: Binding, position: Floats) -> Any:
    """What a function returns at a position, uncompiled, and with a generator of its own."""
    source, view = _adapter_source("return {at_position}", binding), binding.view(position)
    with np.errstate(all="ignore"):
        adapter = _adapter(source, getattr(function, "py_func", function))
        return adapter(np.random.default_rng(0), (view, view, None, binding.data))


def compile_once(key: Hashable, function: Function, build: Callable[[Any], tuple[int, Any]]) -> int:
    """The address that `build` makes from a compiled copy of the function, unless it is known.

    `build` also gives the dispatcher at that address. `key` covers whatever else it depends on.
    """
    if not (is_jitted(function) or (inspect.isfunction(function) and plain_function(function))):
        raise CompileError(
            f"only a plain function of your own can be compiled, not {function!r}. Pass what "
            "it needs as data, or pass compiled=False"
        )
    key = (code_key(key), code_key(function))
    if key not in _COMPILED and (address := load_function(key)):
        _COMPILED[key] = address, None
    if key not in _COMPILED:
        try:
            _COMPILED[key] = build(compiled_copy(function))
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise CompileError(explain(error, function)) from None
        save_function(key, _COMPILED[key][1])
    return _COMPILED[key][0]


@hot_kernel
def _call_python(rng: Generator, callback: int) -> float:
    value = call_c(callback)
    if value == _RAISED:
        raise CallbackError
    return value


_RAISED = -1.2345678901234567e308  # stands for an exception, since NaN has a meaning of its own


class Frame:
    """One chain's arrays, as users' functions see them.

    `bindings` gives the ways to call a function, of which the first that compiles is taken.
    """

    def __init__(
        self,
        rng: Generator,
        position: Floats,
        trial: Floats,
        output: Floats | tuple[Floats, ...],
        bindings: Callable[[Role, Function], Sequence[Binding]],
        compiled: bool,
    ) -> None:
        self._rng, self._bindings, self._compiled = rng, bindings, compiled
        self._position, self._trial, self._output = position, trial, output
        self._alive: list[Any] = []
        self.raised: BaseException | None = None

    def cause_of(self, error: Exception) -> Exception:
        """What the user's function raised, given what came out of compiled code."""
        raised = self.raised if isinstance(error, CallbackError) else error
        if not isinstance(raised, Exception):  # such as Ctrl-C
            raise raised or error from None
        return raised

    def _contents(self, binding: Binding) -> tuple[Any, ...]:
        return binding.view(self._position), binding.view(self._trial), self._output, binding.data

    def bind(self, role: Role, function: Function, prepared: Prepared) -> tuple[int, int]:
        """The pair of words with which this chain calls a function that `prepare` has seen."""
        address, frame = prepared.address, self._contents(prepared.binding)
        if self._compiled:
            table: Ints = pack(frame)
            self._alive.append((frame, table))
            return address, table.ctypes.data
        checked = function if role.returns_values else partial(one_number, function)
        adapter = _adapter(_adapter_source(role.body, prepared.binding), checked)

        def guarded() -> Any:
            # A chain may go on after a failure, but Ctrl-C must not be lost to a later one.
            if self.raised is not None and not isinstance(self.raised, Exception):
                return _RAISED
            try:
                return adapter(self._rng, frame)
            except BaseException as error:  # ctypes would print it and carry on
                self.raised = error
                return _RAISED

        self._alive.append(ctypes.CFUNCTYPE(ctypes.c_double)(guarded))
        return address, ctypes.cast(self._alive[-1], ctypes.c_void_p).value or 0

    def prepare(self, role: Role, function: Function) -> Prepared:
        """Compile a function for a role, if need be. The result serves every chain."""
        bindings = self._bindings(role, function)
        if not self._compiled:
            return Prepared(address_of(_call_python, _ADAPTER_ARGUMENTS), bindings[0])
        failures = []
        for binding in bindings:
            try:
                return Prepared(self._compile(role, function, binding), binding)
            except InputError as error:
                failures.append(type(error)(f"{error}{binding.note}"))
        raise failures[0]

    def _compile(self, role: Role, function: Function, binding: Binding) -> int:
        source, kind = _adapter_source(role.body, binding), numba.typeof(self._contents(binding))

        def build(copy: Any) -> tuple[int, Any]:
            return_dict_as_record(copy)
            adapter = jit(_adapter(source, copy, unpacker(kind)))
            try:
                return address_of(adapter, _ADAPTER_ARGUMENTS), adapter
            finally:  # a wrong return type says more than the adapter's failure to use it
                for signature in copy.nopython_signatures[-1:]:
                    check_return_type(function, signature.return_type, role.returns_values)

        return compile_once((source, kind), function, build)
