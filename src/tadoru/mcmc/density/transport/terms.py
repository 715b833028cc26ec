"""Choose and fit the terms of a map's locations and scales, by forward selection.

A coordinate's residual is taken for location + scale * Student's t, so that outliers do no harm.
The fit is by iteratively reweighted least squares, and a term comes in by Rao's score test.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, inner_kernel, outlined_kernel
from tadoru.mcmc.density.transport.maps import (
    FEATURES,
    LOCATION,
    LOG,
    MOST_TERMS,
    SCALE,
    SQUARE,
    feature,
)

_DEGREES_OF_FREEDOM = 6.0
_SCALE_INFORMATION = 2 * _DEGREES_OF_FREEDOM / (_DEGREES_OF_FREEDOM + 3)  # Fisher's, of one draw
_LEAST_GAIN = 2.5  # in log likelihood, beyond the log of the number of candidates
_HEAVY_TAIL = 15.0  # sds
_MOST_ITERATIONS = 20
_COLLINEAR = 1e-6  # the share of a feature's square that the chosen ones must leave


class Terms(NamedTuple):
    """By coordinate, then LOCATION or SCALE. A part's first coefficient is its intercept."""

    counts: Ints
    features: Ints
    coefficients: Floats


class Regression(NamedTuple):
    """One coordinate's weighted least squares, for both parts."""

    fitted: Floats  # (part, draw): the location, and the log of the scale
    scales: Floats
    roots: Floats  # of the weights
    working: Floats  # the residuals of a scoring step, weighted
    basis: Floats  # (term, draw): of the weighted features, orthonormal
    triangle: Floats  # R of their QR decomposition
    step: Floats
    candidate: Floats


def empty_regression(draws: int) -> Regression:
    terms = MOST_TERMS + 1
    shapes = [(2, draws), draws, draws, draws, (terms, draws), (terms, terms), terms, draws]
    return Regression(*(np.empty(shape) for shape in shapes))


@hot_kernel
def write_features(standard: Floats, out: Floats) -> None:
    """From (coordinate, draw) to (feature, draw)."""
    for row in range(len(out)):
        values, features = standard[row // FEATURES], out[row]
        for i in range(len(values)):
            features[i] = feature(values[i], row % FEATURES)


@inner_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner_kernel
def _add(factor: float, values: Floats, total: Floats) -> None:
    for i in range(len(total)):
        total[i] += factor * values[i]


@outlined_kernel
def _linearise(fit: Regression, part: int, values: Floats, features: Floats, chosen: Ints) -> None:
    """Set the weights, the working residuals and the basis, for one part's scoring step."""
    location = fit.fitted[LOCATION]
    for i in range(len(values)):
        residual = (values[i] - location[i]) / fit.scales[i]
        weight = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + residual**2)
        if part == LOCATION:
            fit.roots[i] = math.sqrt(weight) / fit.scales[i]
            fit.working[i] = math.sqrt(weight) * residual
        else:
            fit.roots[i] = math.sqrt(_SCALE_INFORMATION)
            fit.working[i] = (weight * residual**2 - 1) / math.sqrt(_SCALE_INFORMATION)
    for term in range(len(chosen) + 1):  # Gram and Schmidt's method
        row = fit.basis[term]
        for i in range(len(row)):
            row[i] = fit.roots[i] * (features[chosen[term - 1], i] if term else 1.0)
        for earlier in range(term):
            fit.triangle[earlier, term] = _dot(fit.basis[earlier], row)
            _add(-fit.triangle[earlier, term], fit.basis[earlier], row)
        fit.triangle[term, term] = norm = math.sqrt(_dot(row, row))
        for i in range(len(row)):
            row[i] /= norm


