"""Parameters' names, shapes, starting values and bounds, laid out along one vector."""

import math
from collections.abc import Mapping, Sequence, Sized
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError
from tadoru.mcmc.constraints import ANGLE, REAL, WHOLE, kinds_of

Init = Mapping[str, ArrayLike] | Sequence[Mapping[str, ArrayLike]] | ArrayLike
Range = tuple[ArrayLike | None, ArrayLike | None]
Bounds = Mapping[str | int, Range] | Sequence[Range | None]
Selection = str | int | Sequence[str | int]

MOST_PARAMETERS = 100_000


class Layout:
    """Named parameters, each a number or an array, flattened in order."""

    def __init__(self, shapes: Mapping[str, Sequence[int]], kinds: Ints | None = None) -> None:
        self.shapes = {name: tuple(shape) for name, shape in shapes.items()}
        self.size = sum(map(math.prod, self.shapes.values()))
        if not 0 < self.size <= MOST_PARAMETERS:
            raise InputError(
                f"there must be 1 to {MOST_PARAMETERS:,} parameters, not {self.size:,}"
            )
        self.labels: list[str] = []  # one for each entry of the vector, such as "z[3]"
        self._places: dict[str, Ints] = {}
        for name, shape in self.shapes.items():
            self._places[name] = len(self.labels) + np.arange(math.prod(shape)).reshape(shape)
            self.labels += [f"{name}{list(at)}" if shape else name for at in np.ndindex(shape)]
        self.kinds = np.full(self.size, REAL) if kinds is None else kinds  # see `constraints`

    @cached_property
    def whole(self) -> frozenset[str]:
        """The names of the parameters that are whole numbers."""
        places = self._places.items()
        return frozenset(name for name, at in places if (self.kinds[at] == WHOLE).all())

    def places(self, key: str | int) -> Ints:
        """Where a name, a label or an index lies in the vector, in the parameter's shape."""
        if isinstance(key, str) and key in self._places:
            return self._places[key]
        if isinstance(key, str) and key in self.labels:
            return np.array(self.labels.index(key))
        if isinstance(key, int | np.integer) and 0 <= key < self.size:
            return np.array(key)
        raise InputError(f"there is no parameter {key!r}; there are {', '.join(self.shapes)}")

    def select(self, selection: Selection | None) -> Ints:
        """The places of some parameters, or of all, as a vector."""
        if selection is None:
            return np.arange(self.size)
        keys = [selection] if isinstance(selection, str | int | np.integer) else list(selection)
        places = [int(place) for key in keys for place in self.places(key).ravel()]
        if not places or len(set(places)) < len(places):
            raise InputError(f"name at least one parameter, and none twice, not {selection!r}")
        return np.array(places)

    def named(self, vectors: Floats) -> dict[str, Any]:
        """Split the last axis of an array into the parameters."""
        return {name: vectors[..., places][()] for name, places in self._places.items()}

    def describe(self, position: Floats, most: int = 12) -> str:
        pairs = [
            f"{label}={value:.6g}"
            for label, value in zip(self.labels[:most], position, strict=False)
        ]
        return ", ".join(pairs + ["..."] * (self.size > most))


def _numbers(value: object, what: str) -> Floats:
    try:
        return np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a number or an array of numbers, not {value!r}") from None


def read_init(init: Init, chains: int) -> tuple[Layout, Floats]:
    """The layout, and a starting position for each chain. A list of starts has one for each."""
    starts: list[Any]
    if isinstance(init, Mapping):
        starts = [init]
    elif isinstance(init, Sequence) and init and all(isinstance(one, Mapping) for one in init):
        starts = list(init)
    else:
        rows = _numbers(init, "init")
        if rows.ndim not in (1, 2) or not rows.size:
            raise InputError(f"init must be a dict or a sequence, not of shape {rows.shape}")
        starts = [{"x": row} for row in np.atleast_2d(rows)]
    if len(starts) not in (1, chains):
        raise InputError(f"init has {len(starts)} starting points, for {chains} chains")
    arrays = [
        {str(name): _numbers(v, f"init[{name!r}]") for name, v in one.items()} for one in starts
    ]
    layout = Layout({name: array.shape for name, array in arrays[0].items()})
    if any({name: array.shape for name, array in one.items()} != layout.shapes for one in arrays):
        raise InputError("every chain's init must have the same names and shapes")
    positions = np.array(
        [np.concatenate([one[name].ravel() for name in layout.shapes]) for one in arrays]
    )
    for chain, place in np.argwhere(~np.isfinite(positions)):
        raise InputError(
            f"init must be finite, but {layout.labels[place]} is {positions[chain, place]}"
        )
    return layout, np.broadcast_to(positions, (chains, layout.size))


def no_bounds(layout: Layout) -> Floats:
    return np.array([[-np.inf], [np.inf]]).repeat(layout.size, axis=1)


def read_bounds(bounds: Bounds | None, layout: Layout) -> tuple[Layout, Floats]:
    """The layout with each entry's kind; and the lower and upper bounds, as two rows."""
    ends, kinds = no_bounds(layout), layout.kinds.copy()
    if bounds is None:
        return layout, ends
    if not isinstance(bounds, Mapping) and not (
        isinstance(bounds, Sized) and len(bounds) == layout.size
    ):
        raise InputError(
            f"bounds must be a dict, or one (low, high) for each of {layout.size} values"
        )
    pairs: Any = bounds.items() if isinstance(bounds, Mapping) else enumerate(bounds)
    for key, pair in pairs:
        places = layout.places(key)
        if isinstance(pair, type):
            raise InputError(f"the bounds of {key!r} must be {pair.__name__}(), with the brackets")
        kinds[places] = kinds_of(pair, places.shape, key)
        try:
            for row, end in zip(ends, (None, None) if pair is None else pair, strict=True):
                if end is not None:
                    row[places] = end
        except (TypeError, ValueError):
            raise InputError(
                f"the bounds of {key!r} must be (low, high), each None or of its shape: {pair!r}"
            ) from None
    for place in np.flatnonzero(~(ends[0] < ends[1])):
        low, high = ends[:, place]
        raise InputError(
            f"the bounds of {layout.labels[place]} are crossed: {low} is not below {high}"
        )
    for place in np.flatnonzero((kinds == ANGLE) & np.isinf(ends).any(axis=0)):
        raise InputError(f"{layout.labels[place]} is an Angle, so both its ends must be finite")
    ends = np.where(kinds == WHOLE, [np.ceil(ends[0]), np.floor(ends[1])], ends)
    return Layout(layout.shapes, kinds), ends
