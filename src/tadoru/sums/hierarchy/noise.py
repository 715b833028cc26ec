"""The noise on a total: a mixture of normals, given which the total is normal in its mean.

Three *ordinary* components give the noise its skew and its tails, and together average 0. They are
in units of a scale whose square has a part for the luck that the whole total shares, one for each
item's own, and one for its ends:

    scale^2 = exp(2 * slopes . covariates) * (a * mean^2 + b * mean + c)

A *long stop* is of one size whatever the total, and a *wild* total says almost nothing.
"""

import math

import numpy as np

from tadoru.arrays import Floats
from tadoru.sums.hierarchy.model import Noise

ORDINARY, STOP, WILD, COMPONENTS = 3, 3, 4, 5
MEANS, SDS = np.array([0.0, 1.0, 3.0]), np.array([1.0, 1.8, 4.0])
WILD_SD = 5.0  # times the mean, or a typical total if that is more

# Noise.scale: the log scale at a typical total; the logs of a / b and c / b; and the slopes.
_SIZE, _SHARED, _ENDS, FIRST_SLOPE = 0, 1, 2, 3
_PRIOR_MEANS, _PRIOR_SDS, _SLOPE_SD = (math.log(0.15), 0.0, -2.0), (0.8, 1.5, 1.5), 0.3
_ABSENT, _PINNED = -30.0, 1e-3
_LEAST_SCALE = 1e-4  # of the mean; single precision has little room below that
_PRIOR_WEIGHTS = np.array([0.8, 0.15, 0.04, 0.009, 0.001])
_PRIOR_COUNT = 20.0  # totals that those weights count for
_LEAST_STOP_SPREAD = 0.3  # of its mean
_LARGEST_STEP = 0.5
_FIRST_SCALE = math.log(0.3)


class NoiseModel:
    """The noise's priors, and a step towards its posterior mode.

    A long stop averages `least_stop` or more. For `pieces` of journeys the shared luck is a random
    effect instead, and only b is left: nothing else can be learnt from pieces of one duration.
    """

    def __init__(self, covariates: Floats, least_stop: float, pieces: bool) -> None:
        self.covariates, self._least_stop = covariates, least_stop
        self._means = np.append(_PRIOR_MEANS, np.zeros(len(covariates)))
        self._sds = np.append(_PRIOR_SDS, np.full(len(covariates), _SLOPE_SD))
        if pieces:
            self._means[[_SHARED, _ENDS]], self._sds[[_SHARED, _ENDS]] = _ABSENT, _PINNED

    def first_guess(self) -> Noise:
        scale = np.append(_FIRST_SCALE, self._means[1:])
        return Noise(scale, _PRIOR_WEIGHTS, 2 * self._least_stop * np.array([1.0, 0.7]))

    def improved(
        self,
        noise: Noise,
        means: Floats,
        scores: Floats,
        ordinary: Floats,
        tallies: Floats,
        gain: float,
    ) -> Noise:
        """By Fisher scoring for the scale, and a step of EM for the rest.

        For each total, `scores` is the expected derivative of the log likelihood in its log scale,
        and `ordinary` the chance that its noise is. `tallies` has the expected count in each
        component, and then the sums of the stops and of their squares.
        """
        parts = _variance_parts(noise.scale, means)
        shares = parts / parts.sum(axis=0) - _variance_parts(noise.scale, np.ones(1))
        slopes = np.vstack([np.ones(len(means)), shares[[0, 2]] / 2, self.covariates])
        precisions = self._sds**-2
        gradient = slopes @ scores - precisions * (noise.scale - self._means)
        information = 2 * (slopes * ordinary) @ slopes.T + np.diag(precisions)
        step = gain * np.linalg.solve(information, gradient)
        scale = noise.scale + step / max(1, abs(step).max() / _LARGEST_STEP)

        counts, stops = tallies[:COMPONENTS], tallies[STOP]
        weights = (counts + _PRIOR_COUNT * _PRIOR_WEIGHTS) / (counts.sum() + _PRIOR_COUNT)
        guess = self.first_guess().stop  # which counts for one stop
        mean, square = (tallies[COMPONENTS:] + np.array([guess[0], guess @ guess])) / (stops + 1)
        sd = math.sqrt(max(square - mean**2, (_LEAST_STOP_SPREAD * mean) ** 2))
        return Noise(scale, weights, np.array([max(mean, self._least_stop), sd]))


def _variance_parts(scale: Floats, means: Floats) -> Floats:
    """(3, totals), as shares of the whole at a typical total."""
    shares = np.exp([scale[_SHARED], 0.0, scale[_ENDS]])
    parts: Floats = (shares / shares.sum())[:, None] * [means**2, means, np.ones(len(means))]
    return parts


def noise_scales(noise: Noise, means: Floats, covariates: Floats) -> Floats:
    sizes = np.exp(noise.scale[_SIZE] + noise.scale[FIRST_SLOPE:] @ covariates)
    scales: Floats = sizes * np.sqrt(_variance_parts(noise.scale, means).sum(axis=0))
    return scales.clip(_LEAST_SCALE * means)


def components(noise: Noise) -> Floats:
    """The weight, mean and sd of each, (3, COMPONENTS). Only the ordinary are in scales."""
    weights = noise.weights[:ORDINARY]
    means = MEANS - weights @ MEANS / weights.sum()
    return np.array([noise.weights, [*means, noise.stop[0], 0], [*SDS, noise.stop[1], WILD_SD]])


def typical_sd(noise: Noise) -> float:
    """Of the ordinary noise on a typical total, as a share of it."""
    weights, means, sds = components(noise)[:, :ORDINARY]
    return math.exp(noise.scale[_SIZE]) * math.sqrt(weights @ (means**2 + sds**2) / weights.sum())
