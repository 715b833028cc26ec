"""Estimate the hyperparameters in warm-up, by stochastic approximation.

They go to the mode of their marginal posterior (empirical Bayes). The chains supply its gradient,
by Fisher's identity, so no chain has to cross the slow ridge between a variance and its effects.
"""

import numpy as np

from tadoru.arrays import Floats
from tadoru.sums.hierarchy.design import Design
from tadoru.sums.hierarchy.model import ON_ITEMS, Factor, Variances, prior_centres
from tadoru.sums.hierarchy.noise import STOP, NoiseModel, components, noise_scales, typical_sd
from tadoru.sums.hierarchy.sampler import CYCLE
from tadoru.sums.hierarchy.state import (
    INFORMATION,
    IS_ORDINARY,
    MEAN,
    OUTLYING,
    PER_FACTOR,
    PER_TOTAL,
    SCALE_SCORE,
    SCORE,
    Priors,
    State,
)

_LOG_SD_SD = 0.8  # of a variance component's log-normal prior, about its first guess
_LARGEST_STEP = 0.25  # in a log sd
# The information given all else overstates the marginal one, so steps lengthen while they agree.
_GAIN_UP, _GAIN_DOWN, _GAINS = 1.3, 0.6, (0.5, 8.0)
_LARGEST_SD = 2.0  # past this, a multiplier's mean would lie where no draw ever falls
_OUTLYING_COUNT = 50.0  # items that the first guess at that chance counts for
_LEAST_SHRINK = 0.02  # of a total's reference mean, in one round
_FEWEST_ROUNDS, _SETTLED_WITHIN = 6, 0.15
_CLEAR_Z, _CLOSED_SD = 3.5, 1e-7


class Estimator:
    """The noise's scale is worked out at each total's *reference mean*, its mean in warm-up."""

    def __init__(
        self,
        factors: list[Factor],
        design: Design,
        noise: NoiseModel,
        coefficient_sds: Floats,
        known: Floats | float = 0.0,
    ) -> None:
        self._factors, self._design, self._noise, self._known = factors, design, noise, known
        self._guesses, self._outlying = (
            np.array([getattr(f, name) for f in factors]) for name in ("sd", "outlying")
        )
        self._learnt = np.array([factor.learnt for factor in factors])
        self._gains, self._last_steps = np.ones(len(factors)), np.zeros(len(factors))
        self._coefficient_sds, self._coefficients = coefficient_sds.copy(), list[Floats]()
        self.variances = Variances(self._guesses, self._outlying, noise.first_guess())
        self._noise_sds = list[float]()
        self.references = design.totals.astype(np.float64) + known

    def priors(self, *, ordinary: bool = False) -> Priors:
        """With only `ordinary` noise, the items must explain every total."""
        sds, outlying, noise = self.variances
        mixture = components(noise)
        mixture[0, STOP:] *= not ordinary
        scales = noise_scales(noise, self.references, self._noise.covariates)
        figures = sds, prior_centres(self._factors, sds), outlying, self._coefficient_sds, mixture
        return Priors(
            *(np.asarray(each, np.float32) for each in (*figures, scales, self.references))
        )

    def follow(self, state: State, rate: float) -> None:
        """Move the reference means towards those of the last CYCLE sweeps."""
        means = _average(state.tallies.totals[MEAN::PER_TOTAL]) / CYCLE + self._known
        self.references += rate * (
            np.maximum(means, _LEAST_SHRINK * self.references) - self.references
        )

    def improve(self, state: State, rate: float) -> None:
        """Take a step, from the tallies of the last CYCLE sweeps."""
        visits = np.where(self._design.layout.kinds == ON_ITEMS, 1, CYCLE)
        factors = _average(state.tallies.factors).reshape(-1, PER_FACTOR).T / visits
        totals = _average(state.tallies.totals).reshape(-1, PER_TOTAL).T / CYCLE
        sds, _, noise = self.variances
        gradient = factors[SCORE] - np.log(sds / self._guesses) / _LOG_SD_SD**2
        steps = self._learnt * gradient / (factors[INFORMATION] + _LOG_SD_SD**-2)
        self._gains = (
            self._gains * np.where(steps * self._last_steps > 0, _GAIN_UP, _GAIN_DOWN)
        ).clip(*_GAINS)
        self._last_steps, levels = steps, np.diff(self._design.layout.first_level)
        tallies = _average(state.tallies.noise) / CYCLE
        self.variances = Variances(
            np.minimum(
                sds * np.exp(np.clip(rate * self._gains * steps, -_LARGEST_STEP, _LARGEST_STEP)),
                _LARGEST_SD,
            ),
            (self._outlying > 0)
            * (factors[OUTLYING] + _OUTLYING_COUNT * self._outlying)
            / (levels + _OUTLYING_COUNT),
            self._noise.improved(
                noise, self.references, totals[SCALE_SCORE], totals[IS_ORDINARY], tallies, rate
            ),
        )
        self._noise_sds.append(typical_sd(self.variances.noise))
        self._coefficients.append(state.coefficients.copy())

    def is_settled(self, rounds: int) -> bool:
        """After a warm-up of so many. The other estimates follow the noise, which starts afar."""
        recent = np.log(self._noise_sds[-max(rounds // 3, 2) :])
        return rounds >= _FEWEST_ROUNDS and bool(np.ptp(recent) < _SETTLED_WITHIN)

    def close_offsets(self) -> None:
        """An offset stays only if the data clearly call for it, or it would take from the items."""
        recent = np.hstack(self._coefficients[len(self._coefficients) // 2 :])
        needed = abs(recent.mean(axis=1)) > _CLEAR_Z * recent.std(axis=1)
        self._coefficient_sds[~needed] = _CLOSED_SD


def _average(lanes: Floats) -> Floats:
    found: Floats = lanes @ np.full(lanes.shape[1], 1 / lanes.shape[1], np.float32)
    return found.astype(np.float64)
