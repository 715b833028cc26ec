"""What is believed of an unknown before any total is seen."""

import math
from dataclasses import dataclass

from tadoru.errors import InputError


@dataclass(frozen=True)
class Normal:
    """A normal distribution."""

    mean: float
    sd: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf):
            raise InputError(f"{self} needs a finite mean and a finite sd above 0")


@dataclass(frozen=True)
class Uniform:
    """Every value from `low` to `high` is equally likely."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"{self} needs finite ends, with low below high")