@outlined_kernel
def _take_step(
    fit: Regression, part: int, features: Floats, chosen: Ints, coefficients: Floats
) -> float:
    """Solve the least squares, and return the gain in log likelihood that it expects."""
    gain, fitted = 0.0, fit.fitted[part]
    for term in range(len(chosen), -1, -1):
        rest = _dot(fit.basis[term], fit.working)
        gain += 0.5 * rest**2
        for later in range(term + 1, len(chosen) + 1):
            rest -= fit.triangle[term, later] * fit.step[later]
        fit.step[term] = rest / fit.triangle[term, term]
        coefficients[term] += fit.step[term]
        if term:
            _add(fit.step[term], features[chosen[term - 1]], fitted)
    for i in range(len(fitted)):
        fitted[i] += fit.step[0]
    if part == SCALE:
        same = math.exp(fitted[0])
        for i in range(len(fitted)):
            fit.scales[i] = math.exp(fitted[i]) if len(chosen) else same
    return gain


@outlined_kernel
def _best_candidate(fit: Regression, part: int, features: Floats, terms: int) -> tuple[float, int]:
    """The highest gain in log likelihood that the score test expects, and its feature."""
    best = 0.0, 0
    for number in range(len(features) if terms < MOST_TERMS else 0):
        values, outliers = features[number], 0
        for i in range(len(values)):
            fit.candidate[i] = values[i] * fit.roots[i]
            outliers += abs(values[i]) > _HEAVY_TAIL
        if part == SCALE and (number % FEATURES == SQUARE or outliers * (number % FEATURES != LOG)):
            continue  # such a scale would collapse or explode beyond the draws
        whole = left = _dot(fit.candidate, fit.candidate)
        score = _dot(fit.candidate, fit.working)
        for term in range(terms + 1):
            along = _dot(fit.candidate, fit.basis[term])
            left, score = left - along**2, score - along * fit.step[term]
        if left > _COLLINEAR * whole and score**2 / (2 * left) > best[0]:
            best = score**2 / (2 * left), number
    return best


@outlined_kernel
def _select(fit: Regression, values: Floats, features: Floats, terms: Terms, least: float) -> None:
    """Add terms for one coordinate while they gain at least so much."""
    while True:
        for _ in range(_MOST_ITERATIONS):
            gain = 0.0
            for part in range(2):
                chosen = terms.features[part, : terms.counts[part]]
                _linearise(fit, part, values, features, chosen)
                gain += _take_step(fit, part, features, chosen, terms.coefficients[part])
            if not gain > least / 4:
                break
        best = least, -1, 0
        for part in range(2):
            chosen = terms.features[part, : terms.counts[part]]
            _linearise(fit, part, values, features, chosen)
            for term in range(len(chosen) + 1):
                fit.step[term] = _dot(fit.basis[term], fit.working)
            gain, number = _best_candidate(fit, part, features, len(chosen))
            if gain > best[0]:
                best = gain, part, number
        _, part, number = best
        if part < 0:
            return
        terms.features[part, terms.counts[part]] = number
        terms.counts[part] += 1


@hot_kernel
def fit_terms(
    fit: Regression, residuals: Floats, scales: Floats, features: Floats, terms: Terms, ess: float
) -> None:
    """Fill `terms`, which start at 0, and take what they explain out of `residuals`.

    Those are (coordinate, draw), with roughly these `scales`, and `ess` independent draws' worth.
    """
    for k in range(1, len(residuals)):
        values = residuals[k]
        for i in range(len(values)):
            fit.fitted[LOCATION, i], fit.fitted[SCALE, i] = 0.0, 0.0
            values[i], fit.scales[i] = values[i] / scales[k], 1.0
        own = Terms(terms.counts[k], terms.features[k], terms.coefficients[k])
        least = (_LEAST_GAIN + math.log(2 * FEATURES * k)) * len(values) / ess
        _select(fit, values, features[: FEATURES * k], own, least)
        unit = scales[k] * math.exp(own.coefficients[SCALE, 0])
        for i in range(len(values)):
            values[i] = unit * (values[i] - fit.fitted[LOCATION, i]) / fit.scales[i]
        for term in range(MOST_TERMS + 1):
            own.coefficients[LOCATION, term] *= scales[k]
