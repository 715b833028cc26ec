"""Posteriors with larger noise, in which chains move freely.

Raising the likelihood to a *power* below 1 is the same as dividing the noise's variance by it.
"""

import math

import numpy as np

from tadoru.arrays import Floats
from tadoru.sums.lines.likelihood import Likelihood
from tadoru.sums.lines.posterior import LinePosterior
from tadoru.sums.lines.spread import trace_and_curvature

# The splits freeze while the power grows this many times from their melting point.
_FREEZING_RANGE, _FREEZING_SHARE = 300.0, 0.8  # and this share of a ladder's rungs is spent there


def melting_point(posterior: LinePosterior) -> float:
    """The power at which the totals say as much of a typical unknown as the prior does."""
    precision = posterior.likelihood.precision
    trace, _ = trace_and_curvature(precision, posterior.starts)
    return 1 / max(posterior.prior.variance * trace / len(precision), 1.0)


def ladder(lowest: float, rungs: int) -> Floats:
    """Powers that rise to 1."""
    logs = [math.log(lowest), math.log(min(lowest * _FREEZING_RANGE, lowest**0.2)), 0.0]
    return np.exp(np.interp(np.linspace(0, 1, rungs), [0, _FREEZING_SHARE, 1], logs))


def tempered(posterior: LinePosterior, power: float) -> LinePosterior:
    precision, shift = posterior.likelihood
    return posterior._replace(likelihood=Likelihood(power * precision, power * shift))
