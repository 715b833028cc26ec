"""How a total that is seen differs from the true sum."""

import math
from dataclasses import dataclass, field
from numbers import Real

from numpy.random import Generator

from tadoru.arrays import Floats, as_number
from tadoru.errors import InputError
from tadoru.sums.factors import SumFactor
from tadoru.sums.priors import LARGEST, LEAST_SCALE


@dataclass(frozen=True)
class Within:
    """Bounded noise. The total seen is the true sum times a number uniform on 1 ± `fraction`,
    or else the true sum plus one uniform on ± `absolute`."""

    fraction: float | None = None
    absolute: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (self.fraction is None) == (self.absolute is None):
            raise InputError("give Within a fraction, such as Within(0.1), or else absolute=")
        if self.fraction is not None and not 0 < as_number(self.fraction, "a fraction") < 1:
            raise InputError(f"Within needs a fraction between 0 and 1, not {self.fraction}")
        if (
            self.absolute is not None
            and not LEAST_SCALE < as_number(self.absolute, "a width") < LARGEST
        ):
            raise InputError(f"Within needs a finite width above 0, not {self.absolute}")


Noise = float | Within  # a number is the sd of normal noise


def _checked_sd(noise: object) -> float:
    if not (isinstance(noise, Real) and LEAST_SCALE < float(noise) < LARGEST):
        raise InputError(f"noise must be Within(...), or a finite sd above 0, not {noise!r}")
    return float(noise)


def likelihood_of(total: float, noise: Noise) -> SumFactor:
    """The likelihood of the true sum, given a total."""
    if not (isinstance(total, Real) and abs(float(total)) < LARGEST):
        raise InputError(f"a total must be a finite number, not {total!r}")
    total = float(total)
    if not isinstance(noise, Within):
        precision = _checked_sd(noise) ** -2
        return SumFactor(precision, total * precision)
    fraction, width = noise.fraction or 0.0, noise.absolute or 0.0
    low, high = sorted([total / (1 + fraction) - width, total / (1 - fraction) + width])
    if not math.nextafter(low, high) < high:
        raise InputError(f"a total of {total} leaves no room for noise of {noise}")
    return SumFactor(low=low, high=high, relative=bool(fraction))


def add_noise(rng: Generator, sums: Floats, noise: Noise) -> Floats:
    """Totals that might be seen of these sums."""
    if not isinstance(noise, Within):
        return rng.normal(sums, _checked_sd(noise))
    widths = abs(sums) * (noise.fraction or 0.0) + (noise.absolute or 0.0)
    return rng.uniform(sums - widths, sums + widths)


def noise_variance(noise: Noise) -> tuple[float, float]:
    """The part that is fixed, and the part for each unit of the sum's square."""
    if not isinstance(noise, Within):
        return _checked_sd(noise) ** 2, 0.0
    return (noise.absolute or 0.0) ** 2 / 3, (noise.fraction or 0.0) ** 2 / 3


def blur_of(noise: float | None) -> float:
    """The sd of the normal noise in a comparison or a bound; 0 if it has none."""
    if noise is None:
        return 0.0
    if not (isinstance(noise, Real) and LEAST_SCALE < float(noise) < LARGEST):
        raise InputError(f"noise must be None here, or a finite sd above 0, not {noise!r}")
    return float(noise)
