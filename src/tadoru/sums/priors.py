"""What is believed of an unknown before any total is seen."""

import math
from dataclasses import dataclass

from tadoru.errors import InputError
from tadoru.sums.factors import SumFactor


@dataclass(frozen=True)
class Normal:
    """A normal distribution."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf):
            raise InputError(f"{self} needs a finite mean and a finite sd above 0")

    def factor(self) -> SumFactor:
        return SumFactor(1 / self.sd**2, self.mean / self.sd**2)


@dataclass(frozen=True)
class TruncatedNormal:
    """Normal(mean, sd), with all that lies outside `low` to `high` cut off."""

    mean: float
    sd: float
    low: float = 0.0
    high: float = math.inf

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf and self.low < self.high):
            raise InputError(f"{self} needs a finite mean, a finite sd above 0, and low below high")

    def factor(self) -> SumFactor:
        return Normal(self.mean, self.sd).factor()._replace(low=self.low, high=self.high)


@dataclass(frozen=True)
class Uniform:
    """Every value from `low` to `high` is equally likely."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"{self} needs finite ends, with low below high")

    def factor(self) -> SumFactor:
        return SumFactor(low=self.low, high=self.high)


@dataclass(frozen=True)
class Exponential:
    """An exponential distribution with this mean, which is 1 / rate."""

    mean: float

    def __post_init__(self) -> None:
        if not 0 < self.mean < math.inf:
            raise InputError(f"{self} needs a finite mean above 0")

    def factor(self) -> SumFactor:
        return SumFactor(shift=-1 / self.mean, low=0.0)


Prior = Normal | TruncatedNormal | Uniform | Exponential
