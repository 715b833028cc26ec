"""One link's level from date to date, or one stretch's, given the time of all else."""

from typing import NamedTuple

import numpy as np

from tadoru.arrays import Flags, Floats, Ints
from tadoru.roads.model.dated.residuals import EFFICIENCY, robust_weights
from tadoru.roads.model.dated.segments import SHORTEST, draw_levels

LEAST_LEFT = 0.2  # of a trip's time, whatever a change takes from it

_HAZARD = 2e-5  # the prior odds that a link changes on a given day
_LONGEST_GAP = 30  # days with no trips, beyond which those odds grow no more
_MOST_ENTRIES = 500  # beyond which an entry has several dates
_INCIDENT_Z = 4.0
_ROUNDS = 4


class Passes(NamedTuple):
    """The trips that use it, in order of day."""

    days: Ints
    weights: Floats  # what each takes longer, for a second more of its level
    totals: Floats
    expected: Floats  # the median of each total, at a level of 0
    scales: Floats  # of the log total

    def medians(self, levels: Floats) -> Floats:
        return np.maximum(self.expected + self.weights * levels, LEAST_LEFT * self.expected)

    def scores(self, levels: Floats) -> Floats:
        return np.log(self.totals / self.medians(levels)) / self.scales

    def linearised(self, levels: Floats) -> tuple[Floats, Floats]:
        """What each says of the level, near these levels: times its precision, and that."""
        scores, slopes = self.scores(levels), self.weights / self.medians(levels)
        weights = robust_weights(scores) * slopes / self.scales
        precisions = EFFICIENCY * weights * slopes / self.scales
        return precisions * levels + weights * scores, precisions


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
    least_odds: float  # on the log scale; below it, no draws are wanted


def levels_of(passes: Passes, prior: Prior, count: int, rng: np.random.Generator) -> Levels | None:
    """The odds are judged with the weights that the trips have if nothing changed.

    So no trip counts for more than a few units of log odds, however long it took. Nor may any one
    date decide them, since a change is what lasts.
    """
    dates, entries = np.unique(passes.days, return_inverse=True)
    step = -(-len(dates) // _MOST_ENTRIES)
    days, entries = dates[::step], entries // step

    def daily(levels: Floats) -> Floats:
        sums = np.array([np.bincount(entries, each) for each in passes.linearised(levels)])
        found: Floats = sums / (1 + sums[1] * prior.daily_sd**2)
        return found

    def drawn(sums: Floats, kept: Flags, count: int) -> Levels:
        running = np.pad(sums[:, kept].cumsum(axis=1), ((0, 0), (1, 0)))
        hazards = np.log(_HAZARD * np.diff(days[kept], prepend=0).clip(1, _LONGEST_GAP * step))
        noise = rng.random(shape := (count, kept.sum())), rng.standard_normal(shape)
        odds, draws = draw_levels(np.ascontiguousarray(running), hazards, prior.sd, *noise)
        return Levels(odds, days[kept], draws, sums[1, kept])

    sums = daily(np.zeros(len(entries)))
    kept = ~_are_incidents(sums[0] / sums[1], 1 / sums[1])
    if kept.sum() <= 2 * SHORTEST:
        return None
    surprises = (
        kept * (sums[0] - sums[1] * sums[0, kept].sum() / sums[1, kept].sum()) ** 2 / sums[1]
    )
    odds = drawn(sums, kept & (np.arange(len(days)) != surprises.argmax()), 0).log_odds
    if not odds >= prior.least_odds:
        return None
    for _ in range(_ROUNDS):
        sums = daily(drawn(sums, kept, count).at(passes.days))
    return drawn(sums, kept, count)._replace(log_odds=odds)


def _are_incidents(means: Floats, variances: Floats) -> Flags:
    """Dates that are far from those on both sides, in one direction."""
    scores = np.diff(means) / np.sqrt(variances[1:] + variances[:-1])
    if not len(scores):
        return np.zeros(1, bool)
    sides = np.array([np.append(-scores[0], scores), np.append(-scores, scores[-1])])
    found: Flags = (sides > _INCIDENT_Z).all(axis=0) | (sides < -_INCIDENT_Z).all(axis=0)
    return found
