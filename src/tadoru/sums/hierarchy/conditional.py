"""Draw one random effect, given a likelihood that is normal in its multiplier.

If an effect moves by d, and c = exp(d) - 1, the log likelihood gains

    gradient * c - curvature * c^2 / 2
"""

from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.lanes import Lanes, any_of, filled, load, store, uniform, where
from tadoru.mcmc.lanes import Stream, accepts, add, exp, log, normal
from tadoru.sums.hierarchy.model import OUTLYING_SD
from tadoru.sums.hierarchy.state import (
    INFORMATION,
    OUTLYING,
    PER_FACTOR,
    SCORE,
    Priors,
    State,
    prior_of,
)

_SLICE_SDS = 6.0
_MOST_SHRINKS = 60
_INFORMATIVE = (
    0.5  # the likelihood's precision over the prior's, past which the prior proposes badly
)


@hot_kernel
def _gain(gradient: Lanes, curvature: Lanes, change: Lanes) -> Lanes:
    return change * (gradient - 0.5 * curvature * change)


@hot_kernel
def log_prior(effect: Lanes, centre: Lanes, sd: Lanes) -> Lanes:
    """But for the log of the sd."""
    z = (effect - centre) / sd
    return -0.5 * z * z


@hot_kernel
def from_prior(stream: Stream, priors: Priors, factor: int) -> tuple[Lanes, Lanes]:
    """An effect, and whether it is outlying."""
    is_outlying = where(uniform(stream) < priors.outlying[factor], 1.0, 0.0)
    centre, sd = prior_of(priors, factor, is_outlying)
    return centre + sd * normal(stream), is_outlying


@hot_kernel
def outlying_odds(priors: Priors, factor: int, effect: Lanes) -> Lanes:
    chance, sd = priors.outlying[factor], priors.sds[factor]
    wide = log_prior(effect, filled(-0.5 * OUTLYING_SD**2), filled(OUTLYING_SD))
    narrow = log_prior(effect, filled(priors.centres[factor]), filled(sd))
    return chance * sd / ((1 - chance) * OUTLYING_SD) * exp(wide - narrow)


@hot_kernel
def _slice(
    stream: Stream,
    start: Lanes,
    effect: Lanes,
    centre: Lanes,
    sd: Lanes,
    gradient: Lanes,
    curvature: Lanes,
) -> Lanes:
    """Neal's (2003) slice sampling, by shrinkage. The likelihood is measured from `start`."""
    floor = _gain(gradient, curvature, exp(effect - start) - 1) + log_prior(effect, centre, sd)
    floor += log(uniform(stream))
    low = effect - _SLICE_SDS * sd * uniform(stream)
    high, found, waiting = low + _SLICE_SDS * sd, effect, filled(1.0)
    for _ in range(_MOST_SHRINKS):
        trial = low + (high - low) * uniform(stream)
        density = _gain(gradient, curvature, exp(trial - start) - 1) + log_prior(trial, centre, sd)
        inside = (density > floor) & (waiting > 0)
        found, waiting = where(inside, trial, found), where(inside, 0.0, waiting)
        if not any_of(waiting > 0):
            break
        low, high = where(trial < effect, trial, low), where(trial < effect, high, trial)
    return found


@hot_kernel
def draw_effect(
    priors: Priors, state: State, factor: int, level: int, gradient: Lanes, curvature: Lanes
) -> Lanes:
    """Try the prior, which mostly does; and where the data say much, also slice. Returns c."""
    stream, start = state.work.stream, load(state.effects, level)
    is_outlying, sd = load(state.is_outlying, level), priors.sds[factor]
    # Neither measure of the data may depend on the effect itself, so they are taken at 0.
    inverse = exp(0 - start)
    information = curvature * inverse * inverse * (sd * sd)
    surprise = (gradient + curvature) * inverse * sd - information / sd
    _tally(priors, state, factor, start, is_outlying, gradient, information)

    trial, trial_outlying = from_prior(stream, priors, factor)
    change = exp(trial - start) - 1
    accepted = accepts(stream, _gain(gradient, curvature, change))
    effect, change = where(accepted, trial, start), where(accepted, change, 0.0)
    is_outlying = where(accepted, trial_outlying, is_outlying)
    if any_of(information + 0.1 * surprise * surprise > _INFORMATIVE):
        if priors.outlying[factor] > 0:
            odds = outlying_odds(priors, factor, effect)
            is_outlying = where(uniform(stream) * (1 + odds) > 1, 1.0, 0.0)
        centre, sds = prior_of(priors, factor, is_outlying)
        effect = _slice(stream, start, effect, centre, sds, gradient, curvature)
        change = exp(effect - start) - 1
    store(state.effects, level, effect)
    store(state.is_outlying, level, is_outlying)
    return change


@hot_kernel
def _tally(
    priors: Priors,
    state: State,
    factor: int,
    effect: Lanes,
    is_outlying: Lanes,
    gradient: Lanes,
    information: Lanes,
) -> None:
    """Add to the derivative of the log marginal likelihood in the factor's log sd.

    Holding the effect still gives one unbiased estimate of it, and holding its z-score another.
    The first is the less noisy where the data say much, and the second where they say little.
    """
    sd, deviation = priors.sds[factor], effect - priors.centres[factor]
    weight, usual = information / (1 + information), 1 - is_outlying
    centred = deviation * (deviation / (sd * sd) - 1) - 1
    not_centred = gradient * (deviation - sd * sd)
    tallies, row = state.tallies.factors, PER_FACTOR * factor
    add(tallies, row + SCORE, usual * (weight * centred + (1 - weight) * not_centred))
    add(tallies, row + INFORMATION, 2 * usual * weight * weight)
    add(tallies, row + OUTLYING, is_outlying)
