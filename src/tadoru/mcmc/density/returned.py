"""What users' functions return: checking it, and copying it out."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.mcmc.chain import DensityError
from tadoru.mcmc.density.binding import Function, name_of


def flattened(values: Any) -> Floats:
    """A number, an array, or a tuple of those end to end."""
    if isinstance(values, tuple) and values:
        return np.concatenate([flattened(item) for item in values])
    return np.asarray(values, dtype=np.float64).ravel()


def store(values: Any, output: Floats) -> float:
    """Copy `flattened(values)` to `output`, as far as it fits, and return its length."""
    flat = flattened(values)
    output[: len(flat)] = flat[: len(output)]
    return float(len(flat))


def _compiled_store(values: Any, output: Any) -> Any:
    def from_number(values: Any, output: Any) -> float:
        if len(output):
            output[0] = values
        return 1.0

    def from_tuple(values: Any, output: Any) -> float:
        count = store(values[0], output)
        return count + store(values[1:], output[int(count) :])

    def from_sequence(values: Any, output: Any) -> float:
        for i in range(min(len(values), len(output))):
            output[i] = values[i]
        return float(len(values))

    if isinstance(values, types.Number | types.Boolean):
        return from_number
    if isinstance(values, types.BaseTuple):
        return from_tuple if len(values) else lambda values, output: 0.0
    if getattr(values, "ndim", 1) != 1:
        return lambda values, output: store(values.ravel(), output)
    return from_sequence


overload(store, strict=False)(_compiled_store)


def one_number(function: Function, /, *arguments: Any, **named: Any) -> Any:
    """Call an uncompiled log density."""
    value = function(*arguments, **named)
    if value is None or np.ndim(value):
        found = "None" if value is None else f"an array of shape {np.shape(value)}"
        raise DensityError(f"a log density must return one number, not {found}")
    return value


def check_return_type(function: Function, kind: Any, several: bool) -> None:
    number = isinstance(kind, types.Integer | types.Float | types.Boolean)
    dicts = types.DictType | types.LiteralStrKeyDict
    if number or (several and isinstance(kind, types.BaseTuple | types.List | types.Array | dicts)):
        return
    wanted = "a number, a tuple or an array" if several else "one number"
    hint = " Is np.sum missing?" if isinstance(kind, types.Array) else ""
    if isinstance(kind, types.Optional | types.NoneType):
        hint = " Does every branch end in a return?"
    raise InputError(f"{name_of(function)} must return {wanted}, not {kind}.{hint}")
