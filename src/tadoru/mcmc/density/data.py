"""A model's data: copied, split into named columns, and hashed."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tadoru.arrays import read_only
from tadoru.errors import InputError

_NUMERIC = "biuf"  # kinds of dtype


class Data:
    """Compiled functions get a read-only copy, which shares what it can with an `earlier` one."""

    def __init__(self, given: Any, compiled: bool, earlier: "Data | None" = None) -> None:
        self.names, self.is_none = _column_names(given), given is None
        self._compiled, self._kind = compiled, type(given).__name__
        self._columns: dict[str, Any] = {}
        self._whole = given
        if not compiled:
            return
        if not self.names:
            self._whole = _frozen(given, earlier and earlier._whole)
            return
        # Unused ones too: a derived quantity may want them after the caller has changed its own.
        for name in self.names:
            with suppress(InputError):
                old = earlier and earlier._columns.get(name)
                self._columns[name] = _frozen(_column(given, name), old)
        complete = isinstance(given, tuple) and len(self._columns) == len(given)
        self._whole = given._make(self._columns.values()) if complete else None

    def again(self, compiled: bool) -> "Data":
        """The same data. If it was not copied, that is as it is now."""
        return self if self._compiled else Data(self._whole, compiled)

    @property
    def only_by_name(self) -> bool:
        """Whether it cannot be passed as one argument."""
        return self._whole is None and not self.is_none

    def whole(self) -> Any:
        if self.only_by_name:
            raise InputError(
                f"a compiled function can take an array or a (named) tuple of numbers as its data, "
                f"but not this {self._kind} as a whole. Give it an argument for each parameter and "
                f"each column that it uses, such as {self.names[0]}; or pass arrays, as from a "
                "data frame's to_numpy(); or pass compiled=False"
            )
        return self._whole

    def column(self, name: str) -> Any:
        if name in self._columns:
            return self._columns[name]
        if self._compiled:
            raise InputError(
                f"data[{name!r}] must be a number or an array of numbers, under a name of its own. "
                "Turn text and categories into integer codes, dates into numbers, and objects into "
                "floats; or pass compiled=False with the data"
            )
        value = _column(self._whole, name)
        try:
            value = _frozen(value)
        except InputError:
            value = np.asarray(value) if _is_table(self._whole) else value
        return self._columns.setdefault(name, value)

    def parts(self, columns: Iterable[str] | None) -> dict[str, Any]:
        """Some columns, or for None all the data, by what a message should call them."""
        if columns is not None:
            return {name: self.column(name) for name in sorted(columns)}
        return {"data": self._whole}


def _is_table(data: Any) -> bool:
    """A data frame of pandas or Polars, an Arrow table, or a structured array."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return hasattr(type(data), "columns") and hasattr(data, "shape")


def _column_names(data: Any) -> list[str]:
    names: Any = ()
    if isinstance(data, tuple):
        names = getattr(data, "_fields", ())
    elif isinstance(data, Mapping):
        names = data
    elif isinstance(data, np.ndarray):
        names = data.dtype.names or ()
    elif _is_table(data):
        names = data.column_names if hasattr(type(data), "column_names") else data.columns
    return [name for name in names if isinstance(name, str)]


def _column(data: Any, name: str) -> Any:
    return getattr(data, name) if isinstance(data, tuple) else data[name]


def _as_numbers(data: Any) -> NDArray[Any] | None:
    """Without a copy, if it is an array already."""
    kind = getattr(getattr(data, "dtype", None), "kind", "f")  # spares converting a column of text
    if kind in _NUMERIC and not isinstance(data, Mapping) and not np.ma.is_masked(data):
        with suppress(ValueError, TypeError):  # ragged
            if (array := np.asarray(data)).dtype.kind in _NUMERIC:
                return array
    return None


def _frozen(data: Any, earlier: Any = None) -> Any:
    """A read-only copy, in the forms that compiled code can take; or `earlier`, if it is one."""
    if data is None or isinstance(data, bool | float):
        return data
    if isinstance(data, tuple):
        matching = isinstance(earlier, tuple) and len(earlier) == len(data)
        items = map(_frozen, data, earlier if matching else [None] * len(data))
        return getattr(type(data), "_make", tuple)(items)
    if _is_table(data):
        raise InputError(
            "a data frame must be the whole of data, and have text for its columns' names. "
            "For a matrix, pass its to_numpy()"
        )
    if (array := _as_numbers(data)) is None:
        raise InputError(
            "data must be an array of numbers, a tuple of arrays and numbers, or a dict, data "
            f"frame or named tuple of them, not this {type(data).__name__}. With compiled=False it "
            "can be anything"
        )
    unsupported = array.dtype.kind == "f" and array.itemsize not in (4, 8)
    array = array.astype(np.float64 if unsupported else array.dtype.newbyteorder("="), copy=False)
    if not array.ndim:
        return array[()]
    return earlier if _same_bits(array, earlier) else read_only(array.copy())


def _same_bits(array: NDArray[Any], other: Any) -> bool:
    if not isinstance(other, np.ndarray) or other.dtype != array.dtype:
        return False
    new, old = array.view(f"u{array.itemsize}"), other.view(f"u{array.itemsize}")
    # The ends first, since new data mostly differs there.
    return all(np.array_equal(new[rows], old[rows]) for rows in np.s_[:8, -8:, :])


def data_digest(data: Any) -> str:
    """A hash of the numbers in the data, whatever their types; empty if it holds anything else."""
    if isinstance(data, tuple):
        return hashlib.sha256("".join(map(data_digest, data)).encode()).hexdigest()
    array = _as_numbers(np.nan if data is None else data)
    if array is None:
        return ""
    return hashlib.sha256(np.ascontiguousarray(array, np.float64).ravel().data).hexdigest()


class LazyDigest:
    """Its `str` is the digest of data that cannot change. Most runs are never saved to need it."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __str__(self) -> str:
        return data_digest(self._data)


def first_nan(data: Any, label: str) -> str | None:
    """Where the data has a NaN, such as "y[3]"."""
    if names := _column_names(data):
        parts = [(f"{label}[{name!r}]", _column(data, name)) for name in names]
    elif isinstance(data, tuple):
        parts = [(f"{label}[{k}]", item) for k, item in enumerate(data)]
    elif (array := _as_numbers(data)) is None or not (missing := np.isnan(array)).any():
        return None
    else:
        return f"{label}{np.argwhere(missing)[0].tolist()}" if array.ndim else label
    return next(filter(None, (first_nan(item, name) for name, item in parts)), None)
