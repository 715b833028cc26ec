"""One transport map, from a normal approximation or from draws."""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel
from tadoru.mcmc.density.transport.maps import FEATURES, LOCATION, MOST_TERMS, Mixture
from tadoru.mcmc.density.transport.margins import fitted_margins, normal_margins
from tadoru.mcmc.density.transport.terms import Terms, empty_regression, fit_terms, write_features

_NORMAL_QUARTILE = 0.6745
_DRAWS_FOR_THE_ORDER, _DRAWS_FOR_QUARTILES = 900, 300
_OUTLIER = 4.0  # in sds
_DEGREES_OF_FREEDOM = 4.0  # of the multivariate t whose weights make a covariance robust
_LEAST_EIGENVALUE = 1e-3  # of a correlation matrix, after a thresholding that may make it singular


class Fit(NamedTuple):
    maps: Mixture
    parameters: float  # that were fitted


def _no_terms(size: int) -> Terms:
    features = np.zeros((size, 2, MOST_TERMS), np.int64)
    return Terms(np.zeros((size, 2), np.int64), features, np.zeros((size, 2, MOST_TERMS + 1)))


def _regressions(factor: Floats) -> tuple[Floats, Floats]:
    """For a covariance F F': the slopes of each coordinate on those before it, and the sds left."""
    lower = np.linalg.qr(factor.T, mode="r").T
    sds = lower.diagonal()
    return -np.linalg.inv(lower / sds) * np.tri(len(sds), k=-1), abs(sds)


def _assembled(
    order: Ints,
    centres: Floats,
    spreads: Floats,
    factor: Floats,
    slopes: Floats,
    terms: Terms,
    margins: tuple[Floats, Floats],
) -> Mixture:
    """The centres, the spreads and the standardised factor are in u's own order."""
    arrays = (
        *(1.0, 0, 0.0, order, centres[order], spreads[order]),
        *(terms.coefficients[:, LOCATION, 0], slopes),
        *(terms.counts, terms.features, terms.coefficients[..., 1:]),
        *(margins[0], margins[1] + np.log(spreads[order, None]), spreads[:, None] * factor),
    )
    return Mixture(*(np.array(array, order="C")[None] for array in arrays))


def normal_map(centres: Floats, factor: Floats) -> Mixture:
    """For a normal with covariance F F'."""
    size, spreads = len(centres), np.hypot.reduce(abs(factor), axis=1)
    slopes, sds = _regressions(factor / spreads[:, None])
    lower = np.linalg.inv(np.eye(size) - slopes) * sds
    margins = normal_margins(sds)
    return _assembled(np.arange(size), centres, spreads, lower, slopes, _no_terms(size), margins)


