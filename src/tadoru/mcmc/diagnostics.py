"""R-hat, effective sample size (ESS) and Monte Carlo standard error.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and tests hold
the numbers to ArviZ's. That is not called here since importing it takes longer than sampling a
small model, and since thousands of unknowns must be checked in less time than it took to draw them.
"""

import math
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.interrupts import safe_interrupts

FEWEST_DRAWS = 4
_TAILS = (0.05, 0.95)
_VALUES_AT_ONCE = 2**18  # so that the working copies stay in cache, and Ctrl-C is seen
# Each lag costs a pass over the draws. Past this one, they are so alike that most can be skipped.
_LONGEST_LAG, _SKIP = 2000, 16


class Diagnostics(NamedTuple):
    """One entry for each parameter; NaN where it is stuck, or has too few draws to tell."""

    mcse: Floats  # of the mean
    ess_bulk: Floats
    ess_tail: Floats
    r_hat: Floats
    stuck: list[list[int]]  # the chains in which it never moved


@safe_interrupts()
def diagnose(draws: Floats, discrete: Ints | None = None) -> Diagnostics:
    """`draws` is (chain, draw, parameter). A `discrete` one may rightly keep a single value."""
    chains, length, parameters = draws.shape
    figures = np.full((4, parameters), np.nan)
    stuck: list[list[int]] = [[] for _ in range(parameters)]
    if length < FEWEST_DRAWS:
        return Diagnostics(figures[0], figures[1], figures[2], figures[3], stuck)
    half, step = length // 2, max(_VALUES_AT_ONCE // (chains * length), 1)
    scores, still = _score_table(2 * chains * half), np.empty((parameters, chains), bool)
    for first in range(0, parameters, step):
        batch = slice(first, first + step)
        series = np.ascontiguousarray(draws[:, :, batch].transpose(2, 0, 1), np.float64)
        still[batch] = series.min(axis=2) == series.max(axis=2)
        halves = _split_chains(series)
        order = halves.reshape(len(halves), -1).argsort(axis=1)
        whole = np.sort(series.reshape(len(series), -1), axis=1)
        figures[:, batch] = _diagnose_each(halves, order, whole, scores).T
    if discrete is not None:
        still[discrete] = False
    for k in np.flatnonzero(still.any(axis=1)):
        figures[:, k], stuck[k] = np.nan, np.flatnonzero(still[k]).tolist()
    return Diagnostics(figures[0], figures[1], figures[2], figures[3], stuck)


@safe_interrupts()
def far_tail_sizes(draws: Floats, tails: tuple[float, ...]) -> Floats:
    """For each parameter, the least ESS of being among these shares of the draws at either end."""
    sizes = np.empty(draws.shape[2])
    for k in range(len(sizes)):
        series = np.array(draws[:, :, k], np.float64, order="C")
        ordered, counts = np.sort(series, axis=None), [int(tail * series.size) for tail in tails]
        beyond = [series <= ordered[n] for n in counts] + [series >= ordered[~n] for n in counts]
        sizes[k] = min(_effective_size(_split_chains(flags * 1.0)) for flags in beyond)
    return sizes


def _split_chains(series: Floats) -> Floats:
    """Each chain counts as two, so that a drift shows as a disagreement."""
    half = series.shape[-1] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=-2)


@kernel
def _score_table(count: int) -> Floats:
    """The normal scores of the ranks 1, 1.5, 2 and so on up to `count`.

    Newton's method finds each from its neighbour, in less time than SciPy takes to import.
    """
    scores, score = np.zeros(2 * count - 1), 0.0
    for k in range(count - 2, -1, -1):
        chance, step = (1 + k / 2 - 3 / 8) / (count + 1 / 4), 1.0
        while abs(step) > 1e-7:  # the error is then about its square
            density = math.exp(-0.5 * score**2) / math.sqrt(2 * math.pi)
            step = (chance - 0.5 * math.erfc(-score / math.sqrt(2))) / density
            score += step
        scores[k], scores[-1 - k] = score, -score
    return scores


