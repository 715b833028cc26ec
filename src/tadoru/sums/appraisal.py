"""The value of information: how far an answer would cut the variance of the sums that matter.

Those sums are the *focus*. If all is normal, an answer that explains a share of a sum's variance
cuts the focus's summed variance by that share of (summed squared covariance) / variance.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tadoru.arrays import Floats, as_floats
from tadoru.sums.noise import Noise, blur_of, noise_variance


class Appraisal(NamedTuple):
    """One entry for each sum. Its *reach* is its summed squared covariance with the focus."""

    means: Floats
    variances: Floats
    reaches: Floats

    def value_of_total(self, noise: Noise) -> Floats:
        """The expected fall in the focus's variance from seeing each sum through this noise."""
        fixed, relative = noise_variance(noise)
        noises = fixed + relative * (self.means**2 + self.variances)
        values: Floats = self.reaches / (self.variances + noises)
        return values

    def value_of_comparison(
        self, threshold: ArrayLike = 0.0, *, noise: float | None = None
    ) -> Floats:
        """Likewise, from learning only whether each sum, plus any noise, is above a threshold."""
        gaps = self.means - as_floats(threshold, "the thresholds", len(self.means))
        variances = np.maximum(self.variances + blur_of(noise) ** 2, np.finfo(float).tiny)
        shares = [share_in_sign(float(score)) for score in gaps / np.sqrt(variances)]
        values: Floats = self.reaches / variances * shares
        return values


def share_in_sign(score: float) -> float:
    """Of a normal's variance, the share that its sign explains, if its mean is `score` sds from 0.

    That is phi^2 / (Phi (1 - Phi)), and at most 2 / pi.
    """
    tail = math.erfc(abs(score) / math.sqrt(2)) / 2
    return math.exp(-score * score) / (2 * math.pi * tail * (1 - tail)) if tail else 0.0
