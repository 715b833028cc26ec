"""Kinds of parameter that a pair of bounds cannot describe. Each is given in place of one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, Ints
from tadoru.errors import InputError

# The kind of each entry of the vector. Saved runs hold these numbers.
REAL, WHOLE, ANGLE, ABOVE_PREVIOUS, SHARE, LAST_SHARE = range(6)
_SUM_TOLERANCE = 1e-6


class Integer(NamedTuple):
    """Whole numbers from `low` to `high`, both included. None is an open end."""

    low: ArrayLike | None = None
    high: ArrayLike | None = None


class Angle(NamedTuple):
    """A point on a circle, on which `high` is the same as `low`."""

    low: float = -math.pi
    high: float = math.pi


class Ordered(NamedTuple):
    """Rising along the last axis, between `low` and `high`."""

    low: float | None = None
    high: float | None = None


class Simplex(tuple[float, float]):
    """Positive, and summing to 1 along the last axis."""

    def __new__(cls) -> "Simplex":
        return super().__new__(cls, (0.0, 1.0))

    def __getnewargs__(self) -> tuple[()]:
        return ()


def kinds_of(constraint: object, shape: tuple[int, ...], name: object) -> Ints:
    """For each entry of a parameter."""
    if not isinstance(constraint, Ordered | Simplex):
        kinds: dict[type, int] = {Integer: WHOLE, Angle: ANGLE}
        return np.full(shape, kinds.get(type(constraint), REAL))
    if not shape or shape[-1] < 2:
        what = type(constraint).__name__
        raise InputError(f"{name!r} is to be {what}(), so its init needs two numbers or more")
    if isinstance(constraint, Simplex):
        return np.broadcast_to([SHARE] * (shape[-1] - 1) + [LAST_SHARE], shape)
    if any(np.ndim(end) for end in constraint if end is not None):
        raise InputError(f"the ends of Ordered must be single numbers, for {name!r}")
    return np.broadcast_to([REAL] + [ABOVE_PREVIOUS] * (shape[-1] - 1), shape)


def tied_to_previous(kinds: Ints) -> Ints:
    """The entries that belong to one simplex or ordered vector with the entry before them."""
    return 1 + np.flatnonzero((kinds[:-1] == SHARE) | (kinds[1:] == ABOVE_PREVIOUS))


def conforming(positions: Floats, kinds: Ints, bounds: Floats, labels: list[str]) -> Floats:
    """Starts with their angles wrapped. Any that breaks a constraint is refused."""
    positions, (low, high) = positions.copy(), bounds
    first = 0
    for place in np.flatnonzero(kinds).tolist():
        values, kind, label = positions[:, place], kinds[place], labels[place]
        if kind == WHOLE and (values % 1).any():
            raise InputError(f"{label} is an Integer, so it must start at a whole number")
        if kind == ABOVE_PREVIOUS and (values <= positions[:, place - 1]).any():
            raise InputError(f"{label} is Ordered, so it must start above {labels[place - 1]}")
        if kind == ANGLE:
            values[:] = low[place] + (values - low[place]) % (high[place] - low[place])
        if kind == SHARE and (not place or kinds[place - 1] != SHARE):
            first = place
        if kind == LAST_SHARE:
            totals = positions[:, first : place + 1].sum(axis=1, keepdims=True)
            if (abs(totals - 1) > _SUM_TOLERANCE).any():
                raise InputError(
                    f"{labels[first]} to {label} are a Simplex, so they must start with a sum of 1"
                )
            positions[:, first : place + 1] /= totals
    return positions


def unwrapped(draws: Floats, kinds: Ints, bounds: Floats) -> Floats:
    """Draws in which each angle lies within half a turn of its circular mean."""
    angles = np.flatnonzero(kinds == ANGLE)
    if not len(angles) or not draws.size:
        return draws
    low, period = bounds[0, angles], np.diff(bounds[:, angles], axis=0)[0]
    turns, draws = (draws[..., angles] - low) / period, draws.copy()
    resultant = np.exp(2j * np.pi * turns).reshape(-1, len(angles)).sum(axis=0)
    draws[..., angles] -= period * np.round(turns - np.angle(resultant) / (2 * np.pi) % 1)
    return draws
