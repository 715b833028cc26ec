"""Named arrays of eight-byte numbers, laid end to end so that one copy takes them all."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import Floats

Arrays = dict[str, NDArray[Any]]
Fields = dict[str, tuple[np.dtype[Any], tuple[int, ...]]]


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
