"""R-hat, effective sample size and Monte Carlo error.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and tests hold
the numbers to ArviZ's. Importing arviz-stats takes longer than compiling and sampling a small
model, which is why it is not called here.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tadoru.arrays import Floats

FEWEST_DRAWS = 4
_TAILS = (0.05, 0.95)


class Diagnostics(NamedTuple):
    """One entry for each parameter; NaN where it is stuck, or has too few draws to tell."""

    mcse: Floats  # of the mean
    ess_bulk: Floats
    ess_tail: Floats
    r_hat: Floats
    stuck: list[list[int]]  # the chains in which it never moved


def diagnose(draws: Floats) -> Diagnostics:
    """`draws` is (chain, draw, parameter)."""
    _, length, parameters = draws.shape
    figures = np.full((4, parameters), np.nan)
    if length < FEWEST_DRAWS:
        return Diagnostics(figures[0], figures[1], figures[2], figures[3], [[]] * parameters)
    stuck = [np.flatnonzero(still).tolist() for still in (draws == draws[:, :1]).all(axis=1).T]
    for k in range(parameters):
        if not stuck[k]:
            figures[:, k] = _diagnose_one(draws[:, :, k])
    return Diagnostics(figures[0], figures[1], figures[2], figures[3], stuck)


def _diagnose_one(draws: Floats) -> tuple[float, float, float, float]:
    halves = _split(draws)
    scores = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves)))
    return (
        draws.std(ddof=1) / math.sqrt(effective_size(halves)),
        effective_size(scores),
        min(effective_size(1.0 * (halves <= edge)) for edge in np.quantile(draws, _TAILS)),
        np.fmax(_r_hat(scores), _r_hat(folded)),
    )


def _split(draws: Floats) -> Floats:
    """Each chain as two, so that a drift shows as a disagreement."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: Floats) -> Floats:
    _, which, ties = np.unique(draws.ravel(), return_inverse=True, return_counts=True)
    ranks = np.cumsum(ties) - (ties - 1) / 2
    scores: Floats = ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))
    return scores[which].reshape(draws.shape)


def _r_hat(chains: Floats) -> float:
    within, between = chains.var(axis=1, ddof=1).mean(), chains.mean(axis=1).var(ddof=1)
    if within == 0:
        return math.inf if between > 0 else math.nan
    return math.sqrt(1 - 1 / chains.shape[1] + between / within)


def autocovariance(chains: Floats) -> Floats:
    """Each chain's, at every lag."""
    length = chains.shape[1]
    size = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), size)
    covariance: Floats = (
        np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[:, :length] / length
    )
    return covariance


def effective_size(chains: Floats) -> float:
    """By Geyer's initial monotone sequence, over two or more chains."""
    length = chains.shape[1]
    if chains.min() == chains.max():
        return chains.size
    covariance = autocovariance(chains).mean(axis=0)
    variance = covariance[0] + chains.mean(axis=1).var(ddof=1)
    correlation = 1 - (covariance[0] * length / (length - 1) - covariance) / variance
    correlation[0] = 1
    pairs = correlation[: 2 * max((length - 1) // 2, 1)].reshape(-1, 2).sum(axis=1)
    used = int(np.argmax(np.append(pairs[:-1] <= 0, True)))
    # One more even lag counts, which helps where the chains are antithetic.
    last = correlation[2 * used] if pairs[used] >= 0 else max(correlation[2 * used], 0)
    time = 2 * np.minimum.accumulate(pairs[:used]).sum() - 1 + last
    return float(chains.size / max(time, 1 / math.log10(chains.size)))
