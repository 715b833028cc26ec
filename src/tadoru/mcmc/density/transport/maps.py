"""A mixture of triangular transport maps (Parno and Marzouk, 2018), and its density.

A map turns independent standard normals z into a point u, one coordinate at a time. With t the
standardised coordinates of u, in the map's own order,

    t[k] = location(t[:k]) + scale(t[:k]) * quantile[k](z[k])

The location is linear, plus a few terms that follow a curved ridge. The log of the scale is a few
terms too, which follow a funnel. The quantile function is piecewise linear, and gives skew and
heavy tails.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.elementary import log
from tadoru.compiled.kernels import hot_kernel, inner_kernel
from tadoru.compiled.special import LOG_ROOT_TWO_PI

LAST_KNOT, KNOT_SPACING, CELLS = 5.0, 0.25, 40  # of a quantile function, which goes on straight
LOCATION, SCALE = range(2)
# A term's feature is FEATURES * k + one of the others.
LINEAR, ABSOLUTE, LOG, SQUARE, FEATURES = range(5)
MOST_TERMS = 5
_MOST_LOG_SCALE = 100.0
_HALVINGS = CELLS.bit_length()


class Mixture(NamedTuple):
    """Each array's first axis is the component, and the second is in that component's order."""

    weights: Floats  # which sum to 1
    modes: Ints  # components that overlap have the same number
    log_masses: Floats  # of the posterior that a component stands for, as far as is known
    order: Ints
    centres: Floats
    spreads: Floats
    intercepts: Floats
    slopes: Floats  # (component, k, j < k)
    term_counts: Ints  # (component, k, LOCATION or SCALE)
    term_features: Ints  # (component, k, LOCATION or SCALE, term)
    term_coefficients: Floats
    quantiles: Floats  # (component, k, knot)
    log_slopes: Floats  # (component, k, cell): of u, not t, against z
    factors: Floats  # F F' is roughly the covariance of u, in u's own order


# With the arrays' types alone. The numbers are their dimensions, negative for whole numbers.
NO_MIXTURE = Mixture._make(
    np.ones([1] * abs(dimensions), np.int64 if dimensions < 0 else np.float64)
    for dimensions in (1, -1, 1, -2, 2, 2, 2, 3, -3, -4, 4, 3, 3, 3)
)


@inner_kernel
def feature(value: float, kind: int) -> float:
    if kind == LINEAR:
        return value
    if kind == ABSOLUTE:
        return abs(value)
    return value * value if kind == SQUARE else log(1 + value * value)


@inner_kernel
def _terms(maps: Mixture, c: np.uint64, k: int, part: int, standard: Floats) -> float:
    total = 0.0
    for term in range(np.uint64(maps.term_counts[c, k, part])):
        parent, kind = divmod(np.uint64(maps.term_features[c, k, part, term]), np.uint64(FEATURES))
        total += maps.term_coefficients[c, k, part, term] * feature(standard[parent], int(kind))
    return total


@inner_kernel
def _conditional(
    maps: Mixture, c: np.uint64, k: int, standard: Floats
) -> tuple[float, float, float]:
    """The location, the scale and its log."""
    location = maps.intercepts[c, k] + _terms(maps, c, k, LOCATION, standard)
    for j in range(k):
        location += maps.slopes[c, k, j] * standard[j]
    if not maps.term_counts[c, k, SCALE]:
        return location, 1.0, 0.0
    log_scale = min(max(_terms(maps, c, k, SCALE, standard), -_MOST_LOG_SCALE), _MOST_LOG_SCALE)
    return location, math.exp(log_scale), log_scale


@inner_kernel
def push(maps: Mixture, component: int, normal: Floats, standard: Floats, free: Floats) -> float:
    """Write u for a given z, and return the component's log density there. `standard` gets t."""
    c, total = np.uint64(component), -len(free) * LOG_ROOT_TWO_PI  # unsigned, to index faster
    for k in range(np.uint64(len(free))):
        location, scale, log_scale = _conditional(maps, c, k, standard)
        place = (normal[k] + LAST_KNOT) / KNOT_SPACING
        cell = np.uint64(min(max(place, 0.0), CELLS - 1.0))
        low, high = maps.quantiles[c, k, cell], maps.quantiles[c, k, cell + np.uint64(1)]
        standard[k] = location + scale * (low + (place - cell) * (high - low))
        free[np.uint64(maps.order[c, k])] = maps.centres[c, k] + maps.spreads[c, k] * standard[k]
        total -= 0.5 * normal[k] ** 2 + maps.log_slopes[c, k, cell] + log_scale
    return total


@inner_kernel
def pull(maps: Mixture, component: int, normal: Floats, standard: Floats, free: Floats) -> float:
    """The inverse of `push`: write z for a given u."""
    c, total = np.uint64(component), -len(free) * LOG_ROOT_TWO_PI
    for k in range(np.uint64(len(free))):
        location, scale, log_scale = _conditional(maps, c, k, standard)
        standard[k] = (free[np.uint64(maps.order[c, k])] - maps.centres[c, k]) / maps.spreads[c, k]
        residual, cell = (standard[k] - location) / scale, np.uint64(0)
        for halving in range(_HALVINGS - 1, -1, -1):  # a bisection with no branch
            knot = min(cell + np.uint64(1 << halving), np.uint64(CELLS - 1))
            cell = knot if maps.quantiles[c, k, knot] <= residual else cell
        low, high = maps.quantiles[c, k, cell], maps.quantiles[c, k, cell + np.uint64(1)]
        normal[k] = (cell + (residual - low) / (high - low)) * KNOT_SPACING - LAST_KNOT
        total -= 0.5 * normal[k] ** 2 + maps.log_slopes[c, k, cell] + log_scale
    return total


@hot_kernel
def write_log_densities(maps: Mixture, points: Floats, work: Floats, out: Floats) -> None:
    """`out` is (component, point), and leaves the weights out. `work` is (2, coordinate)."""
    for component in range(len(out)):
        for row in range(len(points)):
            out[component, row] = pull(maps, component, work[0], work[1], points[row])
