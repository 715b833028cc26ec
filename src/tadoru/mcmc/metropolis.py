"""The Metropolis test, and the adaptation of a proposal's step size."""

import math

from numpy.random import Generator

from tadoru.compiled.kernels import hot_kernel

# The best for a random walk in one dimension (Gelman, Roberts and Gilks, 1996).
ONE_DIMENSIONAL_ACCEPTANCE = 0.44
WALK_STEP = 2.4  # in sds; in more dimensions, over the root of their number


@hot_kernel
def metropolis_accepts(rng: Generator, log_ratio: float) -> bool:
    """True with probability min(1, exp(log_ratio)), and never for NaN."""
    return log_ratio >= 0 or log_ratio + rng.standard_exponential() > 0


@hot_kernel
def adapt_step_size(step_size: float, accepted: bool, target: float, gain: float) -> float:
    """Robbins and Monro's rule, which holds steady when the acceptance rate is `target`."""
    return step_size * math.exp(gain * (accepted - target))
