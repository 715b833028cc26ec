"""One form for every prior and every likelihood: a function of a single sum s.

exp(shift * s - precision * s^2 / 2) from low to high, and 0 outside; over |s| if relative.
A *blurred* factor is the chance that s, plus normal noise of sd `blur`, is from low to high.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.compiled.kernels import hot_kernel

PRECISION, SHIFT, LOW, HIGH, RELATIVE, BLUR = range(6)  # where a factor is a row of an array

_DEPTH = 18.0  # a density is integrated as far as where its log has fallen by this much
_POINTS = 32


class SumFactor(NamedTuple):
    precision: float = 0.0
    shift: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    relative: bool = False
    blur: float = 0.0


# Gauss-Legendre quadrature on [-1, 1], after Golub and Welsch. numpy.polynomial is slow to import.
_ORDERS = np.arange(1, _POINTS)
_NODES, _VECTORS = np.linalg.eigh(np.diag(_ORDERS / np.sqrt(4 * _ORDERS**2 - 1), -1))
_WEIGHTS = _VECTORS[0] ** 2


@hot_kernel
def moments_about(
    origin: float, precision: float, slope: float, low: float, high: float, relative: float
) -> tuple[float, float]:
    """A factor's mean, less `origin`, and its variance; NaN if it has none.

    `slope` stands in for the shift: it is that of the factor's exponent at `origin`.
    """
    low, high = low - origin, high - origin
    peak = slope / precision if precision > 0 else slope * math.inf if slope else 0.0
    peak = min(max(peak, low), high)
    slope -= precision * peak
    extent = 2 * _DEPTH / (abs(slope) + math.sqrt(slope * slope + 2 * _DEPTH * precision))
    low, high = max(low - peak, -extent), min(high - peak, extent)
    middle, radius = (low + high) / 2, (high - low) / 2
    mass = first = second = 0.0
    for i in range(_POINTS):
        step = middle + radius * _NODES[i]
        weight = _WEIGHTS[i] * math.exp(step * (slope - 0.5 * precision * step))
        if relative:
            weight /= abs(origin + peak + step)
        mass += weight
        first += weight * _NODES[i]
        second += weight * _NODES[i] ** 2
    return peak + middle + radius * first / mass, radius**2 * (second / mass - (first / mass) ** 2)
