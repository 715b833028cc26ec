"""A multivariate Student's t for each of many small groups, by the EM algorithm."""

from math import lgamma
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats

_DEGREES_OF_FREEDOM = (1.0, 3.0, 10.0)  # never normal: a proposal's tails must not be too thin
_MUCH_WIDER, _CAUTIOUS = 1.5, 3.0  # a fit that is still growing keeps tails as heavy as this
_EM_STEPS = 3
_RIDGE = 1e-12  # of the diagonal, so that a scatter matrix can always be factorised


class GroupFit(NamedTuple):
    centre: Floats  # (groups, size)
    factor: Floats  # (groups, size, size): Cholesky's, of the scale matrix
    df: Floats  # (groups,): degrees of freedom


def no_fit(groups: int, size: int) -> GroupFit:
    """A standard Cauchy distribution, whose far draws can find a group's other modes."""
    return GroupFit(
        np.zeros((groups, size)), np.tile(np.eye(size), (groups, 1, 1)), np.ones(groups)
    )


def _squared_distances(draws: Floats, centre: Floats, factor: Floats) -> Floats:
    white = np.linalg.inv(factor) @ (draws - centre[..., None])
    return np.asarray((white**2).sum(axis=1))


def _fit_with(df: float, draws: Floats, centre: Floats, factor: Floats) -> tuple[GroupFit, Floats]:
    """The fit, and each group's mean log likelihood."""
    size = draws.shape[1]
    for _ in range(_EM_STEPS):
        weights = 1 / (df + _squared_distances(draws, centre, factor))[:, None]
        weights /= weights.sum(axis=2, keepdims=True)  # faster than EM's own divisor, to one end
        centre = (weights * draws).sum(axis=2)
        deviations = draws - centre[..., None]
        scatter = (weights * deviations) @ deviations.mT
        factor = np.linalg.cholesky(scatter * (1 + _RIDGE * np.eye(size)))
    falls = np.log1p(_squared_distances(draws, centre, factor) / df).mean(axis=1)
    constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * np.log(df)
    log_volume = np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)
    fit = GroupFit(centre, factor, np.full(len(draws), df))
    return fit, constant - log_volume - (df + size) / 2 * falls


def refitted(earlier: GroupFit, draws: Floats) -> GroupFit:
    """From draws as (group, size, draw). A group that has hardly moved keeps its earlier fit."""
    low, median, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=2)
    moved = (np.isfinite(draws).all(axis=2) & (high > low)).all(axis=1)
    # In units of the quartiles' spread, in which nothing overflows.
    origin, unit = median[moved], (high - low)[moved, :, None]
    standard = (draws[moved] - origin[..., None]) / unit
    start = no_fit(*origin.shape)
    fits, merits = zip(
        *(_fit_with(df, standard, start.centre, start.factor) for df in _DEGREES_OF_FREEDOM),
        strict=True,
    )
    best = np.argmax(merits, axis=0), np.arange(len(origin))
    centre, factor, df = (np.array(field)[best] for field in zip(*fits, strict=True))
    fit = GroupFit(*map(np.copy, earlier))
    fit.centre[moved], fit.factor[moved] = origin + unit[..., 0] * centre, unit * factor
    growth = np.linalg.norm(np.linalg.solve(earlier.factor, fit.factor), axis=2).max(axis=1)
    fit.df[moved] = np.where(growth[moved] > _MUCH_WIDER, np.minimum(df, _CAUTIOUS), df)
    return fit
