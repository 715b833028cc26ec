"""What is believed of an unknown before any total is seen.

Each parameter is a number, or a sequence with one for each unknown.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Flags, Floats
from tadoru.errors import InputError

LEAST_SCALE, LARGEST = 1e-75, 1e75  # so that squares and their ratios stay finite
SCALES = f"above 0, and from {LEAST_SCALE:g} to {LARGEST:g}"


def is_scale(values: Floats) -> Flags:
    return (values > LEAST_SCALE) & (values < LARGEST)


@dataclass(frozen=True)
class Prior:
    def __post_init__(self) -> None:
        try:
            values = {one.name: np.asarray(getattr(self, one.name), float) for one in fields(self)}
            (_,) = np.broadcast_shapes((1,), *(value.shape for value in values.values()))
        except (TypeError, ValueError):
            raise InputError(
                f"{type(self).__name__} needs numbers, or sequences of one length"
            ) from None
        for name, value in values.items():  # as tuples, which keeps a prior hashable
            object.__setattr__(self, name, tuple(value.tolist()) if value.ndim else float(value))
        self.factors()

    def factors(self) -> Floats:
        """A row like SumFactor; or a row for each unknown."""
        raise NotImplementedError

    def _require(self, holds: ArrayLike, what: str) -> None:
        for place in np.flatnonzero(np.logical_not(holds)):
            which = (
                f"entry {place} of {type(self).__name__}" if np.ndim(holds) else type(self).__name__
            )
            raise InputError(f"{which} needs {what}")


def factor_rows(precision: ArrayLike, shift: ArrayLike, low: ArrayLike, high: ArrayLike) -> Floats:
    return np.stack(np.broadcast_arrays(precision, shift, low, high, 0.0, 0.0), axis=-1)


def _normal_rows(prior: "Normal | TruncatedNormal", low: ArrayLike, high: ArrayLike) -> Floats:
    mean, sd = np.asarray(prior.mean, float), np.asarray(prior.sd, float)
    prior._require((abs(mean) < LARGEST) & is_scale(sd), f"a finite mean, and an sd {SCALES}")
    prior._require(np.less(low, high), "low below high")
    return factor_rows(1 / sd**2, mean / sd**2, low, high)


@dataclass(frozen=True)
class Normal(Prior):
    """A normal distribution."""

    mean: ArrayLike
    sd: ArrayLike

    def factors(self) -> Floats:
        return _normal_rows(self, -math.inf, math.inf)


@dataclass(frozen=True)
class TruncatedNormal(Prior):
    """Normal(mean, sd), with all that lies outside `low` to `high` cut off."""

    mean: ArrayLike
    sd: ArrayLike
    low: ArrayLike = 0.0
    high: ArrayLike = math.inf

    def factors(self) -> Floats:
        return _normal_rows(self, self.low, self.high)


@dataclass(frozen=True)
class Uniform(Prior):
    """Every value from `low` to `high` is equally likely."""

    low: ArrayLike
    high: ArrayLike

    def factors(self) -> Floats:
        with np.errstate(invalid="ignore"):
            width = np.subtract(self.high, self.low)
        self._require(is_scale(width), "finite ends, with low below high")
        return factor_rows(0.0, 0.0, self.low, self.high)


@dataclass(frozen=True)
class Exponential(Prior):
    """An exponential distribution with this mean, which is 1 / rate."""

    mean: ArrayLike

    def factors(self) -> Floats:
        mean = np.asarray(self.mean, float)
        self._require(is_scale(mean), f"a mean {SCALES}")
        return factor_rows(0.0, -1 / mean, 0.0, math.inf)


@dataclass(frozen=True)
class TruncatedExponential(Prior):
    """Exponential(mean), with all that lies outside `low` to `high` cut off."""

    mean: ArrayLike
    low: ArrayLike = 0.0
    high: ArrayLike = math.inf

    def factors(self) -> Floats:
        mean, low = np.asarray(self.mean, float), np.asarray(self.low, float)
        self._require(is_scale(mean), f"a mean {SCALES}")
        self._require((low >= 0) & np.less(low, self.high), "low at 0 or more, and below high")
        return factor_rows(0.0, -1 / mean, low, self.high)
