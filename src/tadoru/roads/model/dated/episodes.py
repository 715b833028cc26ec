"""A state that persists and fades: an Ornstein-Uhlenbeck process, seen with normal noise.

It is usually *calm*. Now and then a *disruption* takes its place for some hours, which is another
such process with a much larger sd. Times are in hours.
"""

import math

import numpy as np

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel

_DISRUPTED_SD, _DISRUPTED_MEMORY = 0.25, 24.0
_EPISODE, _DISRUPTED_SHARE = 8.0, 0.01  # hours until one may end; and of all the time
CALM, BEGINS, GOES_ON = 0, 1, 2  # what a disruption does at a knot


@hot_kernel
def _step(gap: float, before: int, now: int, sd: float, memory: float) -> tuple[float, float]:
    """What is kept of the state between two knots, and the variance that is added."""
    if now != CALM:
        sd, memory = _DISRUPTED_SD, _DISRUPTED_MEMORY
    is_new = now == BEGINS or (now == CALM and before != CALM)
    kept = 0.0 if is_new else math.exp(-gap / memory)
    return kept, sd * sd * (1 - kept * kept)


@kernel
def likeliest_episodes(
    gaps: Floats, precisions: Floats, seen: Floats, sd: float, memory: float, episodes: Ints
) -> float:
    """Fill `episodes`, and return their log probability with the data's, but for a constant.

    It is Viterbi's algorithm, with a Kalman filter along each surviving path (Raheli, Polydoros
    and Tzou, 1995). The first gap is infinite.
    """
    paths, came_from = np.zeros((2, 3, 3)), np.zeros((len(gaps), 3), np.int8)
    paths[1, 1:, 0] = -np.inf  # each has its log probability, and its state's mean and variance
    for k in range(len(gaps)):
        old, new = paths[1 - k % 2], paths[k % 2]
        renewal = -math.expm1(-gaps[k] / _EPISODE)
        for now in range(3):
            new[now, 0] = -np.inf
            for before in range(now == GOES_ON, 3):
                chance = renewal * _DISRUPTED_SHARE if now == BEGINS else 1 - renewal
                if now == CALM:
                    chance = renewal * (1 - _DISRUPTED_SHARE) + chance * (before == CALM)
                kept, added = _step(gaps[k], before, now, sd, memory)
                mean, variance = kept * old[before, 1], kept * kept * old[before, 2] + added
                spread, miss = 1 + variance * precisions[k], seen[k] - mean
                score = old[before, 0] + math.log(chance / math.sqrt(spread) + 1e-300)
                score -= 0.5 * miss * miss * precisions[k] / spread
                if score > new[now, 0]:
                    new[now, 0], new[now, 1] = score, seen[k] - miss / spread
                    new[now, 2], came_from[k, now] = variance / spread, before
    last, now = paths[1 - len(gaps) % 2], CALM
    for other in (BEGINS, GOES_ON):
        now = other if last[other, 0] > last[now, 0] else now
    best = float(last[now, 0])
    for k in range(len(gaps) - 1, -1, -1):
        episodes[k], now = now, came_from[k, now]
    return best


@kernel
def smooth(
    gaps: Floats, precisions: Floats, seen: Floats, sd: float, memory: float, episodes: Ints
) -> Floats:
    """Replace each column of `seen` with the state's posterior means, and return its variances.

    It is the smoother of Rauch, Tung and Striebel (1965).
    """
    count = len(gaps)
    variances, kepts, aheads = np.empty(count), np.empty(count), np.empty(count)
    for k in range(count):
        before = max(k - 1, 0)
        kepts[k], aheads[k] = _step(gaps[k], episodes[before], episodes[k], sd, memory)
        aheads[k] += kepts[k] ** 2 * variances[before] if k else 0.0
        variances[k] = aheads[k] / (1 + aheads[k] * precisions[k])
        gain = variances[k] * precisions[k]
        for draw in range(seen.shape[1]):
            seen[k, draw] = gain * seen[k, draw] + (1 - gain) * kepts[k] * seen[before, draw]
    for k in range(count - 1, 0, -1):
        gain = variances[k - 1] * kepts[k] / aheads[k]
        variances[k - 1] += gain * gain * (variances[k] - aheads[k])
        for draw in range(seen.shape[1]):
            seen[k - 1, draw] += gain * (seen[k, draw] - kepts[k] * seen[k - 1, draw])
    return variances
