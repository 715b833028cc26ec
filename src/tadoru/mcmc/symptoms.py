"""Signs that draws are wrong although the chains agree, as they do when all miss the same mass."""

import math
from collections.abc import Callable

import numpy as np

from tadoru.arrays import Flags, Floats
from tadoru.mcmc.diagnostics import far_tail_sizes
from tadoru.mcmc.verdict import some_of

_ROUNDINGS = 1000  # spacings of the floats at a bound, within which a draw is all but on it
_VANISHING = 1e-100  # of the furthest draw's distance, which is as near as a bound of 0 need be
_MOST_AT_A_BOUND = 0.002  # of the draws
_LEAST_RESOLUTION = 30  # spacings of the floats, in an sd
_MOST_ROUNDING_OF_LOG_DENSITY = 0.01
_FAR_TAILS = (0.01, 0.003)
_LEAST_FAR_ESS, _LONGEST_STAY = 500, 15  # the second is an autocorrelation time


def tail_problems(draws: Floats, real: Flags, label: Callable[[int], str]) -> list[str]:
    """Chains that stick where their draws end would also be slow to go further."""
    places = np.flatnonzero(real)
    least = min(_LEAST_FAR_ESS, draws[..., 0].size / _LONGEST_STAY)
    least /= max(math.log10(len(places) + 1), 1)  # among many tails, some stay is long by chance
    thin = places[far_tail_sizes(draws[..., places], _FAR_TAILS) < least].tolist()
    if not thin:
        return []
    return [f"a tail may be too thin, as the chains seldom visit its end: {some_of(thin, label)}"]


def numerical_problems(
    draws: Floats, log_densities: Floats, bounds: Floats, real: Flags, label: Callable[[int], str]
) -> list[str]:
    """Where floating point cannot hold the posterior. `real` marks the continuous parameters."""
    problems, pooled = [], draws.reshape(-1, draws.shape[-1])
    collapsed = np.zeros(len(real), bool)
    for ends in bounds:
        bounded = np.flatnonzero(real & np.isfinite(ends))
        gaps, ends = abs(pooled[:, bounded] - ends[bounded]), abs(ends[bounded])
        near = np.maximum(_ROUNDINGS * np.spacing(ends), _VANISHING * gaps.max(axis=0))
        # A draw that is just on a bound was put there on purpose, by a step of the user's.
        collapsed[bounded] |= ((gaps > 0) & (gaps < near)).mean(axis=0) > _MOST_AT_A_BOUND
    if named := np.flatnonzero(collapsed).tolist():
        problems.append(
            f"collapsed onto a bound, where rounding hides the rest of the mass: "
            f"{some_of(named, label)}. The posterior may be improper; if not, sample the "
            "logarithm or the logit"
        )
    sds = (pooled - pooled[0]).std(axis=0)
    coarse = real & (sds > 0) & (sds < _LEAST_RESOLUTION * np.spacing(abs(pooled[0])))
    if named := np.flatnonzero(coarse).tolist():
        problems.append(
            f"precision is lost, as the spread is near the rounding of the value, in "
            f"{some_of(named, label)}. Sample the difference from a nearby number"
        )
    if np.spacing(size := abs(log_densities).min()) > _MOST_ROUNDING_OF_LOG_DENSITY:
        problems.append(
            f"precision is lost, as the log density's size is {size:.1g}. Leave out its constant "
            "terms, or check the model's scales"
        )
    return problems
