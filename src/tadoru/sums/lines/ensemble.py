"""A normal approximation to the posterior, which follows each new total by a Kalman update.

Its covariance is never formed. It is that of the deviations given the levels, plus that of the
chain's draws, less one term for each total since:

    Sigma = (s^2 I - s^4 G) + sum over draws of f f' - sum over updates of f f'
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.factors import HIGH, PRECISION, SHIFT
from tadoru.sums.lines.running import accumulate, to_steps, write_running, write_values
from tadoru.sums.lines.sites import match_site
from tadoru.sums.vectors import (
    add_product,
    add_rows,
    add_scaled,
    dot,
    row_dot,
    sum_of_squares,
    transpose,
)

# Rounding must not make a sum look certain; this is a share of its deviations' prior variance.
_LEAST_VARIANCE_SHARE = 1e-3
_BATCH = 16  # sums that are worked out before they are turned into columns; they stay in cache


class Ensemble(NamedTuple):
    starts: Ints
    means: Floats  # (unknowns,), as values
    variances: Floats  # (unknowns,), as values; of the levels, less the updates
    precision: Floats  # G
    deviation_variance: float  # s^2
    factors: Floats  # (unknowns, room): a column f for each draw, then each update; running sums
    draws: int
    updates: int
    distant_trust: float  # the weight on the draws' covariance between a sum and a line it misses


class Focus(NamedTuple):
    """The sums that matter to a decision: the rows of a matrix F."""

    steps: Rows
    covariances: Floats  # (unknowns, sums): (s^2 I - s^4 G) F', as running sums
    loadings: Floats  # (room, sums): F f for each draw, then each update


@kernel
def summarise_draws(starts: Ints, values: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """The draws' means and variances. Their scaled differences from the mean go to `factors`."""
    transpose(values, factors, 0)
    draws, unknowns = values.shape
    means, variances = np.empty(unknowns), np.empty(unknowns)
    real = factors.dtype.type
    for line in range(len(starts) - 1):
        for unknown in range(starts[line], starts[line + 1]):
            row, total = factors[unknown, :draws], real(0)
            for i in range(draws):
                total += row[i]
            mean, scale = real(total / draws), real((draws - 1) ** -0.5)
            for i in range(draws):
                row[i] = (row[i] - mean) * scale
            means[unknown], variances[unknown] = mean, sum_of_squares(row)
            if unknown > starts[line]:
                add_scaled(row, 1.0, factors[unknown - 1])
    return means, variances


@hot_kernel
def _sum_variance(
    ensemble: Ensemble, steps: Rows, row: int, line_start: Ints, loadings: Floats
) -> float:
    """p' Sigma p for one sum. Its loading p'f on each factor goes to `loadings`."""
    loadings[:] = 0
    add_rows(loadings, 1.0, steps, row, ensemble.factors)
    length = learnt = 0.0
    for k in range(steps.offsets[row], steps.offsets[row + 1]):
        one = steps.columns[k]
        for m in range(steps.offsets[row], k + 1):
            other, pair = steps.columns[m], (1 + (m < k)) * steps.weights[k] * steps.weights[m]
            learnt += pair * ensemble.precision[one, other]
            if line_start[one] == line_start[other]:
                length += pair * (min(one, other) - line_start[one] + 1)
    prior = ensemble.deviation_variance * length
    variance = prior - ensemble.deviation_variance**2 * learnt
    variance += sum_of_squares(loadings[: ensemble.draws]) - sum_of_squares(
        loadings[ensemble.draws :]
    )
    return max(variance, _LEAST_VARIANCE_SHARE * prior)


@kernel
def _workspace(ensemble: Ensemble) -> tuple[Ints, Floats]:
    line_start = np.empty(ensemble.starts[-1], np.int32)
    for line in range(len(ensemble.starts) - 1):
        line_start[ensemble.starts[line] : ensemble.starts[line + 1]] = ensemble.starts[line]
    return line_start, np.empty(ensemble.draws + ensemble.updates, ensemble.factors.dtype)


@kernel
def predict_steps(ensemble: Ensemble, steps: Rows) -> tuple[Floats, Floats]:
    """The mean and variance of each sum."""
    (line_start, loadings), running = _workspace(ensemble), ensemble.means.copy()
    accumulate(ensemble.starts, running)
    means, variances = np.empty(len(steps.offsets) - 1), np.empty(len(steps.offsets) - 1)
    for row in range(len(means)):
        means[row] = row_dot(steps, row, running)
        variances[row] = _sum_variance(ensemble, steps, row, line_start, loadings)
    return means, variances


@hot_kernel
def _write_deviation_covariance(
    ensemble: Ensemble, sums: Rows, steps: Rows, row: int, out: Floats
) -> None:
    """(s^2 I - s^4 G) p, as running sums."""
    write_running(ensemble.starts, sums, row, out)
    add_rows(out, -ensemble.deviation_variance, steps, row, ensemble.precision)
    scale = out.dtype.type(ensemble.deviation_variance)
    for i in range(len(out)):
        out[i] *= scale


