"""Array types, and the checks that stand between a caller's arrays and unchecked compiled code."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tadoru.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

_ROUNDING = 1e-14


class Rows(NamedTuple):
    """A sparse matrix by rows, such as one row of links for each route."""

    offsets: Ints  # row r has the entries from offsets[r] up to offsets[r + 1]
    columns: Ints
    weights: Floats

    def row(self, number: int) -> Ints:
        """One row's columns."""
        return self.columns[self.offsets[number] : self.offsets[number + 1]]


NO_ROWS = Rows(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0))


def identity_rows(count: int) -> Rows:
    return Rows(np.arange(count + 1), np.arange(count), np.ones(count))


def whole_number(value: int, name: str, least: int, most: float = np.inf) -> int:
    if isinstance(value, int | np.integer) and least <= value <= most:
        return int(value)
    limits = f"of at least {least}" if most == np.inf else f"from {least} to {most:,}"
    raise InputError(f"{name} must be a whole number {limits}, not {value!r}")


def as_number(value: object, name: str) -> float:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def interval_ends(level: float, name: str = "interval") -> tuple[float, float]:
    """The quantiles that bound a credible interval of this probability."""
    if not 0 < as_number(level, name) < 1:
        raise InputError(f"{name} must be between 0 and 1, such as 0.9, not {level!r}")
    return (1 - level) / 2, (1 + level) / 2


def as_floats(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """A contiguous vector of finite float64. Given a `length`, one number stands for all."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers") from None
    if array.ndim == 0 and length is not None:
        array = np.full(length, array)
    if array.ndim != 1 or length not in (None, len(array)):
        wanted = "be a vector" if length is None else f"have length {length}"
        raise InputError(f"{name} must {wanted}, not shape {array.shape}")
    if np.count_nonzero(np.isfinite(array)) < len(array):  # a third of the time of all()
        raise InputError(f"{name} must be finite, not {array[~np.isfinite(array)][0]}")
    return np.ascontiguousarray(array)


def as_indices(values: ArrayLike, name: str, count: int) -> Ints:
    """A new int64 vector whose entries are all in range(count)."""
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"{name} must be a sequence of whole numbers")
    indices = array.astype(np.int64)
    outside = indices.view(np.uint64) >= count  # which takes in the negative ones
    if np.count_nonzero(outside):
        raise InputError(f"{name} must be from 0 to {count - 1}, not {array[outside][0]}")
    return indices


def as_sum(unknowns: ArrayLike, weights: ArrayLike, count: int) -> Rows:
    """One weighted sum of some of `count` unknowns, as a matrix of one row."""
    columns = as_indices(unknowns, "the unknowns in a sum", count)
    if not len(columns):
        raise InputError("a sum is empty: it needs at least one unknown")
    checked = as_floats(weights, "the weights", len(columns)).copy()
    if np.ndim(weights) or not checked[0]:
        net = np.bincount(np.unique(columns, return_inverse=True)[1], checked)
        if abs(net).max() <= _ROUNDING * abs(checked).max():
            raise InputError("a sum is empty: its weights cancel")
    return Rows(np.array([0, len(columns)]), columns, checked)


def as_rows(rows: Rows, name: str, count: int) -> Rows:
    """A sparse matrix that is known to have no more than `count` columns."""
    columns = as_indices(rows.columns, name, count)
    offsets = as_indices(rows.offsets, "the offsets", len(columns) + 1)
    if not len(offsets) or np.count_nonzero(offsets[1:] < offsets[:-1]):
        raise InputError("the offsets must never fall, and there must be one more than the rows")
    return Rows(offsets, columns, as_floats(rows.weights, "the weights", len(columns)))


def offsets_of(counts: Ints | Flags) -> Ints:
    return np.append(0, np.cumsum(counts, dtype=np.int64))


def whole_paths(paths: Sequence[Ints]) -> Rows:
    """A row for each list of links, every one of them driven in full."""
    offsets = offsets_of(np.array([len(path) for path in paths]))
    return Rows(offsets, np.concatenate(paths), np.ones(offsets[-1]))


def row_numbers(offsets: Ints) -> Ints:
    """The row of each entry."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_rows(rows: Rows, chosen: Ints) -> Rows:
    counts = rows.offsets[chosen + 1] - rows.offsets[chosen]
    offsets = offsets_of(counts)
    entries = np.arange(offsets[-1]) + np.repeat(rows.offsets[chosen] - offsets[:-1], counts)
    return Rows(offsets, rows.columns[entries], rows.weights[entries])


def take_each[Columns: tuple[Any, ...]](columns: Columns, chosen: Any) -> Columns:
    """The chosen entries of each array in a named tuple."""
    return type(columns)(*(column[chosen] for column in columns))


def join_each[Columns: tuple[Any, ...]](parts: Sequence[Columns]) -> Columns:
    """Named tuples of arrays, one after another."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def join_rows(parts: Sequence[Rows]) -> Rows:
    counts = [part.offsets[1:] - part.offsets[:-1] for part in parts]
    return Rows(
        np.cumsum(np.concatenate([[0], *counts]), dtype=np.int64),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )


def read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view


def with_room(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """The array itself if it is at least this large, or else a copy with room to spare."""
    if all(have >= need for have, need in zip(array.shape, shape, strict=True)):
        return array
    sizes = [
        need * 3 // 2 if have < need else have
        for have, need in zip(array.shape, shape, strict=True)
    ]
    larger = np.zeros(sizes, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
