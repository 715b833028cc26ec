"""The noise on a total: a mixture of normals, given which the likelihood of its mean is normal.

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
# Each component's mean and sd, before any data. The ordinary are in scales, from the first's mean;
# a stop is in its least size; and a wild total in the mean, or a typical total if that is more.
_PRIOR_SHAPES = np.array([[0.0, 1.0, 3.0, 2.0, 0.0], [1.0, 1.8, 4.0, 1.2, 5.0]])
_SHAPE_COUNTS = np.array([1e18, 30.0, 30.0, 1.0, 1e18])  # totals that each of those counts for
_FARTHEST, _WIDEST = 10.0, 10.0  # scales, for an ordinary component; beyond is a stop

# Noise.scale: the log scale at a typical total; the logs of a / b and c / b; and the slopes.
_SIZE, _SHARED, _ENDS, FIRST_SLOPE = 0, 1, 2, 3
_PRIOR_MEANS, _PRIOR_SDS, _SLOPE_SD = (math.log(0.15), 0.0, -2.0), (0.8, 1.5, 1.5), 0.3
_ABSENT, _PINNED = -30.0, 1e-3
_LEAST_SCALE = 1e-3  # of the mean; the chains could hardly move under less
_PRIOR_WEIGHTS = np.array([0.8, 0.15, 0.04, 0.009, 0.001])
_PRIOR_COUNT = 20.0  # totals that those weights count for
_STOP_SPREADS = (0.3, 0.6)  # the least and the most, as shares of its mean
_LEAST_STOP_SDS = 6.0  # of the ordinary noise, whose own tail must count towards the mean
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
        self._shapes = _PRIOR_SHAPES * np.where(np.arange(COMPONENTS) == STOP, least_stop, 1)
        if pieces:
            self._means[[_SHARED, _ENDS]], self._sds[[_SHARED, _ENDS]] = _ABSENT, _PINNED

    def first_guess(self) -> Noise:
        scale = np.append(_FIRST_SCALE, self._means[1:])
        return Noise(scale, _PRIOR_WEIGHTS, *self._shapes)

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
        and `ordinary` the chance that its noise is. `tallies` has each component's expected count,
        and the sums of its errors and of their squares, in its own unit.
        """
        parts = _variance_parts(noise.scale, means)
        shares = parts / parts.sum(axis=0) - _variance_parts(noise.scale, np.ones(1))
        slopes = np.vstack([np.ones(len(means)), shares[[0, 2]] / 2, self.covariates])
        precisions = self._sds**-2
        gradient = slopes @ scores - precisions * (noise.scale - self._means)
        information = 2 * (slopes * ordinary) @ slopes.T + np.diag(precisions)
        step = gain * np.linalg.solve(information, gradient)
        scale = noise.scale + step / max(1, abs(step).max() / _LARGEST_STEP)
        scale[_SIZE] = max(scale[_SIZE], math.log(_LEAST_SCALE))

        counts = tallies[:COMPONENTS]
        weights = (counts + _PRIOR_COUNT * _PRIOR_WEIGHTS) / (counts.sum() + _PRIOR_COUNT)
        return Noise(scale, weights, *self._improved_shapes(noise, *tallies.reshape(3, -1)))

    def _improved_shapes(
        self, noise: Noise, counts: Floats, sums: Floats, squares: Floats
    ) -> tuple[Floats, Floats]:
        """Each component matches its totals, so the noise averages 0 even where it fits badly."""
        found, total = sums / np.maximum(counts, 1e-9), counts + _SHAPE_COUNTS
        centring = noise.means - components(noise)[1]
        means = (counts * (found + centring) + _SHAPE_COUNTS * self._shapes[0]) / total
        spread = np.maximum(squares - found * sums, 0)
        sds = np.sqrt((spread + _SHAPE_COUNTS * self._shapes[1] ** 2) / total)
        means[:ORDINARY], sds[:ORDINARY] = (
            means[:ORDINARY].clip(0, _FARTHEST),
            sds[:ORDINARY].clip(1, _WIDEST),
        )
        means[STOP] = max(means[STOP], self._least_stop, _LEAST_STOP_SDS * typical_sd(noise))
        sds[STOP] = np.clip(sds[STOP], *means[STOP] * np.array(_STOP_SPREADS))
        return means, sds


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
    """The weight, mean and sd of each, (3, COMPONENTS), with the ordinary ones centred on 0."""
    found = np.array([noise.weights, noise.means, noise.sds])
    found[1, :ORDINARY] -= np.average(found[1, :ORDINARY], weights=found[0, :ORDINARY])
    return found


def log_density(noise: Noise, totals: Floats, means: Floats, covariates: Floats) -> Floats:
    """Of each total, but for a constant."""
    weights, shifts, sds = components(noise)[..., None]
    scales = noise_scales(noise, means, covariates)
    units = np.array([*[scales] * ORDINARY, np.ones(len(means)), np.maximum(means, 1)])
    scores = ((totals - means) / units - shifts) / sds
    logs: Floats = np.logaddexp.reduce(np.log(weights / (sds * units)) - scores**2 / 2)
    return logs


def typical_sd(noise: Noise) -> float:
    """Of the ordinary noise on a typical total, as a share of it."""
    weights, means, sds = components(noise)[:, :ORDINARY]
    return math.exp(noise.scale[_SIZE]) * math.sqrt(weights @ (means**2 + sds**2) / weights.sum())