@hot_kernel
def _localise(ensemble: Ensemble, steps: Rows, line_start: Ints, covariance: Floats) -> None:
    """Shrink a sum's covariance with the lines that it misses.

    From a few draws that is mostly chance, and following it would add noise to every mean at
    every total. Ensemble Kalman filters do the same (Houtekamer and Mitchell, 2001).
    """
    for line in range(len(ensemble.starts) - 1):
        trust, stretch = (
            ensemble.distant_trust,
            covariance[ensemble.starts[line] : ensemble.starts[line + 1]],
        )
        for column in steps.columns:
            trust = 1.0 if line_start[column] == ensemble.starts[line] else trust
        for i in range(len(stretch)):
            stretch[i] *= trust


@kernel
def update(ensemble: Ensemble, focus: Focus, one_sum: Rows, site: Floats) -> float:
    """Take in a total's site, matching it first if it has a window, and fill the next factor.

    Returns the log of the factor by which this cut the sum's variance.
    """
    steps, (line_start, loadings) = to_steps(ensemble.starts, one_sum), _workspace(ensemble)
    mean = row_dot(one_sum, 0, ensemble.means)
    variance = _sum_variance(ensemble, steps, 0, line_start, loadings)
    if site[HIGH] < np.inf:
        site[PRECISION], site[SHIFT] = match_site(mean, variance, site)
    precision, shift = site[PRECISION], site[SHIFT]

    running, values = np.empty_like(ensemble.precision[0]), np.empty_like(ensemble.precision[0])
    _write_deviation_covariance(ensemble, one_sum, steps, 0, running)
    for i in range(ensemble.draws, len(loadings)):
        loadings[i] = -loadings[i]
    gain = (precision / (1 + precision * variance)) ** 0.5
    for unknown in range(len(running)):
        running[unknown] += dot(loadings, ensemble.factors[unknown])
        ensemble.factors[unknown, len(loadings)] = gain * running[unknown]

    write_values(ensemble.starts, running, values)
    _localise(ensemble, steps, line_start, values)
    add_scaled(ensemble.means, (shift - precision * mean) / (1 + precision * variance), values)
    for unknown in range(len(values)):
        ensemble.variances[unknown] = max(
            ensemble.variances[unknown] - (gain * values[unknown]) ** 2, 0
        )
    for row in range(focus.loadings.shape[1]):
        focus.loadings[len(loadings), row] = gain * row_dot(focus.steps, row, running)
    return math.log1p(precision * variance)


@kernel
def focus_on(ensemble: Ensemble, sums: Rows) -> Focus:
    steps, count, real = (
        to_steps(ensemble.starts, sums),
        len(sums.offsets) - 1,
        ensemble.factors.dtype,
    )
    used, unknowns = ensemble.draws + ensemble.updates, len(ensemble.means)
    focus = Focus(
        steps, np.empty((unknowns, count), real), np.empty((ensemble.factors.shape[1], count), real)
    )
    loadings, deviations = np.empty((_BATCH, used), real), np.empty((_BATCH, unknowns), real)
    for first in range(0, count, _BATCH):
        size = min(_BATCH, count - first)
        for k in range(size):
            loadings[k] = 0
            add_rows(loadings[k], 1.0, steps, first + k, ensemble.factors)
            _write_deviation_covariance(ensemble, sums, steps, first + k, deviations[k])
        transpose(loadings[:size], focus.loadings, first)
        transpose(deviations[:size], focus.covariances, first)
    return focus


@kernel
def appraise(ensemble: Ensemble, focus: Focus, sums: Rows) -> tuple[Floats, Floats, Floats]:
    """Each sum's mean, its variance, and its summed squared covariance with the focus.

    Seeing a sum through noise of variance r would cut the focus's total variance by
    (the third) / (the second + r).
    """
    steps, (line_start, one) = to_steps(ensemble.starts, sums), _workspace(ensemble)
    count = len(sums.offsets) - 1
    means, variances, squares = np.empty(count), np.empty(count), np.empty(count)
    loadings = np.empty((_BATCH, len(one)), one.dtype)
    covariances = np.empty((_BATCH, focus.covariances.shape[1]), one.dtype)
    for first in range(0, count, _BATCH):
        size = min(_BATCH, count - first)
        for k in range(size):
            means[first + k] = row_dot(sums, first + k, ensemble.means)
            variances[first + k] = _sum_variance(
                ensemble, steps, first + k, line_start, loadings[k]
            )
            for i in range(ensemble.draws, len(one)):
                loadings[k, i] = -loadings[k, i]
            covariances[k] = 0
            add_rows(covariances[k], 1.0, steps, first + k, focus.covariances)
        add_product(covariances[:size], loadings, focus.loadings)
        for k in range(size):
            squares[first + k] = sum_of_squares(covariances[k])
    return means, variances, squares
