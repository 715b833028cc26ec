"""Named arrays of eight-byte numbers, laid end to end so that one copy takes them all."""

import math
from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Floats

Arrays = dict[str, NDArray[Any]]
Fields = dict[str, tuple[np.dtype[Any], tuple[int, ...]]]


def named_arrays(name: str, value: Any) -> Arrays:
    """An array; or those in nested named tuples, with dots between the names."""
    if isinstance(value, np.ndarray):
        return {name: value}
    parts = (named_arrays(f"{name}.{field}", part) for field, part in value._asdict().items())
    return {path: array for part in parts for path, array in part.items()}


def rebuilt(name: str, like: Any, arrays: Arrays) -> Any:
    """The inverse of `named_arrays`, for a value of the same form."""
    if isinstance(like, np.ndarray):
        return arrays[name]
    return like._make(rebuilt(f"{name}.{k}", part, arrays) for k, part in like._asdict().items())


def cut(values: Floats, sizes: Iterable[int]) -> tuple[Floats, ...]:
    """Views of consecutive stretches of the last axis."""
    return tuple(values[..., a:b] for a, b in pairwise(accumulate(sizes, initial=0)))


def fields_of(arrays: Mapping[str, NDArray[Any]]) -> Fields:
    return {name: (array.dtype, array.shape) for name, array in arrays.items()}


def joined(arrays: Mapping[str, NDArray[Any]]) -> Floats:
    parts = [array.ravel().view(np.float64) for array in arrays.values()]
    return np.concatenate([np.empty(0), *parts])


def split(memory: Floats, fields: Fields) -> Arrays:
    """Views of what `joined` made."""
    arrays, start = {}, 0
    for name, (dtype, shape) in fields.items():
        end = start + math.prod(shape)
        arrays[name], start = memory[start:end].view(dtype).reshape(shape), end
    return arrays
