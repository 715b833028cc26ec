"""The day's traffic: the log of a factor on every time, which persists for hours and fades."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tadoru.arrays import Flags, Floats, Ints
from tadoru.roads.model.dated.episodes import CALM, likeliest_episodes, smooth
from tadoru.roads.model.dated.eras import Eras, eras_of
from tadoru.roads.trips.clock import DAY, HOUR, NO_TIME

SLOT = 30  # minutes
LONGEST_MEMORY = 24.0  # hours

_CLEAR_SDS = 2.5
_REACH = 30 * DAY  # by when nothing is left of any memory


class Slots(NamedTuple):
    """What the trips that started in each slot say of it, given each of the posterior's draws."""

    numbers: Ints  # rising
    precisions: Floats
    # How much longer they took than is usual, on the log scale, coded as a Posterior's draws are.
    codes: Ints  # (slots, draws)
    centres: Floats
    steps: Floats

    @property
    def gaps(self) -> Floats:
        """In hours."""
        return np.diff(self.numbers, prepend=-np.inf) * (SLOT / HOUR)

    @property
    def days(self) -> Ints:
        return self.numbers * SLOT // DAY


class _Smoothed(NamedTuple):
    minutes: Floats  # of the slots' middles, between two that stand for long before and long after
    means: Floats  # (slots, draws)
    sds: Floats
    is_disrupted: Flags


@dataclass(frozen=True, eq=False, repr=False)
class Traffic:
    slots: Slots
    sd: float  # when it is calm
    memory: float  # the hours in which it fades to 1 / e
    centre: float  # what was taken from every residual, as the noise is skewed

    def last_draws(self, count: int) -> Traffic:
        slots = self.slots._replace(codes=self.slots.codes[:, -count:])
        return Traffic(slots, self.sd, self.memory, self.centre)

    def draws(self, minutes: Ints) -> Floats:
        """(times, draws). Each time's are joint with the posterior's, but not with another's."""
        means, variances = self._between_slots(minutes)
        means += np.sqrt(variances)[:, None] * self._scores - variances[:, None] / 2
        return means

    def means(self, minutes: Ints) -> Floats:
        """0 for no time."""
        distinct, places = np.unique(minutes, return_inverse=True)
        means: Floats = self._between_slots(distinct)[0].mean(axis=1) * (distinct != NO_TIME)
        return means[places]

    def disruptions(self, minutes: Ints) -> Floats:
        """As `means`, but beside the era's level, and 0 in calm times."""
        knots = self._smoothed
        # At an hour that the model hardly knows, what looks like one may be just what is usual.
        is_clear = abs(knots.means.mean(axis=1)) > _CLEAR_SDS * knots.means.std(axis=1)
        slots = knots.minutes.searchsorted(minutes // SLOT * SLOT)
        means = self.means(minutes) - self.eras.at(minutes // DAY)
        found: Floats = means * (knots.is_disrupted & is_clear)[slots] * (minutes != NO_TIME)
        return found

    def before_now(self, minutes: Ints) -> Floats:
        """Each time's era's level, beside that of the last. For no time, the others' mean."""
        levels: Floats = self.eras.at(minutes // DAY) - self.eras.levels[-1]
        is_timed = minutes != NO_TIME
        levels[~is_timed] = levels[is_timed].mean()
        return levels

    @cached_property
    def eras(self) -> Eras:
        """The traffic fades to its era's level."""
        return eras_of(self.slots.days, self.slots.centres, self.slots.precisions)

    def _between_slots(self, minutes: Ints) -> tuple[Floats, Floats]:
        """The mean given each draw, and the variance about it: the process's bridge."""
        knots = self._smoothed
        after = knots.minutes.searchsorted(minutes // SLOT * SLOT).clip(1, len(knots.minutes) - 1)
        sides = np.array([after - 1, after])
        apart = abs(knots.minutes[sides] - minutes)
        apart[1] *= apart[1] > SLOT / 2  # within its slot
        kept = np.exp(-np.minimum(apart, _REACH) / (HOUR * self.memory))
        weights = kept * (1 - kept[::-1] ** 2) / (1 - kept.prod(axis=0) ** 2)
        weight, each = weights.sum(axis=0), weights.astype(np.float32)[..., None]
        means = each[0] * knots.means[sides[0]] + each[1] * knots.means[sides[1]]
        variances = self.sd**2 * (1 - (weights * kept).sum(axis=0)).clip(0)
        variances += (weights * knots.sds[sides]).sum(axis=0) ** 2
        # A disruption fades because it may have ended, so it is either still there or gone.
        excess = (means.mean(axis=1) / weight.clip(1e-9)) ** 2 - self.sd**2
        variances += weight * (1 - weight).clip(0) * excess.clip(0)
        means += self.eras.at(minutes // DAY).astype(np.float32)[:, None]
        return means, variances.astype(np.float32)

    @cached_property
    def _scores(self) -> Floats:
        count = self.slots.codes.shape[1]
        scores = ndtri((np.arange(count) + 0.5) / count).astype(np.float32)
        return np.random.default_rng(0).permutation(scores)

    @cached_property
    def _smoothed(self) -> _Smoothed:
        (numbers, precisions, codes, centres, steps), gaps = self.slots, self.slots.gaps
        centres = centres - self.eras.at(self.slots.days).astype(np.float32)
        means, episodes = centres[:, None] + steps[:, None] * codes, np.zeros_like(numbers)
        process = self.sd, self.memory, episodes
        likeliest_episodes(gaps, precisions, means.mean(axis=1, dtype=np.float64), *process)
        sds = np.sqrt(smooth(gaps, precisions, means, *process).clip(0))
        return _Smoothed(
            np.hstack([-np.inf, (numbers + 0.5) * SLOT - 0.5, np.inf]),
            np.pad(means, ((1, 1), (0, 0))),
            np.pad(sds, 1),
            np.pad(episodes != CALM, 1),
        )


def no_traffic(draws: int) -> Traffic:
    """Every day is exactly usual."""
    none = np.empty(0, np.float32)
    slots = Slots(np.empty(0, np.int64), np.empty(0), np.empty((0, draws), np.int8), none, none)
    return Traffic(slots, 0.0, LONGEST_MEMORY, 0.0)
