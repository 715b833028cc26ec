"""The noise on the log of a total: Student's t, with a scale that depends on the total.

Its parameters are a vector: the log of the degrees of freedom beyond two, the log of the
plain scale, and the slopes of the log scale in the log of the total's size and in each trait.
"""

import math

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.metropolis import ONE_DIMENSIONAL_ACCEPTANCE, adapt_step_size, metropolis_accepts

FREEDOM, SCALE, SIZE_SLOPE, FIRST_TRAIT = 0, 1, 2, 3
_LEAST_FREEDOM = 2.0

# Normal priors. The usual vague gamma would pull the scale to 0 wherever there are more effects
# than totals, and no chain mixes there. A few dozen totals that show less noise outweigh this one.
_FREEDOM_MEAN, _FREEDOM_SD, _SLOPE_SD = 2.0, 1.0, 0.5
_LOG_SCALE_MEAN, _LOG_SCALE_SD = math.log(0.15), 0.7
LARGEST_STEP = 2.0  # that adaptation may give a Metropolis proposal
_MOVES = 2  # Metropolis steps in a sweep


def starting_noise(traits: int) -> Floats:
    return np.array([_FREEDOM_MEAN, math.log(0.3), 0.0, *np.zeros(traits)])


def noise_directions(log_sizes: Floats, traits: Floats) -> Floats:
    """A row for each parameter: it and those before it, in the mix that the data can tell apart."""
    columns = np.vstack([np.ones(len(log_sizes)), log_sizes, traits])
    information = columns @ columns.T + np.eye(len(columns)) / _SLOPE_SD**2
    whitening = np.linalg.inv(np.linalg.cholesky(information))
    directions = np.eye(len(columns) + 1)
    directions[SCALE:, SCALE:] = whitening / np.diag(whitening)[:, None]
    return directions


@hot_kernel
def freedom_of(noise: Floats) -> float:
    return _LEAST_FREEDOM + math.exp(noise[FREEDOM])


@kernel
def log_scales(noise: Floats, log_sizes: Floats, traits: Floats) -> Floats:
    """`log_sizes` are relative to the typical total, and `traits` is (traits, totals)."""
    scales = np.empty(len(log_sizes))
    for i in range(len(scales)):
        scales[i] = noise[SCALE] + noise[SIZE_SLOPE] * log_sizes[i]
    for k in range(len(traits)):
        for i in range(len(scales)):
            scales[i] += noise[FIRST_TRAIT + k] * traits[k, i]
    return scales


@hot_kernel
def _log_prior_of_scale(log_scale: float) -> float:
    return -0.5 * ((log_scale - _LOG_SCALE_MEAN) / _LOG_SCALE_SD) ** 2


@kernel
def _log_posterior(noise: Floats, errors: Floats, log_sizes: Floats, traits: Floats) -> float:
    freedom = freedom_of(noise)
    scales = log_scales(noise, log_sizes, traits)
    constant = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom) / 2
    total = len(errors) * constant - 0.5 * ((noise[FREEDOM] - _FREEDOM_MEAN) / _FREEDOM_SD) ** 2
    total += _log_prior_of_scale(noise[SCALE])
    for i in range(len(errors)):
        square = errors[i] ** 2 * math.exp(-2 * scales[i])
        total -= scales[i] + (freedom + 1) / 2 * math.log(1 + square / freedom)
    for k in range(SIZE_SLOPE, len(noise)):
        total -= 0.5 * (noise[k] / _SLOPE_SD) ** 2
    return float(total)


@kernel
def draw_noise(
    rng: Generator,
    noise: Floats,
    directions: Floats,
    steps: Floats,
    tuning: float,
    errors: Floats,
    log_sizes: Floats,
    traits: Floats,
) -> Floats:
    """Update `noise`, and draw each error's precision, given which the error is normal."""
    density, trial = _log_posterior(noise, errors, log_sizes, traits), noise.copy()
    for _ in range(_MOVES):
        k = int(rng.random() * (len(noise) - 1))
        k += k >= SCALE
        move = steps[k] * rng.standard_normal()
        for j in range(len(noise)):
            trial[j] = noise[j] + move * directions[k, j]
        # Heavier tails widen the noise by about 1 / freedom, which the plain scale makes up for.
        trial[SCALE] += 1 / freedom_of(noise) - 1 / freedom_of(trial)
        proposed = _log_posterior(trial, errors, log_sizes, traits)
        accepted = metropolis_accepts(rng, proposed - density)
        step_size = adapt_step_size(steps[k], accepted, ONE_DIMENSIONAL_ACCEPTANCE, tuning)
        steps[k] = min(step_size, LARGEST_STEP)
        if accepted:
            density = proposed
            for j in range(len(noise)):
                noise[j] = trial[j]

    freedom = freedom_of(noise)
    precisions, squares = log_scales(noise, log_sizes, traits), 0.0
    for i in range(len(errors)):
        plain = math.exp(-2 * precisions[i])
        weight = 2 * rng.standard_gamma((freedom + 1) / 2) / (freedom + plain * errors[i] ** 2)
        precisions[i] = plain * weight
        squares += precisions[i] * errors[i] ** 2
    change = 2 * rng.standard_gamma(len(errors) / 2) / squares  # exact, were the prior flat
    scale = noise[SCALE] - math.log(change) / 2
    if metropolis_accepts(rng, _log_prior_of_scale(scale) - _log_prior_of_scale(noise[SCALE])):
        noise[SCALE] = scale
        for i in range(len(errors)):
            precisions[i] *= change
    return precisions