@hot_kernel
def _standardise(rows: Floats, ordered: Floats, centres: Floats, spreads: Floats) -> None:
    count = ordered.shape[1]
    for k in range(len(rows)):
        quartiles, values = ordered[k, 3 * count // 4] - ordered[k, count // 4], rows[k]
        centre, spread = ordered[k, count // 2], quartiles / (2 * _NORMAL_QUARTILE)
        spread = spread if spread > 0 else ordered[k, count - 1] - ordered[k, 0]
        centres[k], spreads[k] = centre, spread
        for i in range(len(values)):
            values[i] = (values[i] - centre) / spread


def standardised(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row less its median, over an sd that outliers do not affect; and those two."""
    standard, centres, spreads = np.array(rows, order="C"), np.empty(len(rows)), np.empty(len(rows))
    ordered = np.sort(standard[:, :: 1 + rows.shape[1] // _DRAWS_FOR_QUARTILES], axis=1)
    _standardise(standard, np.ascontiguousarray(ordered), centres, spreads)
    return standard, centres, spreads


def _robust_covariance(rows: Floats) -> Floats:
    standard, _, spreads = standardised(rows)
    weights = 1 / (_DEGREES_OF_FREEDOM + np.einsum("ki,ki->i", standard, standard))
    weights /= weights.sum()
    standard -= (standard @ weights)[:, None]
    return np.asarray((standard * weights) @ standard.T * np.outer(spreads, spreads))


def _shrunk_factor(covariance: Floats, ess: float) -> tuple[Floats, float, float]:
    """A factor without the correlations that may be chance; Akaike's criterion; their number.

    Many small ones are shrunk together, after James and Stein. A few large ones stand out alone.
    """
    size, sds = len(covariance), np.sqrt(np.diagonal(covariance))
    correlations = covariance / np.outer(sds, sds) - np.eye(size)
    squares, pairs = ess * correlations**2, size * (size - 1)
    together = 1 - (pairs + 4 * math.sqrt(pairs)) / (squares.sum() + 1e-9)
    significance = squares / np.maximum(1 - correlations**2, 1e-12) + 1e-9
    kept = np.maximum(1 - 2 * math.log(pairs + 2) / significance, max(together, 0))
    values, vectors = np.linalg.eigh(np.eye(size) + kept * correlations)
    values = np.maximum(values, _LEAST_EIGENVALUE)
    excess = np.log(sds) - np.log(sds).mean()
    by_chance = max(size - 3, 0) / (ess * float(excess @ excess) + 1e-9)
    sds = sds * np.exp(-excess * min(by_chance, 1.0))
    inverse = (vectors / np.sqrt(values)).T / sds
    misfit = ((inverse @ covariance) * inverse).sum() + np.log(values * sds**2).sum()
    count = float(kept.sum() - kept.trace()) / 2
    return sds[:, None] * (vectors * np.sqrt(values)) @ vectors.T, misfit / 2 + count / ess, count


def _linear_part(standard: Floats, old: Floats, ess: float) -> tuple[Floats, float]:
    """A factor of the covariance, shrunk towards independence or towards the old one's shape."""
    whitened = _robust_covariance(np.linalg.inv(old) @ standard)
    plain, plain_cost, plain_count = _shrunk_factor(old @ whitened @ old.T, ess)
    if not plain_count:
        return plain, plain_count
    factor, cost, count = _shrunk_factor(whitened, ess)
    if plain_cost < cost + np.linalg.slogdet(old)[1] + 1 / ess:
        return plain, plain_count
    return old @ factor, count


def _unit_rows(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-100
    return rows


def _features(standard: Floats) -> Floats:
    features = np.empty((FEATURES * len(standard), standard.shape[1]))
    write_features(np.ascontiguousarray(standard), features)
    return features


def _order(standard: Floats, factor: Floats, ess: float) -> Ints:
    """Coordinates that bend or scale others come before them (Eades, Lin and Smyth's heuristic)."""
    size, inverse = len(factor), np.linalg.inv(factor)
    residuals = standardised(inverse.T @ inverse @ standard)[0]
    responses = _unit_rows(
        np.vstack([residuals.clip(-_OUTLIER, _OUTLIER), np.log(abs(residuals) + 0.003)])
    )
    explained = (_unit_rows(_features(standard.clip(-_OUTLIER, _OUTLIER))) @ responses.T) ** 2
    explained = explained.reshape(size, FEATURES, 2, size).max(axis=1)
    chance = 2 * math.log(10 * size) / ess
    gains = -np.log1p(-np.clip(explained - chance, 0, 0.999)).sum(axis=1)
    flows = gains - gains.T
    if not flows.any():
        return np.arange(size)
    order, net = np.empty(size, np.int64), flows.sum(axis=1)
    for k in range(size):
        order[k] = first = net.argmax()
        net -= flows[:, first]
        net[first] = -np.inf
    return order


def fitted_map(draws: Floats, ess: float, old_factor: Floats, *, normal: bool = False) -> Fit:
    """`draws` are (draw, coordinate), and worth `ess` independent ones."""
    standard, centres, spreads = standardised(draws.T)
    factor, count = _linear_part(standard, old_factor / spreads[:, None], ess)
    if normal:
        return Fit(normal_map(centres, spreads[:, None] * factor), count + 2 * len(factor))
    thin = 1 + len(draws) // _DRAWS_FOR_THE_ORDER
    order = _order(standard[:, ::thin], factor, min(ess, len(draws) / thin))
    terms = _no_terms(len(factor))
    standard, (slopes, sds) = standard[order], _regressions(factor[order])
    residuals = np.ascontiguousarray(standard - slopes @ standard)
    fit_terms(empty_regression(len(draws)), residuals, sds, _features(standard), terms, ess)
    quantiles, log_slopes, shapes = fitted_margins(residuals, ess)
    maps = _assembled(order, centres, spreads, factor, slopes, terms, (quantiles, log_slopes))
    return Fit(maps, count + shapes + 2 * terms.counts.sum())
