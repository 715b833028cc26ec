"""One link's level from date to date, or one stretch's, given the time of all else.

Each date also has a *shift*, a log factor on all its trips. That is summed out, or a link that most
trips use could not be told from the day's traffic.
"""

from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints, take_each
from tadoru.roads.model.dated.residuals import EFFICIENCY, robust_weights
from tadoru.roads.model.dated.segments import SHORTEST, draw_levels, running_sums
from tadoru.sums.hierarchy.inference import DRAWS

LEAST_LEFT = 0.02  # of a trip's time, whatever a change takes from it

_HAZARD = 2e-5  # the prior odds that a link changes on a given day
_LONGEST_GAP = 30  # days with no trips, beyond which those odds grow no more
_INCIDENT_Z = 4.0
_MOST_ROUNDS, _SETTLED_SDS = 12, 0.5


class Passes(NamedTuple):
    """The trips that use it, in order of day."""

    days: Ints
    weights: Floats  # what each takes longer, for a second more of its level
    totals: Floats
    expected: Floats  # the median of each total, at a level of 0
    scales: Floats  # of the log total

    def along(self, uses: Any) -> Passes:
        """Those at each entry of a sparse matrix, for which it has the weight."""
        passes = take_each(self, uses.indices)
        return passes._replace(weights=uses.data * passes.weights)

    def medians(self, levels: Floats | float) -> Floats:
        least = LEAST_LEFT * self.expected
        medians: Floats = np.maximum(self.expected + self.weights * levels, least)
        return medians

    def misses(self, levels: Floats | float, shifts: Floats | float = 0) -> tuple[Floats, Floats]:
        """Each log total's, and its precision."""
        misses = np.log(self.totals / self.medians(levels)) - shifts
        return misses, EFFICIENCY * robust_weights(misses / self.scales) / self.scales**2

    def linearised(self, levels: Floats | float) -> tuple[Floats, Floats]:
        """What each says of the level, near these levels: times its precision, and that."""
        (misses, precisions), slopes = self.misses(levels), self.weights / self.medians(levels)
        gradients = precisions * slopes * (slopes * levels + misses / EFFICIENCY)
        return gradients, precisions * slopes**2


class Levels(NamedTuple):
    """Draws, given that the level has changed. An entry is a date that has trips."""

    log_odds: float  # that it has
    days: Ints  # (entries,)
    draws: Floats  # (draws, entries): seconds
    precisions: Floats  # (entries,)

    @property
    def centred(self) -> Floats:
        """Each draw, less its mean over the dates."""
        centred: Floats = self.draws - np.average(self.draws, 1, self.precisions, keepdims=True)
        return centred

    def at(self, days: Ints) -> Floats:
        """The posterior mean."""
        means: Floats = self.draws.mean(axis=0)[(self.days.searchsorted(days, "right") - 1).clip(0)]
        return means


class Prior(NamedTuple):
    sd: float  # of a level, in seconds
    daily_sd: float  # of a single date's, about that


class Series:
    """`shifts` has, for each of its dates, what all trips and the prior say of a further shift.

    That is its mean times its precision, and its precision.
    """

    def __init__(self, passes: Passes, shifts: Floats, prior: Prior) -> None:
        self._passes, self._prior = passes, prior
        self._days, self._entries = np.unique_inverse(passes.days)
        misses, precisions = passes.misses(0)
        self._others = shifts - self._summed(precisions * misses, precisions)
        self._at(np.zeros(len(self._days)), np.zeros(len(self._days)))
        self._kept = ~_are_incidents(*self._sums)

    def levels(self, least_odds: float, rng: np.random.Generator) -> Levels | None:
        """The odds are judged with the weights that the trips have if nothing changed.

        So no trip counts for more than a few units of log odds, however long it took. Nor may any
        one date decide them, since a change is what lasts.
        """
        kept, (gradients, precisions) = self._kept, self._sums
        if kept.sum() <= 2 * SHORTEST:
            return None
        mean = gradients[kept].sum() / precisions[kept].sum()
        oddest = np.argmax(kept * (gradients - precisions * mean) ** 2 / precisions)
        odds = self._drawn(kept & (np.arange(len(kept)) != oddest), 0, rng).log_odds
        if not odds >= least_odds:
            return None
        before: Floats = np.zeros(len(kept))
        for _ in range(_MOST_ROUNDS):
            found = self._drawn(kept, DRAWS, rng)
            levels = found.at(self._days)
            if (abs(levels - before)[kept] < _SETTLED_SDS * found.draws.std(axis=0)).all():
                break
            self._at(before := levels, self._shifts[0] - self._shifts[1] * levels)
        return found._replace(log_odds=odds)

    def _summed(self, *figures: Floats) -> Floats:
        return np.array([np.bincount(self._entries, each) for each in figures])

    def _at(self, levels: Floats, shifts: Floats) -> None:
        """Linearise here, and sum out the shifts and each date's own deviation."""
        passes, levels, shifts = self._passes, levels[self._entries], shifts[self._entries]
        misses, precisions = passes.misses(levels, shifts)
        slopes = passes.weights / passes.medians(levels)
        aims = precisions * (slopes * levels + shifts + misses / EFFICIENCY)
        of_shift = self._others + self._summed(aims, precisions)
        coupling, *of_level = self._summed(
            precisions * slopes, aims * slopes, precisions * slopes**2
        )
        self._shifts = np.array([of_shift[0], coupling]) / of_shift[1]
        sums = of_level - coupling * self._shifts
        sums[1] = sums[1].clip(1e-30)
        self._sums = sums / (1 + sums[1] * self._prior.daily_sd**2)

    def _drawn(self, kept: Flags, count: int, rng: np.random.Generator) -> Levels:
        days, sums = self._days[kept], self._sums[:, kept]
        hazards = np.log(_HAZARD * np.diff(days, prepend=0).clip(1, _LONGEST_GAP))
        noise = rng.random((count, len(days))), rng.standard_normal((count, len(days)))
        odds, draws = draw_levels(running_sums(sums), hazards, self._prior.sd, *noise)
        return Levels(odds, days, draws, sums[1])


def _are_incidents(gradients: Floats, precisions: Floats) -> Flags:
    """Dates that are far from those on both sides, in one direction."""
    scores = np.diff(gradients / precisions) / np.sqrt(1 / precisions[1:] + 1 / precisions[:-1])
    if not len(scores):
        return np.zeros(1, bool)
    sides = np.array([np.append(-scores[0], scores), np.append(-scores, scores[-1])])
    found: Flags = (sides > _INCIDENT_Z).all(axis=0) | (sides < -_INCIDENT_Z).all(axis=0)
    return found