@kernel
def _diagnose_each(halves: Floats, order: Ints, whole: Floats, scores: Floats) -> Floats:
    """The four figures of `Diagnostics`, for each parameter.

    `halves` is (parameter, half chain, draw), and `order` sorts it. `whole` is every draw, sorted.
    """
    figures, series = np.empty((len(halves), 4)), np.empty(halves.shape[1:])
    flat, distances, folded_order = series.reshape(-1), np.empty(series.size), order[0].copy()
    for k in range(len(halves)):
        values, (_, variance, _) = halves[k].reshape(-1), _variances(whole[k : k + 1])
        figures[k, 0] = math.sqrt(variance / _effective_size(halves[k]))

        _write_normal_scores(values, order[k], scores, flat)
        figures[k, 1], bulk_r_hat = _effective_size(series), _r_hat(series)

        figures[k, 2] = math.inf
        for tail in _TAILS:
            edge = _quantile(whole[k], tail)
            for i in range(len(flat)):
                flat[i] = values[i] <= edge
            figures[k, 2] = min(figures[k, 2], _effective_size(series))

        _fold(values, order[k], distances, folded_order)
        _write_normal_scores(distances, folded_order, scores, flat)
        folded_r_hat = _r_hat(series)
        figures[k, 3] = folded_r_hat if folded_r_hat > bulk_r_hat else bulk_r_hat  # it may be NaN
    return figures


@hot_kernel
def _quantile(ordered: Floats, chance: float) -> float:
    place = chance * (len(ordered) - 1)
    below = int(place)
    return float(ordered[below] + (place - below) * (ordered[below + 1] - ordered[below]))


@hot_kernel
def _write_normal_scores(values: Floats, order: Ints, scores: Floats, out: Floats) -> None:
    """Ties share their mean rank."""
    first = 0
    for last in range(len(order)):
        if last + 1 == len(order) or values[order[last + 1]] != values[order[first]]:
            for place in range(first, last + 1):
                out[order[place]] = scores[first + last]
            first = last + 1


@hot_kernel
def _fold(values: Floats, order: Ints, distances: Floats, folded_order: Ints) -> None:
    """Each value's distance from the median, and the order that sorts those."""
    middle = len(order) // 2
    median = (values[order[middle - 1]] + values[order[middle]]) / 2
    for i in range(len(values)):
        distances[i] = abs(values[i] - median)
    low, high = 0, len(order) - 1
    for place in range(len(order) - 1, -1, -1):  # the furthest left is at one end or the other
        from_below = distances[order[low]] > distances[order[high]]
        folded_order[place] = order[low] if from_below else order[high]
        low, high = low + from_below, high - (not from_below)


@hot_kernel
def _covariance_at(chains: Floats, means: Floats, lag: int) -> float:
    """The autocovariance, averaged over the chains."""
    total = 0.0
    for k in range(len(chains)):
        chain, later, mean = chains[k], chains[k, lag:], means[k]
        for i in range(len(later)):
            total += (chain[i] - mean) * (later[i] - mean)
    return total / chains.size


@kernel
def _variances(chains: Floats) -> tuple[Floats, float, float]:
    """The chains' means, the variance within a chain, and the variance of the means."""
    count, length = chains.shape
    means, centre, between = np.zeros(count), 0.0, 0.0
    for k in range(count):
        total = 0.0
        for i in range(length):
            total += chains[k, i] - chains[k, 0]  # which leaves a constant chain's mean exact
        means[k] = chains[k, 0] + total / length
        centre += (means[k] - centre) / (k + 1)
    for k in range(count):
        between += (means[k] - centre) ** 2
    return means, _covariance_at(chains, means, 0) * length / (length - 1), between / (count - 1)


@kernel
def _r_hat(chains: Floats) -> float:
    _, within, between = _variances(chains)
    return math.sqrt(1 - 1 / chains.shape[1] + between / within)


@kernel
def _autocorrelation_time(chains: Floats) -> float:
    """Draws for each effective one, by Geyer's initial monotone sequence; NaN if it is too long."""
    length, (means, within, between) = chains.shape[1], _variances(chains)
    variance = within * (length - 1) / length + between
    if not variance:
        return 1.0
    total, least, last_lag = -1.0, math.inf, 2 * max((length - 1) // 2 - 1, 0)
    for lag in range(0, _LONGEST_LAG, 2):
        even = 1 - (within - _covariance_at(chains, means, lag)) / variance if lag else 1.0
        pair = even + 1 - (within - _covariance_at(chains, means, lag + 1)) / variance
        if pair <= 0 or lag == last_lag:
            # One more even lag counts, which helps where the chains are antithetic.
            return total + (even if pair >= 0 else max(even, 0.0))
        least = min(least, pair)
        total += 2 * least
    return math.nan


@kernel
def _effective_size(chains: Floats) -> float:
    time = _autocorrelation_time(chains)
    while math.isnan(time) and chains.shape[1] > _LONGEST_LAG:
        chains = chains[:, ::_SKIP].copy()
        time = _autocorrelation_time(chains)
    return float(chains.size / max(time, 1 / math.log10(chains.size)))
