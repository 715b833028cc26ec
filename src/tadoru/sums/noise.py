"""How a total that is seen differs from the true sum."""

import math
from dataclasses import dataclass

from tadoru.errors import InputError


@dataclass(frozen=True)
class Within:
    """The total seen is the true sum times a factor that is uniform on 1 ± `fraction`."""

    fraction: float

    def __post_init__(self) -> None:
        if not 0 < self.fraction < 1:
            raise InputError(f"{self} needs a fraction between 0 and 1")

    def window(self, total: float) -> tuple[float, float]:
        """The least and the greatest sum that could have given this total."""
        if not 0 < total < math.inf:
            raise InputError(f"a total with relative noise must be finite and above 0, not {total}")
        return total / (1 + self.fraction), total / (1 - self.fraction)


def normal_site(total: float, sd: float) -> tuple[float, float]:
    """The (precision, precision * total) of a total with normal noise."""
    if not (math.isfinite(total) and 0 < sd < math.inf):
        raise InputError(f"a total must be finite, with an sd above 0, not {total} ± {sd}")
    return 1 / float(sd) ** 2, float(total) / float(sd) ** 2
