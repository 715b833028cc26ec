"""The value of information: how far an answer would cut the variance of the sums that matter.

Those sums are the *focus*. If all is normal, an answer that explains a share of a sum's variance
cuts the focus's summed variance by that share of (summed squared covariance) / variance.

The two values are plain arithmetic, so NumPy can apply them to arrays and Numba can inline them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, as_floats
from tadoru.sums.noise import Noise, blur_of, noise_variance

_TINY = 1e-300  # added to a variance, so that a sum with none is worth 0
# Fitted by least squares. They give the share to 0.04% within 4 sds, beyond which it is under 1e-3.
_SHARE_COEFFICIENTS = 4.53759e-2, 2.26976e-3, 3.71367e-6, 1.29026e-6


def total_value[Number: (float, Floats)](
    mean: Number, variance: Number, reach: Number, fixed: float, relative: float
) -> Number:
    """Of seeing a sum through noise of variance `fixed`, plus `relative` times the sum's square."""
    return reach / (variance + fixed + _TINY + relative * (mean * mean + variance))


def comparison_value[Number: (float, Floats)](
    mean: Number, variance: Number, reach: Number, noise: float
) -> Number:
    """Of learning whether a sum, plus normal noise of variance `noise`, is above 0.

    The sign of a normal explains phi^2 / (Phi (1 - Phi)) of its variance, at the z-score of 0.
    That is written as 2 / pi over a polynomial in z^2, which is quicker, and in the far tails
    still has a slope for a search to climb.
    """
    variance = variance + noise + _TINY
    square, (a, b, c, d) = mean * mean / variance, _SHARE_COEFFICIENTS
    polynomial = (1 + square * (a + square * (b + square * (c + square * d)))) ** 8
    return 2 / math.pi * reach / (variance * polynomial)


class Appraisal(NamedTuple):
    """One entry for each sum. Its *reach* is its summed squared covariance with the focus."""

    means: Floats
    variances: Floats
    reaches: Floats

    def value_of_total(self, noise: Noise) -> Floats:
        """The expected fall in the focus's variance from seeing each sum through this noise."""
        return total_value(self.means, self.variances, self.reaches, *noise_variance(noise))

    def value_of_comparison(
        self, threshold: ArrayLike = 0.0, *, noise: float | None = None
    ) -> Floats:
        """Likewise, from learning only whether each sum, plus any noise, is above a threshold."""
        thresholds = as_floats(threshold, "the thresholds", len(self.means))
        gaps, blur = self.means - thresholds, blur_of(noise)
        with np.errstate(over="ignore"):  # far in a tail, where the value is 0
            values = comparison_value(gaps, self.variances, self.reaches, blur**2)
        return values if blur else np.where(self._is_open(thresholds), values, 0.0)

    def _is_open(self, thresholds: Floats) -> ArrayLike:
        return True


class BoundedAppraisal(Appraisal):
    """Of sums that are certain to lie within ranges, which a normal distribution would overrun."""

    ranges: tuple[Floats | float, Floats | float] = -math.inf, math.inf

    def _is_open(self, thresholds: Floats) -> ArrayLike:
        return (self.ranges[0] < thresholds) & (thresholds < self.ranges[1])
